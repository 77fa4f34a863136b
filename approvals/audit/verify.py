"""Verifying the record. Each fault is one sentence that names what was altered."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from itertools import chain, islice

from django.db import connection
from django.db.models import Exists, Min, OuterRef

from approvals.audit import chains, files, seals
from approvals.audit.key_changes import Signers, VouchingCheck
from approvals.db.batches import pages
from approvals.db.transactions import is_postgresql
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Event, Seal, UnsealedEvent

_GUARDED = ("event", "seal", "content")
_MOST_RANGES_SHOWN = 5


def faults(
    *,
    signers: Signers | None = None,
    kept_seal: Mapping[str, Json] | None = None,
    advance: Callable[[int], object] = lambda count: None,
) -> Iterator[str]:
    """Read this inside `batches.snapshot`. `advance` counts each event in its chain, then in its seal."""
    signers = signers or Signers.read()
    parts = {
        "chains": chains.faults(advance),
        "seals": _seal_faults(signers, advance),
        "files": files.faults(),
    }
    if kept_seal:
        parts["seals kept elsewhere"] = _kept_seal_faults(signers, kept_seal)
    for name, found in parts.items():
        try:
            yield from found
        except chains.UNREADABLE as error:
            yield f"The check of the {name} stopped at a row that cannot be read ({error!r})."


def missing_triggers() -> list[str]:
    """Those of the database's triggers that were dropped or turned off."""
    if is_postgresql():
        query = "SELECT tgname FROM pg_trigger WHERE tgenabled IN ('O', 'A')"
        refused = ("update", "delete", "truncate")
    else:
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        refused = ("update", "delete", "replace")
    wanted = {
        "hitl_event_awaits_seal",
        *(f"hitl_{table}_no_{verb}" for table in _GUARDED for verb in refused),
    }
    with connection.cursor() as cursor:
        cursor.execute(query)
        return sorted(wanted - {name for (name,) in cursor.fetchall()})


def longest_wait() -> tuple[timedelta, int]:
    """The longest that an event waited for its seal, and that seal's number. For a record with no faults.

    Whoever deletes seals and rewrites their events gets new seals from the worker, but cannot backdate them.
    """
    longest = (timedelta(0), 0)
    for seal in chain.from_iterable(pages(Seal.objects.all())):
        events = Event.objects.filter(id__in=_ids_in(exact_json.loads(seal.event_ids)))
        longest = max(longest, (seal.at - events.aggregate(at=Min("at"))["at"], seal.number))
    return longest


def _seal_faults(signers: Signers, advance: Callable[[int], object]) -> Iterator[str]:
    last = Seal(number=0, signature="")
    vouching, foreign = VouchingCheck(signers), 0
    covered: list[list[int]] = []
    for seal in chain.from_iterable(pages(Seal.objects.all())):
        sealed = seals.document(seal)
        if seal.number != last.number + 1:
            yield f"Seals were removed: {listed([[last.number + 1, seal.number - 1]])}."
        elif seal.previous != last.signature:
            yield f"Seal {seal.number} does not follow from the seal before it."
        if not (key := signers.key_for(seal)):
            foreign += not signers.is_unchecked(seal.number)
        elif seal.signature != seals.signature(sealed, key):
            yield f"Seal {seal.number} was altered or forged: its signature is wrong."
        vouching.add(seal)
        yield from _batch_faults(seal, sealed["event_ids"])
        _cover(covered, sealed["event_ids"])
        advance(seal.event_count)
        last = seal

    yield from vouching.faults()
    if foreign:
        yield (
            f"Seals signed with another secret key: {foreign:,} of {last.number:,}. "
            "Either HITL_SECRET_KEY is not this record's, or they were forged."
        )
    yield from _strays(covered)
    orphans = UnsealedEvent.objects.filter(~Exists(Event.objects.filter(id=OuterRef("pk"))))
    for event_ids in pages(orphans.values_list("pk", flat=True)):
        yield f"The events with these ids were removed before sealing: {listed(seals.as_ranges(event_ids))}."


def _ids_in(ranges: list[list[int]]) -> list[int]:
    every_id = (one for first, last in ranges for one in range(first, last + 1))
    return list(islice(every_id, seals.MOST_EVENTS))


def _batch_faults(seal: Seal, ranges: list[list[int]]) -> Iterator[str]:
    event_ids = _ids_in(ranges)
    hashes = seals.hashes_of(event_ids)
    if gone := seals.as_ranges(one for one in event_ids if one not in hashes):
        yield f"Seal {seal.number}: the events with these ids were removed: {listed(gone)}."
    elif seals.digest(hashes) != seal.digest:
        yield f"Seal {seal.number}: an event among the ids {listed(ranges)} was rewritten after sealing."


def _cover(covered: list[list[int]], ranges: list[list[int]]) -> None:
    """Merges `ranges` in. Only an id that was rolled back leaves a lasting gap, so `covered` stays short."""
    touched = list(ranges)
    lowest = min((first for first, _ in ranges), default=0)
    while covered and covered[-1][1] >= lowest - 1:
        touched.append(covered.pop())
    for first, last in sorted(touched):
        if covered and first <= covered[-1][1] + 1:
            covered[-1][1] = max(covered[-1][1], last)
        else:
            covered.append([first, last])


def _strays(covered: list[list[int]]) -> Iterator[str]:
    waiting = Exists(UnsealedEvent.objects.filter(pk=OuterRef("id")))
    settled = Event.objects.filter(~waiting).values_list("id", flat=True)
    for before, after in zip([None, *covered], [*covered, None], strict=True):
        gap = settled.filter(id__gt=before[1]) if before else settled
        gap = gap.filter(id__lt=after[0]) if after else gap
        for event_ids in pages(gap):
            ids = listed(seals.as_ranges(event_ids))
            yield f"The events with these ids are neither sealed nor waiting for a seal: {ids}."


def _kept_seal_faults(signers: Signers, kept: Mapping[str, Json]) -> Iterator[str]:
    name = f"The kept seal, number {kept['number']},"
    key = signers.known_key(kept["key_id"])
    if not (key or signers.is_unchecked(kept["number"])):
        yield f"{name} was signed with another secret key."
    elif key and kept["signature"] != seals.signature(kept, key):
        yield f"{name} was altered: its signature is wrong."
    elif not (stored := Seal.objects.filter(number=kept["number"]).first()):
        yield f"{name} is not in the database, which was truncated or rolled back to before {kept['at']}."
    elif not exact_json.same(seals.document(stored), kept):
        yield f"{name} differs from the database's, which was rolled back or rewritten, and sealed again."


def listed(ranges: list[list[int]]) -> str:
    shown = [str(first) if first == last else f"{first} to {last}" for first, last in ranges]
    return ", ".join(shown[:_MOST_RANGES_SHOWN]) + (" and more" if len(shown) > _MOST_RANGES_SHOWN else "")
