"""Signs batches of events, so that a change by someone without the secret key can be detected."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC
from functools import cache

from approvals import clock, keyring
from approvals.audit.append import lock_configuration
from approvals.db.transactions import write_transaction
from approvals.errors import WrongKey
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import DatabaseKey, Event, Seal, UnsealedEvent

logger = logging.getLogger(__name__)

FORMAT = "hitl-seal-1"
SIGNED = ("format", "number", "at", "event_count", "event_ids", "digest", "previous", "key_id")
MOST_EVENTS = 1000


def seal_new_events() -> bool:
    """True if more are waiting."""
    if not _unsealed_ids(1):
        return False
    try:
        return _seal_batch()
    except WrongKey as refusal:
        _log_once(refusal.message)
        return False


def seal_everything() -> None:
    while _seal_batch():
        pass


def latest() -> Seal | None:
    return Seal.objects.order_by("number").last()


def record_key_id() -> str:
    """The key that the next seal needs. Any will do for a database that shows none."""
    return DatabaseKey.current() or (last.key_id if (last := latest()) else keyring.key_id())


def latest_document() -> dict[str, Json] | None:
    """The seal to keep elsewhere. It covers every seal before it."""
    seal = latest()
    return document(seal) if seal else None


def document(seal: Seal) -> dict[str, Json]:
    return {
        "format": FORMAT,
        "number": seal.number,
        "at": seal.at.astimezone(UTC).isoformat(timespec="microseconds"),
        "event_count": seal.event_count,
        "event_ids": exact_json.loads(seal.event_ids),
        "digest": seal.digest,
        "previous": seal.previous,
        "key_id": seal.key_id,
        "signature": seal.signature,
    }


def signature(sealed: Mapping[str, Json], seal_key: str | None = None) -> str:
    return keyring.seal_signature(exact_json.encode([sealed[name] for name in SIGNED]), seal_key)


def hashes_of(event_ids: Iterable[int]) -> dict[int, str]:
    return dict(Event.objects.filter(id__in=event_ids).order_by("id").values_list("id", "hash"))


def digest(hashes: Mapping[int, str]) -> str:
    return hashlib.sha256("".join(f"{one} {hashes[one]}\n" for one in sorted(hashes)).encode()).hexdigest()


def as_ranges(sorted_ids: Iterable[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for one in sorted_ids:
        if ranges and ranges[-1][1] == one - 1:
            ranges[-1][1] = one
        else:
            ranges.append([one, one])
    return ranges


def _unsealed_ids(limit: int) -> Sequence[int]:
    return list(UnsealedEvent.objects.order_by("pk").values_list("pk", flat=True)[:limit])


def _seal_batch() -> bool:
    with write_transaction():
        lock_configuration()  # one sealer at a time, so that each seal links to the last
        if record_key_id() != keyring.key_id():
            # A seal cannot be taken back, so one made with the wrong key would fail verification for ever.
            raise WrongKey(
                "Nothing is sealed, because HITL_SECRET_KEY is not the key that signed the record."
            )
        if not (event_ids := _unsealed_ids(MOST_EVENTS)):
            return False
        last = latest()
        seal = Seal(
            number=last.number + 1 if last else 1,
            at=clock.now(),
            event_count=len(event_ids),
            event_ids=exact_json.dumps(as_ranges(event_ids)),
            digest=digest(hashes_of(event_ids)),
            previous=last.signature if last else "",
            key_id=keyring.key_id(),
        )
        seal.signature = signature(document(seal))
        seal.save(force_insert=True)
        UnsealedEvent.objects.filter(pk__in=event_ids).delete()
    return len(event_ids) == MOST_EVENTS


@cache
def _log_once(message: str) -> None:
    logger.error(message)
