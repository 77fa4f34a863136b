"""Mailing a link to someone who has forgotten their password."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from approvals import clock
from approvals.audit.append import lock_configuration, record_configuration
from approvals.db.transactions import write_transaction
from approvals.delivery import outbox
from approvals.domain.events import ConfigEvent
from approvals.formats import exact_json
from approvals.models import CONFIGURATION_CHAIN, Delivery, Event
from approvals.models.people import LinkSalts
from approvals.web.accounts import sign_ins
from approvals.web.accounts.forms import ResetForm

_REQUESTED = ConfigEvent.USER_PASSWORD_RESET_REQUESTED
_BETWEEN_MAILS = timedelta(minutes=5)


@require_http_methods(["GET", "HEAD", "POST"])
def request_link(request: HttpRequest) -> HttpResponse:
    if not settings.HITL_EMAIL_ENABLED:
        return render(request, "accounts/password_reset.html")
    form = ResetForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/password_reset.html", {"form": form})
    # A password would let someone in whom the single sign-on provider has since shut out.
    for user in User.objects.filter(email__iexact=form.cleaned_data["email"], is_active=True, identity=None):
        _request_for(user)
    return render(request, "accounts/password_reset.html", {"asked": True})


def _request_for(user: User) -> None:
    """Does nothing if they were mailed a moment ago."""
    with write_transaction():
        lock_configuration()
        if Event.objects.filter(
            chain=CONFIGURATION_CHAIN,
            type=_REQUESTED,
            at__gt=clock.now() - _BETWEEN_MAILS,
            data=exact_json.dumps({"name": user.username}),
        ).exists():
            return
        record_configuration(_REQUESTED, actor=sign_ins.STRANGER, name=user.username)
        _enqueue_mail(user)


def _enqueue_mail(user: User) -> None:
    """The delivery's id becomes the salt of their reset links, which ends the earlier ones."""
    now = clock.now()
    delivery = Delivery.objects.create(
        medium=Delivery.Medium.EMAIL,
        event_type=Delivery.PASSWORD_RESET,
        user=user,
        created_at=now,
        due_at=now,
    )
    LinkSalts.objects.update_or_create(user=user, defaults={"reset": delivery.id.hex})
    outbox.wake()
