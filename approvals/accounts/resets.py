"""Mailing a link to someone who has forgotten their password."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core.mail import send_mail
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from approvals.accounts import invitations, sign_ins
from approvals.accounts.forms import ResetForm
from approvals.audit.append import lock_configuration, record_configuration
from approvals.database import write_transaction
from approvals.models import CONFIGURATION_CHAIN, Event
from approvals.rules import exact_json

logger = logging.getLogger(__name__)

_REQUESTED = "user.password_reset_requested"
_BETWEEN_MAILS = timedelta(minutes=5)

# Off the request, so that a slow mail server neither holds a page's thread nor gives an account away.
_sender = ThreadPoolExecutor(max_workers=1, thread_name_prefix="resets")


@require_http_methods(["GET", "HEAD", "POST"])
def request_link(request: HttpRequest) -> HttpResponse:
    if not settings.HITL_EMAIL_ENABLED:
        return render(request, "accounts/password_reset.html")
    form = ResetForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/password_reset.html", {"form": form})
    # A password would let someone in whom the single sign-on provider has since shut out.
    for user in User.objects.filter(email__iexact=form.cleaned_data["email"], is_active=True, identity=None):
        if _note_request(user):
            context = {"account": user, "link": invitations.link_for(user)}
            _sender.submit(_send, user.email, render_to_string("accounts/password_reset.txt", context))
    return render(request, "accounts/password_reset.html", {"asked": True})


def _note_request(user: User) -> bool:
    """False if they were mailed a moment ago."""
    with write_transaction():
        lock_configuration()
        if Event.objects.filter(
            chain=CONFIGURATION_CHAIN,
            type=_REQUESTED,
            at__gt=timezone.now() - _BETWEEN_MAILS,
            data=exact_json.dumps({"name": user.username}),
        ).exists():
            return False
        record_configuration(_REQUESTED, actor=sign_ins.STRANGER, name=user.username)
    return True


def _send(address: str, text: str) -> None:
    try:
        send_mail("Choose a new password for hitl", text, None, [address])
    except Exception:
        logger.exception("A password reset could not be mailed")
