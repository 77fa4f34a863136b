"""Links that let a person set their password: an admin's invitation, or a reset."""

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from approvals.accounts import links, passwords, sign_ins
from approvals.accounts.forms import NewPasswordForm

_ADVICE = "It works once, for three days. Ask an admin for another."


def link_for(user: User) -> str:
    """Dies after three days, or when the person signs in or their password or address changes."""
    return links.address_of("password_set", token=f"{user.pk}.{default_token_generator.make_token(user)}")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def set_password(request: HttpRequest) -> HttpResponse:
    token = request.GET.get("token", "")
    if not (user := _holder_of(token)):
        return links.dead_link(request, _ADVICE)
    form = NewPasswordForm(request.POST if request.method == "POST" else None, user=user)
    if not form.is_valid():
        return render(request, "accounts/password_set.html", {"form": form, "account": user})
    if not passwords.replace(user, form.cleaned_data["password"], event_type="user.password_set"):
        return links.dead_link(request, _ADVICE)
    sign_ins.sign_in(request, user)
    return redirect("queue")


def _holder_of(token: str) -> User | None:
    user_id, _, proof = token.partition(".")
    if not (user_id.isdecimal() and len(user_id) < 19):
        return None
    user = User.objects.filter(pk=int(user_id), is_active=True).first()
    return user if default_token_generator.check_token(user, proof) else None
