"""An admin's invitation, and the page that it or a reset leads to."""

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from approvals.audit.append import record_configuration
from approvals.config import password_links
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.web.accounts import links, passwords, sign_ins
from approvals.web.accounts.forms import NewPasswordForm

_ADVICE = "It works once, for three days, and only until a newer one is made. Ask an admin for another."


def invite(user: User, *, actor: Actor) -> str:
    """A new link, which ends all earlier ones."""
    with write_transaction():
        record_configuration(ConfigEvent.USER_INVITED, actor=actor, name=user.username)
        password_links.end_all(user)
        return link_for(user)


def link_for(user: User) -> str:
    return password_links.link(user, password_links.salts_of(user).invitation)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def set_password(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "")
    if not (user := password_links.holder_of(token)):
        return links.dead_link(request, _ADVICE)
    form = NewPasswordForm(request.POST if request.method == "POST" else None, user=user)
    if not form.is_valid():
        return render(request, "accounts/password_set.html", {"form": form, "account": user})
    password = form.cleaned_data["password"]
    if not passwords.replace(request, user, password, event_type=ConfigEvent.USER_PASSWORD_SET):
        return links.dead_link(request, _ADVICE)
    sign_ins.sign_in(request, user)
    return redirect("queue")
