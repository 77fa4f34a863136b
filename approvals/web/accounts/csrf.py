import logging

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

logger = logging.getLogger(__name__)


def refused(request: HttpRequest, reason: str = "") -> HttpResponse:
    """A form failed the CSRF check. From a person, that means a stale page, a wrong address or a proxy."""
    origin = request.headers.get("Origin", "")[:100]
    is_foreign = reason.startswith("Origin checking failed")
    if is_foreign and origin == "null":
        logger.warning("Refused a form with `Origin: null`. Does a proxy add `Referrer-Policy: no-referrer`?")
    elif is_foreign:
        logger.warning("Refused a form from %r, while HITL_BASE_URL is %s.", origin, settings.HITL_BASE_URL)
    context = {"origin": is_foreign and origin, "base_url": settings.HITL_BASE_URL}
    return render(request, "accounts/form_refused.html", context, status=403)
