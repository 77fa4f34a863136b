"""Single sign-on. django-allauth speaks the protocol; its accounts, sign-up and pages go unused.

Imported only when HITL_OIDC_ISSUER is set.
"""

import logging
from datetime import timedelta
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from approvals.errors import Forbidden
from approvals.web.accounts import identities, links, sign_ins

logger = logging.getLogger(__name__)

_PROVIDER = "sso"
_SESSION_LIFETIME = timedelta(hours=12)  # groups are read at sign-in, so this bounds how stale they can be
_PROVIDER_ERRORS = (OSError, ValueError, LookupError)  # unreachable, not JSON, or a field is missing


class _OidcAdapter(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_callback_url(self, request: HttpRequest, app: Any) -> str:
        return links.address_of("sso_callback")


class _Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = _OidcAdapter


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Takes over from allauth as soon as the provider has answered."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        claims = sociallogin.account.extra_data
        token, profile = claims["id_token"], claims["userinfo"]
        if token["sub"] != profile["sub"]:
            raise ImmediateHttpResponse(_failed(request, "its token and profile name different people"))
        try:
            user = identities.admit(token["iss"], sociallogin.account.uid, claims=profile | token)
        except Forbidden as refusal:
            raise ImmediateHttpResponse(_page(request, str(refusal), status=403)) from None
        sign_ins.sign_in(request, user, channel=identities.CHANNEL)
        request.session.set_expiry(_SESSION_LIFETIME)
        raise ImmediateHttpResponse(redirect(sociallogin.state.get("next", "queue")))

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, exception: Exception | None = None, **kwargs: Any
    ) -> None:
        if exception:
            raise ImmediateHttpResponse(_failed(request, exception))
        raise ImmediateHttpResponse(_page(request, "It was declined, or took too long.", status=400))


@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    """Reached by a link: the pages' content security policy lets no form lead to another site."""
    next_url = request.GET.get("next", "")
    is_ours = next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, allowed_hosts=None)
    provider = _Provider(request, app=Adapter().get_app(request, _PROVIDER))
    try:
        response: HttpResponse = provider.redirect(request, "login", next_url if is_ours else None)
    except _PROVIDER_ERRORS as error:
        return _failed(request, error)
    return response


@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    try:
        response: HttpResponse = OAuth2CallbackView.adapter_view(_OidcAdapter(request, _PROVIDER))(request)
    except _PROVIDER_ERRORS as error:
        return _failed(request, error)
    return response


def _failed(request: HttpRequest, cause: Exception | str) -> HttpResponse:
    # Which of its checks a token failed is the name of the cause's cause.
    logger.warning(
        "Single sign-on through HITL_OIDC_ISSUER (%s) failed: %s. Check the client's id and secret too.",
        settings.HITL_OIDC_ISSUER,
        getattr(cause, "__cause__", None) or cause,
    )
    advice = "The provider could not be reached, or its answer was not valid. The server's log has the cause."
    return _page(request, advice, status=502)


def _page(request: HttpRequest, advice: str, *, status: int) -> HttpResponse:
    return render(request, "accounts/sso_failed.html", {"advice": advice}, status=status)


urlpatterns = [
    path("login/sso/", start, name="sso"),
    path("login/sso/callback/", callback, name="sso_callback"),
]
