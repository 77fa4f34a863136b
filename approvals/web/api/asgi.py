"""Serves the API from Daphne: each attempt on a pool thread, each wait on the event loop."""

import io
from collections.abc import Callable
from typing import Any

from a2wsgi.wsgi import build_environ
from django.core.handlers.wsgi import WSGIRequest
from django.db import close_old_connections
from django.http import HttpResponse
from django.urls import Resolver404, get_resolver

from approvals.errors import NotFound, Refusal
from approvals.realtime import long_poll
from approvals.web import responses
from approvals.web.api.requests import WATCH

_URLCONF = "approvals.web.api.urls"


def serves(path: str) -> bool:
    return path.startswith("/v1/") or path.rstrip("/") in {"/v1", "/healthz", "/readyz"}


def warm_up() -> None:
    get_resolver(_URLCONF).resolve("/readyz")


async def application(scope: Any, receive: Callable[[], Any], send: Callable[[Any], Any]) -> None:
    scope["path"] = scope["path"].rstrip("/")
    is_head = scope["method"] == "HEAD"
    body = io.BytesIO()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            return
        body.write(message.get("body", b""))
        if not message.get("more_body"):
            break
    if not body.tell():
        body.write(b"{}")  # a call whose fields are all optional needs no body
    length = body.tell()

    def attempt(watch: long_poll.Watch) -> HttpResponse:
        body.seek(0)
        environ: Any = build_environ(scope, body)  # type: ignore[arg-type]
        environ |= {"CONTENT_LENGTH": str(length), "CONTENT_TYPE": "application/json", WATCH: watch}
        if is_head:
            environ["REQUEST_METHOD"] = "GET"
        return _respond(WSGIRequest(environ))

    try:
        if scope["path"] == "/healthz":  # needs no thread, so it answers while the database hangs
            response = responses.json({"status": "ok"})
        else:
            response = await long_poll.until_answered(attempt, left=receive)
    except long_poll.CallerLeft:
        return
    content = response.content
    headers = [(name.encode(), value.encode()) for name, value in response.items()]
    if response.status_code != 204:
        headers.append((b"Content-Length", b"%d" % len(content)))
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": content})


def _respond(request: WSGIRequest) -> HttpResponse:
    """Django's handler, less the middleware: sessions, cookies and CSRF mean nothing to a key."""
    try:
        view, _, arguments = get_resolver(_URLCONF).resolve(request.path_info)
        response: HttpResponse = view(request, **arguments)
    except Resolver404:
        response = responses.refusal(NotFound("There is no such route. /v1/docs lists them."))
    except Exception as error:
        response = responses.failure(request, error)
    finally:
        close_old_connections()
    if response.status_code == 405:
        allowed = response["Allow"]
        response = responses.refusal(Refusal(f"This route takes {allowed}.", code="method_not_allowed"))
        response.status_code, response["Allow"] = 405, allowed
    return response
