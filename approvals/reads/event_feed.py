"""The whole record, for a reader who follows a cursor.

Ids commit out of order on PostgreSQL, so a reader that went by id would miss events. Seals are made one at a
time, never change, and name each event once. So the feed is the events of each seal in turn.
"""

import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from approvals.audit import export
from approvals.domain.actors import Actor
from approvals.errors import Conflict, Invalid
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Event, Seal
from approvals.reads import pages
from approvals.security import access

_CURSOR = re.compile(r"(?P<seal>[0-9]{1,18})-(?P<given>[0-9]{1,9})-[0-9a-f]{16}")


class Page(NamedTuple):
    rows: list[dict[str, Json]]
    next_cursor: str


class _Place(NamedTuple):
    """After the first `given` events of a seal."""

    seal: int
    given: int
    signature: str

    @property
    def cursor(self) -> str:
        # A signature covers every seal before it, so the digest fits only a record with the same past.
        digest = hashlib.sha256(f"{self.seal} {self.signature} {self.given}".encode()).hexdigest()
        return f"{self.seal}-{self.given}-{digest[:16]}"


_START = _Place(0, 0, "")


def page(actor: Actor, *, after: str | None, limit: int) -> Page:
    access.require_history_reader(actor, "read the events")
    start = _place_of(after) if after else _START
    places = dict(islice(_events_after(start, most_seals=limit + 1), limit))
    if not places:
        return Page([], start.cursor)
    contents = dict(Event.objects.filter(id__in=places).exclude(content=None).values_list("id", "content"))
    ids = pages.fitting(list(places), lambda one: [contents[one]] if one in contents else [])
    rows = {row["id"]: row for row in export.json_rows(Event.objects.filter(id__in=ids))}
    # One that someone has deleted is for `verify` to report. It must not stop the feed for good.
    return Page([rows[one] for one in ids if one in rows], places[ids[-1]].cursor)


def _place_of(cursor: str) -> _Place:
    if not (parts := _CURSOR.fullmatch(cursor)):
        raise Invalid.at("after", "must be the next_cursor of an earlier page")
    number = int(parts["seal"])
    signature = Seal.objects.filter(number=number).values_list("signature", flat=True).first()
    place = _Place(number, int(parts["given"]), signature or "")
    if place.cursor != cursor:
        raise Conflict(
            "This cursor is not from this record: it was altered, is another server's, or is later than a "
            "backup that has since been restored. Read again without `after`, and skip each event whose "
            "`hash` you already have.",
            code="unknown_cursor",
        )
    return place


def _events_after(start: _Place, *, most_seals: int) -> Iterator[tuple[int, _Place]]:
    """Each event's id, and the place just after it."""
    seals = Seal.objects.filter(number__gte=start.seal, event_count__gt=0).order_by("number")
    for number, signature, ranges in seals.values_list("number", "signature", "event_ids")[:most_seals]:
        ids = (one for first, last in exact_json.loads(ranges) for one in range(first, last + 1))
        skipped = start.given if number == start.seal else 0
        for given, event_id in islice(enumerate(ids, 1), skipped, None):
            yield event_id, _Place(number, given, signature)
