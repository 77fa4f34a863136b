"""The link that `hitl serve` prints while there is nobody to sign in."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.core.signing import BadSignature, TimestampSigner
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from approvals import keyring
from approvals.audit.append import lock_configuration
from approvals.config import people
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.models import CONFIGURATION_CHAIN, Event
from approvals.web.accounts import links, sign_ins
from approvals.web.accounts.forms import FirstAdminForm

_LIFETIME = timedelta(days=1)
_ADVICE = "It works once, for a day, while there are no accounts. Until then, each start prints a new one."


def link() -> str | None:
    """The one-time link that creates the first admin, while there are no users."""
    return None if User.objects.exists() else links.address_of("first_admin", token=_signer().sign("admin"))


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def create(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "")
    if not _is_valid(token):
        return links.dead_link(request, _ADVICE)
    form = FirstAdminForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/first_admin.html", {"form": form})
    name, email, password = (form.cleaned_data[field] for field in ("username", "email", "password"))
    with write_transaction():
        lock_configuration()
        if not _is_valid(token):
            return links.dead_link(request, _ADVICE)
        actor = Actor("reviewer", name, "web")
        user = people.add_user(name, actor=actor, email=email, password=password, is_admin=True)
    sign_ins.sign_in(request, user)
    return redirect("queue")


def _is_valid(token: str) -> bool:
    if User.objects.exists():
        return False
    try:
        _signer().unsign(token, max_age=_LIFETIME)
    except BadSignature:
        return False
    return True


def _signer() -> TimestampSigner:
    # The audit record keeps every user, so a used link stays invalid even if all accounts are deleted.
    users_ever = Event.objects.filter(chain=CONFIGURATION_CHAIN, type=ConfigEvent.USER_CREATED).count()
    return keyring.first_admin_link_signer(users_ever)
