"""What django-axes needs to know: who is trying, from where, and what to tell them."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any

from axes.attempts import get_cool_off_threshold
from axes.handlers.database import AxesDatabaseHandler
from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from approvals import keyring

Credentials = dict[str, Any] | None

_PEOPLE_PER_ADDRESS = 10  # an office shares one, so it may fail as often as this many people


class Handler(AxesDatabaseHandler):
    """Also stops one address from trying a password on name after name."""

    def get_failures(self, request: Any, credentials: Credentials = None) -> int:
        from_address = AccessAttempt.objects.filter(
            ip_address=request.axes_ip_address, attempt_time__gte=get_cool_off_threshold(request)
        ).aggregate(total=Sum("failures_since_start", default=0))["total"]
        return int(max(super().get_failures(request, credentials), from_address // _PEOPLE_PER_ADDRESS))


def client_address(request: HttpRequest) -> str | None:
    """The nearest address that is not a trusted proxy's. The client can forge those before it."""
    address = _parsed(request.META.get("REMOTE_ADDR", ""))
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    while forwarded and address and any(address in proxies for proxies in settings.HITL_TRUSTED_PROXIES):
        if not (sender := _parsed(forwarded.pop())):
            break
        address = sender
    if isinstance(address, IPv6Address):  # one subscriber has a whole /64
        return str(IPv6Address(int(address) >> 64 << 64))
    return str(address) if address else None


def name_digest(request: HttpRequest, credentials: Credentials) -> str:
    return keyring.username_digest(str((credentials or request.POST).get("username") or ""))


def locked_out(request: HttpRequest, original: HttpResponse, credentials: Credentials) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    response = render(request, "accounts/locked_out.html", {"minutes": seconds // 60}, status=429)
    response["Retry-After"] = seconds
    return response


def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(text.strip())
        return getattr(address, "ipv4_mapped", None) or address
    return None
