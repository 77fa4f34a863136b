"""Long lists, a page at a time. A page ends by count or by bytes, which is settled before content is read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, TypeVar
from uuid import UUID

from django.db.models import QuerySet

from approvals import limits
from approvals.db.batches import ByteLength
from approvals.domain.events import Holds
from approvals.errors import Invalid
from approvals.models import Action, Content, Event, Run, StandingApproval, Subject
from approvals.reads import queries

T = TypeVar("T")
Row = TypeVar("Row", Action, Run, Event, StandingApproval)

_ROW_BYTES = 1000  # about what a document holds besides its content
_WEIGHED_AT_ONCE = 100  # SQLite before 3.43 reads a text to measure it
_TIMELINE_BYTES = limits.MIB
_HEAVIEST_ENTRY = 100_000  # so that one large result does not take a part of a timeline to itself


@dataclass(frozen=True)
class Page(Generic[T]):
    """The cursor is the last id given, so arrivals do not shift later pages."""

    items: list[T]
    next_cursor: str | None


def actions(found: QuerySet[Action], *, limit: int, cursor: str | None = None) -> Page[Action]:
    """Newest first."""
    rows = _newest(found, limit + 1, cursor)
    return _page(rows, fitting(rows[:limit], content_ids))


def runs(
    found: QuerySet[Run], *, limit: int, cursor: str | None = None, with_actions: bool = True
) -> tuple[Page[Run], list[Action]]:
    """Newest first, with the actions of their latest parks."""
    rows = _newest(found, limit + 1, cursor)
    parks: dict[UUID | None, list[Action]] = {run.id: [] for run in rows}
    for action in queries.latest_parks(rows[:limit] if with_actions else []):
        parks[action.run_id].append(action)
    shown = fitting(rows[:limit], lambda run: content_ids(run, *parks[run.id]))
    return _page(rows, shown), [action for run in shown for action in parks[run.id]]


def standing(
    found: QuerySet[StandingApproval], *, limit: int, cursor: str | None = None
) -> Page[StandingApproval]:
    """Newest first, each with the action that gave it."""
    rows = _newest(found.select_related("action"), limit + 1, cursor)
    return _page(rows, rows[:limit])


def events(found: QuerySet[Event], *, limit: int, cursor: str | None = None) -> Page[Event]:
    """Oldest first, with their content."""
    if cursor:
        found = found.filter(id__gt=_position(cursor, _event_id))
    rows = list(found.order_by("id")[: limit + 1])
    shown = fitting(rows[:limit], lambda event: [event.content_id] if event.content_id else [])
    queries.load_written(shown)
    return _page(rows, shown)


def timeline(found: QuerySet[Event], *, limit: int, before: str | None = None) -> Page[Event]:
    """The latest events for a person to read, oldest first, without content. The cursor leads back."""

    def said(event: Event) -> list[UUID]:
        return [event.content_id] if event.content_id and event.declaration.holds is not Holds.ASK else []

    if before:
        found = found.filter(id__lt=_position(before, _event_id, name="before"))
    rows = list(found.order_by("-id")[: limit + 1])
    page = _page(rows, fitting(rows[:limit], said, room=_TIMELINE_BYTES, heaviest=_HEAVIEST_ENTRY))
    return Page(sorted(page.items, key=attrgetter("id")), page.next_cursor)


def fitting(
    items: Sequence[T],
    contents_of: Callable[[T], Sequence[UUID]],
    *,
    room: int | None = None,
    heaviest: int | None = None,
) -> list[T]:
    """The first item, and as many of the next as fit in `room` with it."""
    room = room or limits.PAGE_BYTES
    if len(items) > 1:
        for count, weight in enumerate(_weights(map(contents_of, items))):
            room -= min(weight, heaviest or weight)
            if room < 0:
                return list(items[: max(count, 1)])
    return list(items)


def stored_bytes(subject: Subject) -> int:
    """Of its content, with its context."""
    columns = map(ByteLength, ("body", "context", "context_holder__context"))
    sizes = Content.objects.filter(id__in=content_ids(subject)).values_list(*columns)
    return sum(size or 0 for row in sizes for size in row)


def content_ids(*subjects: Subject) -> list[UUID]:
    ids = (getattr(subject, f"{field}_id") for subject in subjects for field in subject.content_fields)
    return list(filter(None, ids))


def _event_id(text: str) -> int:
    if not 0 < (number := int(text)) < 2**63:
        raise ValueError(text)
    return number


def _weights(items: Iterable[Sequence[UUID]]) -> Iterator[int]:
    for batch in _batches(items):
        contents = Content.objects.filter(id__in=[one for item in batch for one in item])
        sizes = dict(contents.values_list("id", ByteLength("body")))
        yield from (sum(_ROW_BYTES + (sizes[one] or 0) for one in item) for item in batch)


def _batches(items: Iterable[Sequence[UUID]]) -> Iterator[list[Sequence[UUID]]]:
    batch, count = [], 0
    for item in items:
        batch.append(item)
        if (count := count + len(item)) >= _WEIGHED_AT_ONCE:
            yield batch
            batch, count = [], 0
    if batch:
        yield batch


def _newest(found: QuerySet[Row], count: int, cursor: str | None) -> list[Row]:
    if cursor:
        found = found.filter(id__lt=_position(cursor, UUID))
    return list(found.order_by("-id")[:count])


def _position(cursor: str, read: Callable[[str], T], name: str = "cursor") -> T:
    try:
        return read(cursor)
    except ValueError:
        raise Invalid.at(name, "must be the next_cursor of an earlier page") from None


def _page(rows: Sequence[Row], shown: list[Row]) -> Page[Row]:
    return Page(shown, str(shown[-1].pk) if len(shown) < len(rows) else None)
