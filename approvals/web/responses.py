"""Responses as exact JSON."""

from django.http import HttpResponse

from approvals.formats import exact_json
from approvals.formats.exact_json import Json

PRIVATE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

_JSON_HEADERS = {"Content-Type": "application/json", **PRIVATE_HEADERS}


def json(document: Json, status: int = 200) -> HttpResponse:
    return HttpResponse(exact_json.encode(document), status=status, headers=_JSON_HEADERS)


def page(items: list[Json], next_cursor: str | None) -> HttpResponse:
    return json({"items": items, "has_more": next_cursor is not None, "next_cursor": next_cursor})


def no_content() -> HttpResponse:
    response = HttpResponse(status=204)
    del response["Content-Type"]
    return response
