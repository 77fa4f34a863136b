"""Signing in with a password, and changing it."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash, views
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals.audit.append import lock_configuration
from approvals.config import new_password
from approvals.db.transactions import write_transaction
from approvals.domain.events import ConfigEvent
from approvals.security import access, passkeys
from approvals.web.accounts import sign_ins
from approvals.web.accounts.devices import digest_of_browser
from approvals.web.accounts.forms import ChangePasswordForm, SignInForm


class SignInView(views.LoginView):
    form_class = SignInForm
    template_name = "accounts/login.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        provider = settings.HITL_OIDC_ISSUER and settings.HITL_OIDC_NAME
        origin = None if passkeys.why_unavailable() else passkeys.origin()
        return super().get_context_data(provider=provider, origin=origin, **kwargs)


class ChangePasswordView(views.PasswordChangeView):
    form_class = ChangePasswordForm
    template_name = "accounts/password_change.html"

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"request": self.request}

    def form_valid(self, form: Any) -> HttpResponse:
        password, here = form.cleaned_data["new_password1"], digest_of_browser(self.request)
        what = ConfigEvent.USER_PASSWORD_CHANGED
        if not replace(self.request, form.user, password, event_type=what, kept_device=here):
            return redirect("login")
        update_session_auth_hash(self.request, form.user)
        messages.success(self.request, "Your password is changed, and you are signed out everywhere else.")
        return redirect("queue")


def replace(
    request: HttpRequest, user: User, password: str, *, event_type: ConfigEvent, kept_device: str = ""
) -> bool:
    """False if they were deactivated, or given another password, since `user` was read."""
    unchanged = User.objects.filter(pk=user.pk, password=user.password, is_active=True)
    user.set_password(password)  # slow, so before the lock
    with write_transaction():
        lock_configuration()  # before the person's row, as whatever else changes a person does
        if not unchanged.select_for_update().exists():
            return False
        user.save(update_fields=["password"])  # the rest could undo what an admin has just changed
        sign_ins.record(event_type, user)
        ended = new_password.end_devices_and_link(user, actor=access.person(user), kept_device=kept_device)
    if ended:
        messages.warning(request, " ".join(ended))
    return True
