"""Django's mail, from one URL."""

from contextlib import suppress
from email.utils import parseaddr
from ipaddress import ip_address
from urllib.parse import SplitResult, unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from hitl.settings import environment

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


def _server() -> SplitResult:
    value = environment.text("HITL_EMAIL_URL")
    with suppress(ValueError):
        url = urlsplit(value)
        leftovers = url.path.strip("/") or url.query or url.fragment
        if not value or (url.scheme in _PORTS and url.hostname and url.port != 0 and not leftovers):
            return url
    # The value is not quoted, since it may hold a password.
    raise ImproperlyConfigured(
        "HITL_EMAIL_URL must be like smtp://user:password@host:587, with the scheme smtp, smtps or "
        "smtp+starttls, and with any / ? # in the password percent-encoded."
    )


def _sender() -> str:
    login = unquote(_url.username or "")
    domain = environment.base_url().hostname or ""
    with suppress(ValueError):
        ip_address(domain)
        domain = "localhost"
    value = environment.text("HITL_EMAIL_FROM", f"hitl <{login if '@' in login else f'hitl@{domain}'}>")
    mailbox, _, host = parseaddr(value)[1].rpartition("@")
    if not (mailbox and host and value.isprintable()):
        raise ImproperlyConfigured(
            f"HITL_EMAIL_FROM must be like Approvals <hitl@example.com>, not {value!r}."
        )
    return value


_url = _server()
_is_local = _url.hostname in {"localhost", "127.0.0.1", "::1"}

HITL_EMAIL_ENABLED = bool(_url.hostname)

EMAIL_BACKEND = "approvals.delivery.transports.email.backend.EmailBackend"
EMAIL_HOST = _url.hostname or ""
EMAIL_PORT = _url.port or _PORTS.get(_url.scheme, 25)
EMAIL_HOST_USER = unquote(_url.username or "")
EMAIL_HOST_PASSWORD = unquote(_url.password or "")
EMAIL_USE_SSL = _url.scheme == "smtps" or (_url.scheme == "smtp" and EMAIL_PORT == 465)
# A password never crosses a network in the clear.
EMAIL_USE_TLS = not EMAIL_USE_SSL and (
    _url.scheme == "smtp+starttls" or EMAIL_PORT == 587 or (bool(EMAIL_HOST_PASSWORD) and not _is_local)
)
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = _sender()
