"""Single sign-on. django-allauth speaks the protocol; its accounts, sign-up and pages go unused.

Imported only when HITL_OIDC_ISSUER is set.
"""

import logging
from datetime import timedelta
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.text import get_text_list
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from requests import Session

from approvals.errors import Forbidden
from approvals.web.accounts import identities, links, sign_ins
from approvals.web.accounts.claims import Claims
from approvals.web.accounts.oidc_client import OidcAdapter, ProviderFault, check_answer, describe_error

logger = logging.getLogger(__name__)

_PROVIDER = "sso"
_SESSION_LIFETIME = timedelta(hours=12)  # groups are read at sign-in, so this bounds how stale they can be
_ASK_AGAIN = {"prompt": "login", "max_age": "0"}
# Beside its own refusals: unreachable, not JSON, or a field is missing.
_PROVIDER_ERRORS = (ProviderFault, OSError, ValueError, LookupError)


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Takes over from allauth as soon as the provider has answered."""

    def get_requests_session(self) -> Session:
        session: Session = super().get_requests_session()
        session.hooks["response"].append(check_answer)
        return session

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        answers = sociallogin.account.extra_data
        token, profile = answers["id_token"], answers.get("userinfo", {})
        if profile and token["sub"] != profile["sub"]:
            raise ProviderFault("its token and profile name different people")
        try:
            user, lost = identities.admit(
                token["iss"], sociallogin.account.uid, claims=Claims(token, profile)
            )
        except Forbidden as refusal:
            raise ImmediateHttpResponse(_page(request, str(refusal), status=403)) from None
        sign_ins.sign_in(request, user, channel=identities.CHANNEL)
        request.session.set_expiry(_SESSION_LIFETIME)
        # A provider answers from its own session without asking anything, unless it was told to ask.
        if isinstance(proved_at := token.get("auth_time"), int | float):
            sign_ins.date_from(request, proved_at)
        elif sociallogin.state.get("data") != _ASK_AGAIN:
            sign_ins.date_from(request, 0)
        if lost:
            rights = get_text_list([*lost], "or")
            messages.warning(request, f"Your groups at the provider no longer give you {rights}.")
        raise ImmediateHttpResponse(redirect(sociallogin.state.get("next", "queue")))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, exception: Exception | None = None, **kwargs: Any
    ) -> None:
        if exception:
            raise ImmediateHttpResponse(_failed(request, exception))
        # allauth passes the state on only if this browser began the sign-in.
        if "state" in kwargs["extra_context"] and (code := request.GET.get("error")):
            fault = ProviderFault(f"it sent the browser back with {describe_error(code)}")
            if code != "access_denied":
                raise fault
            _log(fault)
        raise ImmediateHttpResponse(_page(request, "It was declined, or took too long.", status=400))


@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    """Reached by a link: the pages' content security policy lets no form lead to another site."""
    next_url = links.next_page(request)
    provider = OidcAdapter(request, _PROVIDER).get_provider()
    again = {"data": _ASK_AGAIN, "auth_params": dict(_ASK_AGAIN)} if "again" in request.GET else {}
    try:
        response: HttpResponse = provider.redirect(request, "login", next_url, **again)
    except _PROVIDER_ERRORS as error:
        return _failed(request, error)
    return response


@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    try:
        response: HttpResponse = OAuth2CallbackView.adapter_view(OidcAdapter(request, _PROVIDER))(request)
    except _PROVIDER_ERRORS as error:
        return _failed(request, error)
    return response


def _failed(request: HttpRequest, error: Exception) -> HttpResponse:
    _log(error)
    advice = "The provider could not be reached, or its answer was not valid. The server's log has the cause."
    return _page(request, advice, status=502)


def _log(error: Exception) -> None:
    # Of any other exception the log keeps only the type. Which check a token failed is its cause's type.
    cause = str(error) if isinstance(error, ProviderFault) else error.__cause__ or error
    logger.warning(
        "Single sign-on through HITL_OIDC_ISSUER (%s) failed: %s.", settings.HITL_OIDC_ISSUER, cause
    )


def _page(request: HttpRequest, advice: str, *, status: int) -> HttpResponse:
    return render(request, "accounts/sso_failed.html", {"advice": advice}, status=status)


urlpatterns = [
    path("login/sso/", start, name="sso"),
    path("login/sso/callback/", callback, name="sso_callback"),
]
