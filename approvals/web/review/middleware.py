"""What every page shares: the reader's time zone, no caching, and refusals as error pages."""

from collections.abc import Callable
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import get_script_prefix
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.functional import SimpleLazyObject
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from approvals.db import transactions
from approvals.errors import Refusal, TooLarge
from approvals.formats import request_body
from approvals.security import access
from approvals.web import refusals
from approvals.web.review.desk import is_htmx

_zones = cache(available_timezones)


class ReviewMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        vars(request)["may_read_history"] = SimpleLazyObject(lambda: _may_read_history(request))
        zone = request.COOKIES.get("hitl_zone")
        with timezone.override(ZoneInfo(zone) if zone and zone in _zones() else None):
            try:
                response = _if_person_changed(request) or _if_too_large(request) or self.get_response(request)
            except transactions.OUT_OF_REACH as error:
                response = _refused(request, transactions.outage(error))
        if not response.has_header("Cache-Control"):
            add_never_cache_headers(response)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = refusals.expected(error)
        return _refused(request, refusal) if refusal else None


def _may_read_history(request: HttpRequest) -> bool:
    return isinstance(request.user, User) and access.may_read_history(access.person(request.user))


def _if_person_changed(request: HttpRequest) -> HttpResponse | None:
    """An open page names its user. This comes before the CSRF check, which an ended session may fail."""
    if not is_htmx(request):
        return None
    if not request.user.is_authenticated:
        here = request.headers.get("Hitl-Page") or get_script_prefix()  # the sign-in page checks it
        return HttpResponseClientRedirect(redirect_to_login(here).url)
    person = str(request.user.pk)
    return None if request.headers.get("Hitl-Person", person) == person else HttpResponseClientRefresh()


def _if_too_large(request: HttpRequest) -> HttpResponse | None:
    """The CSRF check would parse a form of any size, whoever sent it."""
    size = request.META.get("CONTENT_LENGTH", "")
    if not size.isdecimal() or int(size) <= request_body.CHEAP_BYTES or request.user.is_authenticated:
        return None
    return _refused(request, TooLarge("Sign in before you send a form of this size."))


def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return refusals.as_text(refusal) if is_htmx(request) else refusals.as_page(refusal)
