"""Passwords, throttling and single sign-on. docs/how-to/accounts.md explains the choices."""

from datetime import timedelta
from importlib.util import find_spec
from ipaddress import ip_network
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured

from approvals.domain.fields import name_mistake
from hitl.settings import environment
from hitl.settings.core import INSTALLED_APPS, MIDDLEWARE

HITL_DEMO = environment.text("HITL_DEMO") == "1"

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "queue"
LOGOUT_REDIRECT_URL = "login"
CSRF_FAILURE_VIEW = "approvals.web.accounts.csrf.refused"

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "approvals.web.accounts.passkey_sign_in.Backend",
]

INSTALLED_APPS.append("axes")
MIDDLEWARE.append("axes.middleware.AxesMiddleware")

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # by name alone, anyone could lock anyone out
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
# It stores the form of a failed attempt, masking only `password` and these.
AXES_SENSITIVE_PARAMETERS = ["username", "ip_address", "old_password", "new_password1", "new_password2"]
AXES_SENSITIVE_PARAMETERS += ["ticket", "passkey"]
AXES_HANDLER = "approvals.web.accounts.throttling.Handler"
AXES_CLIENT_IP_CALLABLE = "approvals.web.accounts.throttling.client_address"
AXES_USERNAME_CALLABLE = "approvals.web.accounts.throttling.name_digest"
AXES_LOCKOUT_CALLABLE = "approvals.web.accounts.throttling.locked_out"

try:
    HITL_TRUSTED_PROXIES = [ip_network(one) for one in environment.listed("HITL_TRUSTED_PROXIES")]
except ValueError as _error:
    raise ImproperlyConfigured(f"HITL_TRUSTED_PROXIES: {_error}.") from None

_PERSONAL_MICROSOFT_ACCOUNTS = {"consumers", "9188040d-6c67-4c5b-b112-36a304b66dad"}


def _group_teams() -> list[tuple[str, str]]:
    pairs = []
    for entry in environment.listed("HITL_OIDC_TEAMS"):
        group, _, team = (part.strip() for part in entry.rpartition("="))
        if not group or not team or name_mistake(team):
            raise ImproperlyConfigured(f"HITL_OIDC_TEAMS must be like group=Team,*=Reviewers, not {entry!r}.")
        pairs.append((group, team))
    return pairs


def _instead_of_everyone(issuer: SplitResult) -> str | None:
    """For a provider at which anyone can make an account, what to use in place of the group `*`."""
    host, tenant = (issuer.hostname or "").rstrip("."), issuer.path.lower().strip("/").partition("/")[0]
    if host == "accounts.google.com":
        return "Name your domain: HITL_OIDC_GROUPS_CLAIM=hd and HITL_OIDC_TEAMS=example.com=Reviewers."
    if host == "gitlab.com":
        return "Name one of your groups instead."
    if host == "login.microsoftonline.com" and tenant in _PERSONAL_MICROSOFT_ACCOUNTS:
        return "Put your own tenant's id in HITL_OIDC_ISSUER."
    return None


def _check_single_sign_on() -> None:
    issuer = urlsplit(HITL_OIDC_ISSUER)
    is_local = issuer.scheme == "http" and issuer.hostname in {"localhost", "127.0.0.1", "::1"}
    # The provider's tokens are trusted because of the connection that they came over.
    if not (is_local or (issuer.scheme == "https" and issuer.hostname)):
        raise ImproperlyConfigured(f"HITL_OIDC_ISSUER must be an https address, not {HITL_OIDC_ISSUER!r}.")
    if not environment.text("HITL_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("HITL_OIDC_ISSUER is set, so HITL_OIDC_CLIENT_ID must be too.")
    if not (HITL_OIDC_TEAMS or HITL_OIDC_ADMIN_GROUP):
        raise ImproperlyConfigured("HITL_OIDC_ISSUER is set, so HITL_OIDC_TEAMS must say who may sign in.")
    if "*" in dict(HITL_OIDC_TEAMS) and (advice := _instead_of_everyone(issuer)):
        raise ImproperlyConfigured(
            f"HITL_OIDC_TEAMS has the group *, which lets in anyone with an account at {issuer.hostname}. "
            + advice
        )
    if not find_spec("allauth"):
        raise ImproperlyConfigured("Single sign-on needs the sso extra. In a clone: pip install '.[sso]'")


HITL_OIDC_ISSUER = environment.text("HITL_OIDC_ISSUER").rstrip("/")
HITL_OIDC_CLIENT_SECRET = environment.text("HITL_OIDC_CLIENT_SECRET")
HITL_OIDC_NAME = environment.text("HITL_OIDC_NAME", "single sign-on")
HITL_OIDC_GROUPS_CLAIM = environment.text("HITL_OIDC_GROUPS_CLAIM", "groups")
HITL_OIDC_TEAMS = _group_teams()
HITL_OIDC_ADMIN_GROUP = environment.text("HITL_OIDC_ADMIN_GROUP")

if HITL_OIDC_ISSUER:
    _check_single_sign_on()
    INSTALLED_APPS.extend(["allauth", "allauth.account", "allauth.socialaccount"])
    INSTALLED_APPS.append("allauth.socialaccount.providers.openid_connect")
    MIDDLEWARE.append("allauth.account.middleware.AccountMiddleware")
    SOCIALACCOUNT_ADAPTER = "approvals.web.accounts.oidc.Adapter"
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "OAUTH_PKCE_ENABLED": True,
            "SCOPE": environment.text("HITL_OIDC_SCOPES", "openid profile email").replace(",", " ").split(),
            "APP": {
                "provider_id": "sso",
                "client_id": environment.text("HITL_OIDC_CLIENT_ID"),
                "secret": HITL_OIDC_CLIENT_SECRET,
                "settings": {"server_url": HITL_OIDC_ISSUER},
            },
        }
    }
