"""What every page shares: the reader's time zone, no caching, and refusals as designed pages."""

from collections.abc import Callable
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import get_script_prefix
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.functional import SimpleLazyObject
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from approvals.db import transactions
from approvals.errors import Refusal, TryLater
from approvals.formats import exact_json
from approvals.security import access
from approvals.web.review.desk import is_htmx

_HEADINGS = {403: "Not allowed", 404: "Not found", 409: "That has changed", 503: "Back in a moment"}
_zones = cache(available_timezones)


class ReviewMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        vars(request)["may_read_history"] = SimpleLazyObject(lambda: _may_read_history(request))
        zone = request.COOKIES.get("hitl_zone")
        with timezone.override(ZoneInfo(zone) if zone and zone in _zones() else None):
            try:
                response = _if_person_changed(request) or self.get_response(request)
            except transactions.OUT_OF_REACH as error:
                response = _refused(request, transactions.outage(error))
        if not response.has_header("Cache-Control"):
            add_never_cache_headers(response)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, transactions.OUT_OF_REACH):
            error = transactions.outage(error)
        return _refused(request, error) if isinstance(error, Refusal) else None


def _may_read_history(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and access.may_read_history(access.person(request.user))


def _if_person_changed(request: HttpRequest) -> HttpResponse | None:
    """An open desk says whose it is. This comes before the CSRF check, which an ended sign-in may fail."""
    if not is_htmx(request):
        return None
    if not request.user.is_authenticated:
        here = request.headers.get("Hitl-Page") or get_script_prefix()  # the sign-in page checks it
        return HttpResponseClientRedirect(redirect_to_login(here).url)
    person = str(request.user.pk)
    return None if request.headers.get("Hitl-Person", person) == person else HttpResponseClientRefresh()


def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    message = exact_json.storable(refusal.message)
    if is_htmx(request):
        response = HttpResponse(message, status=refusal.status, content_type="text/plain; charset=utf-8")
    else:
        # Drawn without the request, since even looking up its user may need the database.
        context = {"heading": _HEADINGS.get(refusal.status, "That did not work"), "message": message}
        response = HttpResponse(render_to_string("review/error.html", context), status=refusal.status)
    if isinstance(refusal, TryLater):
        response["Retry-After"] = refusal.retry_after
    return response
