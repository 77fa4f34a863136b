"""Turns an exception into a refusal, and a refusal into a response, for every entry point."""

import logging

from django.http import HttpResponse
from django.template.loader import render_to_string

from approvals.db import transactions
from approvals.errors import InternalError, MethodNotAllowed, Refusal, TryLater, Unauthenticated
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.web import responses

logger = logging.getLogger(__name__)

_HEADINGS = {403: "Not allowed", 404: "Not found", 409: "That has changed", 503: "Back in a moment"}


def expected(error: Exception) -> Refusal | None:
    """The refusal that `error` is or stands for. None means that it is a bug."""
    if isinstance(error, transactions.OUT_OF_REACH):
        return transactions.outage(error)
    return error if isinstance(error, Refusal) else None


def for_error(error: Exception, method: str | None, path: str) -> Refusal:
    """Like `expected`, but a bug is logged and becomes a 500 that says nothing of it."""
    if refusal := expected(error):
        return refusal
    logger.error("%s %s failed", method, path, exc_info=error)
    return InternalError("The server failed. Its log has the cause.")


def as_json(refusal: Refusal) -> HttpResponse:
    response = _with_retry_after(responses.json(refusal.document(), refusal.status), refusal)
    match refusal:
        case Unauthenticated():
            response["WWW-Authenticate"] = "Bearer"
        case MethodNotAllowed():
            response["Allow"] = refusal.allowed
    return response


def as_text(refusal: Refusal) -> HttpResponse:
    message = exact_json.storable(refusal.message)
    return _with_retry_after(HttpResponse(message, "text/plain; charset=utf-8", refusal.status), refusal)


def as_page(refusal: Refusal) -> HttpResponse:
    """Rendered without the request, since even looking up its user may need the database."""
    heading = _HEADINGS.get(refusal.status, "That did not work")
    context = {"heading": heading, "message": exact_json.storable(refusal.message)}
    html = render_to_string("review/error.html", context)
    return _with_retry_after(HttpResponse(html, status=refusal.status), refusal)


def as_document(refusal: Refusal) -> dict[str, Json]:
    """For a JSON-RPC answer, which has no headers of its own."""
    retry = {"retry_after": refusal.retry_after} if isinstance(refusal, TryLater) else {}
    return refusal.document() | retry


def _with_retry_after(response: HttpResponse, refusal: Refusal) -> HttpResponse:
    if isinstance(refusal, TryLater):
        response["Retry-After"] = refusal.retry_after
    return response
