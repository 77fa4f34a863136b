"""The mail that answers a forgotten password. Its link is made for each attempt, and is kept nowhere."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.template.loader import render_to_string

from approvals import clock
from approvals.config import password_links
from approvals.delivery.transports.base import NotNeeded, SendResult
from approvals.delivery.transports.email import smtp
from approvals.models import Delivery

_RETRY_FOR = timedelta(days=1)


def compose(user: User, delivery: Delivery) -> str:
    if password_links.salts_of(user).reset != delivery.id.hex or not user.is_active:
        raise NotNeeded("A newer link, or a change to the account, has ended this request.")
    if user.last_login and user.last_login > delivery.created_at:
        raise NotNeeded("They have signed in since they asked.")
    if clock.now() > delivery.created_at + _RETRY_FOR:
        raise NotNeeded("They asked more than a day ago.")
    link = password_links.link(user, delivery.id.hex)
    return render_to_string("accounts/password_reset.txt", {"account": user, "link": link})


def send(address: str, text: str) -> SendResult:
    # A mail filter's refusal can quote the link, and admins read an attempt's detail.
    return smtp.send_text(address, "Choose a new password for hitl", text)._replace(detail="")
