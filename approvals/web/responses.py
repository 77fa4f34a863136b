"""Answers and errors, as exact JSON."""

import logging

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from ninja.errors import HttpError, ValidationError

from approvals.db.transactions import OUT_OF_REACH, outage
from approvals.domain import fields
from approvals.errors import Invalid, Refusal, TryLater, Unauthenticated
from approvals.formats import exact_json
from approvals.formats.exact_json import Json

logger = logging.getLogger(__name__)

_HEADERS = {
    "Content-Type": "application/json",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def json(document: Json, status: int = 200) -> HttpResponse:
    return HttpResponse(exact_json.encode(document), status=status, headers=_HEADERS)


def page(items: list[Json], next_cursor: str | None) -> HttpResponse:
    return json({"items": items, "has_more": next_cursor is not None, "next_cursor": next_cursor})


def nothing() -> HttpResponse:
    response = HttpResponse(status=204)
    del response["Content-Type"]
    return response


def refusal(error: Refusal) -> HttpResponse:
    response = json(error.document(), error.status)
    if isinstance(error, TryLater):
        response["Retry-After"] = error.retry_after
    if isinstance(error, Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    return response


def failure(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    match error:
        case Refusal():
            return refusal(error)
        case HttpError(__cause__=Exception() as cause):  # how ninja passes on what the parser raised
            return failure(request, cause)
        case ValidationError(errors=errors):
            # ninja puts the source and the view's argument before the caller's own path.
            return refusal(fields.refusal_for(one | {"loc": one["loc"][2:] or _named(one)} for one in errors))
        case SuspiciousOperation():
            return refusal(Invalid(str(error)))
        case Exception() if isinstance(error, OUT_OF_REACH):
            return refusal(outage(error))
    logger.exception("%s %s failed", request.method, request.path)
    return json({"error": "internal_error", "message": "The server failed. Its log has the cause."}, 500)


def _named(error: dict[str, Json]) -> Json:
    return () if error["loc"][0] == "body" else error["loc"][1:]
