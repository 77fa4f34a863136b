"""Serves the API under Django's own handlers: the test client, or a WSGI server."""

from collections.abc import Callable

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse

from approvals.errors import Refusal
from approvals.formats import request_body
from approvals.realtime.long_poll import Poll
from approvals.web import asgi, refusals
from approvals.web.api import handler


class LengthRequired(Refusal):
    status = 411
    code = "length_required"


class ApiMiddleware:
    """Comes first, so that the pages' middleware never sees the API's requests.

    A `wait` is answered at once, as things stand: here it would hold a thread, and might never be woken.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        is_routed = "asgi.scope" in request.META  # `hitl.asgi` has already found it to be a page
        if is_routed or not handler.serves(path := asgi.without_sub_path(request.path_info)):
            return self.get_response(request)
        try:
            body = request.body
        except RequestDataTooBig:
            return refusals.as_json(request_body.too_large())
        # Django reads a chunked body as empty, and a claim with no body takes work of any kind.
        if not body and "Transfer-Encoding" in request.headers:
            return refusals.as_json(LengthRequired("Send the body with a Content-Length."))
        return handler.respond(request.META, path, body, Poll())
