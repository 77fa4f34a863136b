"""The history of an action or a run: in pages if they are asked for, and otherwise whole or not at all."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.http import HttpResponse

from approvals import limits
from approvals.errors import Invalid
from approvals.formats import exact_json
from approvals.models import Event
from approvals.reads import documents, pages
from approvals.web import responses

_READ_AT_ONCE = 500


def response(events: QuerySet[Event], *, limit: int | None, cursor: str | None) -> HttpResponse:
    if not (limit or cursor):
        return responses.encoded_page(_whole(events), None)
    page = pages.events(events, limit=limit or limits.PAGE_SIZE, cursor=cursor)
    return responses.page(map(documents.event, page.items), page.next_cursor)


def _whole(events: QuerySet[Event]) -> Iterator[bytes]:
    """A caller that asks for no page may not look at `has_more`, so it must never be given a part."""
    cursor, room = None, limits.WHOLE_HISTORY_BYTES
    while True:
        page = pages.events(events, limit=_READ_AT_ONCE, cursor=cursor)
        for event in page.items:
            encoded = exact_json.encode(documents.event(event))
            if (room := room - len(encoded)) < 0:
                raise Invalid(
                    f"This history is over {limits.WHOLE_HISTORY_BYTES // limits.MIB} MiB. "
                    "Read it in pages: give a limit, and then each next_cursor as the cursor.",
                    code="history_too_large",
                )
            yield encoded
        if not (cursor := page.next_cursor):
            return
