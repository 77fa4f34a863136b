"""Responses as exact JSON."""

from collections.abc import Iterable
from io import BytesIO

from django.http import HttpResponse

from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Checkpoint

PRIVATE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

_JSON_HEADERS = {"Content-Type": "application/json", **PRIVATE_HEADERS}


def json(document: Json, status: int = 200) -> HttpResponse:
    return HttpResponse(exact_json.encode(document), status=status, headers=_JSON_HEADERS)


def with_checkpoint(document: dict[str, Json], checkpoint: Checkpoint | None) -> HttpResponse:
    """Adds the stored bytes as a last field. Decoding and encoding them would make three more copies."""
    body = BytesIO()
    body.write(exact_json.encode(document).removesuffix(b"}") + b',"checkpoint":')
    body.writelines(checkpoint.json_parts() if checkpoint else [b"null"])
    body.write(b"}")
    return HttpResponse(body.getvalue(), headers=_JSON_HEADERS)


def page(items: Iterable[Json], next_cursor: str | None) -> HttpResponse:
    # One at a time: in a single text, one emoji would make every character take four bytes.
    return encoded_page(map(exact_json.encode, items), next_cursor)


def encoded_page(items: Iterable[bytes], next_cursor: str | None) -> HttpResponse:
    return _listing(items, {"has_more": next_cursor is not None, "next_cursor": next_cursor})


def feed_page(items: Iterable[Json], next_cursor: str) -> HttpResponse:
    """A feed has no last page."""
    return _listing(map(exact_json.encode, items), {"next_cursor": next_cursor})


def _listing(items: Iterable[bytes], rest: dict[str, Json]) -> HttpResponse:
    body = b"".join([b'{"items":[', b",".join(items), b"],", exact_json.encode(rest).removeprefix(b"{")])
    return HttpResponse(body, headers=_JSON_HEADERS)


def no_content() -> HttpResponse:
    response = HttpResponse(status=204)
    del response["Content-Type"]
    return response
