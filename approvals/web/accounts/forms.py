from typing import Any

from django import forms
from django.contrib.auth import authenticate
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, UsernameField
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.http import HttpRequest


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "That username and password do not match. Capital letters count in both."
    }


class ChangePasswordForm(PasswordChangeForm):
    def __init__(self, *args: Any, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.request = request

    def clean_old_password(self) -> str:
        """Checked as a sign-in is, so that guesses from an open session are throttled too."""
        password: str = self.cleaned_data["old_password"]
        if not (user := authenticate(self.request, username=self.user.get_username(), password=password)):
            raise forms.ValidationError(self.error_messages["password_incorrect"], code="password_incorrect")
        self.user = user  # checking may have renewed its hash
        return password


class NewPasswordForm(forms.Form):
    password = forms.CharField(
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 8 characters, and not a common one.",
    )

    def __init__(self, *args: Any, user: User | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user = user

    def clean_password(self) -> str:
        password: str = self.cleaned_data["password"]
        validate_password(password, self.user)
        return password


class FirstAdminForm(NewPasswordForm):
    field_order = ["username", "password", "email"]

    username = UsernameField(
        max_length=150, validators=[UnicodeUsernameValidator()], widget=forms.TextInput({"autofocus": True})
    )
    email = forms.EmailField(
        required=False, max_length=254, help_text="Optional. For notifications and password resets."
    )


class ResetForm(forms.Form):
    email = forms.EmailField(widget=forms.EmailInput({"autocomplete": "email", "autofocus": True}))
