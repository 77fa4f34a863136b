"""Signing in with a password, and changing it."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import views
from django.http import HttpResponse
from django.urls import reverse_lazy

from approvals.accounts import sign_ins
from approvals.accounts.forms import SignInForm
from approvals.database import write_transaction


class SignIn(views.LoginView):
    form_class = SignInForm
    template_name = "accounts/login.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        provider = settings.HITL_OIDC_ISSUER and settings.HITL_OIDC_NAME
        return super().get_context_data(provider=provider, **kwargs)


class Change(views.PasswordChangeView):
    template_name = "accounts/password_change.html"
    success_url = reverse_lazy("queue")

    def form_valid(self, form: Any) -> HttpResponse:
        with write_transaction():
            response = super().form_valid(form)
            sign_ins.record("user.password_changed", form.user)
        messages.success(self.request, "Your password is changed, and you are signed out everywhere else.")
        return response
