"""The mail that tells a person that their passkeys have changed. They cannot turn it off."""

from django.conf import settings
from django.contrib.auth.models import User
from django.template.loader import render_to_string

from approvals.delivery.transports.base import NotNeeded, SendResult
from approvals.delivery.transports.email import smtp
from approvals.models import Delivery, Event
from approvals.security import passkeys


def compose(user: User, delivery: Delivery) -> str:
    if not settings.HITL_EMAIL_ENABLED:
        raise NotNeeded("This server sends no email.")
    changes = Event.objects.filter(id__in=[event_id for event_id, _ in delivery.mentions]).order_by("id")
    context = {"account": user, "changes": changes.select_related("content"), "link": passkeys.page_url()}
    return render_to_string("accounts/passkeys_changed.txt", context)


def send(address: str, text: str) -> SendResult:
    return smtp.send_text(address, "Your passkeys for hitl have changed", text)
