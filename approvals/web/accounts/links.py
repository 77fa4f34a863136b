"""Links that carry a secret.

The secret travels in the query, which neither this server nor the documented proxy logs. The address comes
from HITL_BASE_URL, never from a request's Host header.
"""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import get_script_prefix, reverse
from django.utils.http import url_has_allowed_host_and_scheme


def address_of(url_name: str, **query: str) -> str:
    # Outside a request the script prefix depends on the thread, and the base URL holds it anyway.
    path = reverse(url_name, query=query).removeprefix(get_script_prefix())
    return f"{settings.HITL_BASE_URL}/{path}"


def next_page(request: HttpRequest) -> str | None:
    """The query's `next`, if that is a path on this site."""
    path = request.GET.get("next", "")
    return (
        path if path.startswith("/") and url_has_allowed_host_and_scheme(path, allowed_hosts=None) else None
    )


def dead_link(request: HttpRequest, advice: str) -> HttpResponse:
    return render(request, "accounts/dead_link.html", {"advice": advice}, status=404)
