"""Answers one request to the API. No middleware runs: a key needs no session, cookie or CSRF check.

`asgi` calls it under Daphne, and `middleware` under Django's own handlers, so both give the same answers.
"""

import io
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, get_resolver
from ninja.errors import HttpError, ValidationError

from approvals.domain import fields
from approvals.errors import Invalid, MethodNotAllowed, NotFound
from approvals.realtime.long_poll import Poll
from approvals.web import refusals
from approvals.web.api.requests import BODY_AS_SENT, POLL

# ROOT_URLCONF includes this one. Resolving here spares the pages' patterns, and their imports at start-up.
_URLCONF = "approvals.web.api.urls"
_WITH_ID = re.compile(r"(?P<before>/v1/\w+/)(?P<id>[0-9a-f-]{36})(?P<after>/\w+|)")


def serves(path: str) -> bool:
    return path.startswith("/v1/") or path.rstrip("/") in {"/v1", "/.well-known/jwks.json"} or is_probe(path)


def is_probe(path: str) -> bool:
    return path.rstrip("/") in {"/healthz", "/readyz"}


def warm_up() -> None:
    get_resolver(_URLCONF).resolve("/readyz")


def respond(environ: Any, path: str, body: bytes, poll: Poll) -> HttpResponse:
    request = _request(environ, path, body, poll)
    try:
        view, arguments = _resolve(request.path_info)
        response: HttpResponse = view(request, **arguments)
    except Exception as error:
        return error_response(request, error)
    return refusals.as_json(MethodNotAllowed(response["Allow"])) if response.status_code == 405 else response


def error_response(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case Resolver404():
            error = NotFound("There is no such route. /v1/docs lists them.")
        case HttpError(__cause__=Exception() as cause):  # how ninja passes on what the parser raised
            return error_response(request, cause)
        case ValidationError(errors=errors):
            error = fields.refusal_for(one | {"loc": _location(*one["loc"])} for one in errors)
        case SuspiciousOperation():
            error = Invalid(str(error))
    return refusals.as_json(refusals.for_error(error, request.method, request.path))


def _resolve(path: str) -> tuple[Callable[..., HttpResponse], dict[str, str]]:
    """Django tries each pattern in turn, so its answer is kept for every path that differs only in its id."""
    if not (named := _WITH_ID.fullmatch(path)):
        return _resolved(path)
    view, _ = _resolved(f"{named['before']}ID{named['after']}")
    return view, {"id": named["id"]}


@lru_cache(maxsize=128)
def _resolved(path: str) -> tuple[Callable[..., HttpResponse], dict[str, str]]:
    match = get_resolver(_URLCONF).resolve(path)
    return match.func, match.kwargs


def _request(environ: Any, path: str, body: bytes, poll: Poll) -> WSGIRequest:
    """Takes a trailing slash, HEAD, any Content-Type, and no body where every field is optional."""
    method, document = environ["REQUEST_METHOD"], body or b"{}"
    normalized = {
        "REQUEST_METHOD": "GET" if method == "HEAD" else method,
        "PATH_INFO": path.rstrip("/").encode().decode("latin-1"),
        "CONTENT_TYPE": "application/json",
        "CONTENT_LENGTH": str(len(document)),
        "wsgi.input": io.BytesIO(document),
        BODY_AS_SENT: body,
        POLL: poll,
    }
    return WSGIRequest(environ | normalized)


def _location(source: str, *path: str | int) -> tuple[str | int, ...]:
    """ninja puts the source, and then the view's argument, before the path within the body."""
    return path[1:] if source == "body" else path[1:] or path
