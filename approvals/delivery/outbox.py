"""Taking deliveries out of the outbox, and recording the results.

Taking one moves its due time to the end of a short lease, which its process renews while the attempt lasts.
So if the process dies the delivery simply falls due again, and it is marked sent only once it has been.
"""

import logging
import random
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.db.models import F, QuerySet

from approvals import clock
from approvals.db.fast_path import hot_queries
from approvals.db.transactions import write_transaction
from approvals.delivery.concurrency import PUSH, Destination, Limiter
from approvals.delivery.transports.base import NotNeeded, SendResult
from approvals.delivery.transports.registry import TRANSPORTS
from approvals.formats.exact_json import storable
from approvals.models import Attempt, DatabaseKey, Delivery
from approvals.realtime import wakeups

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=8)
_KEPT_FOR = timedelta(days=30)

_MINUTE, _HOUR = 60, 3600
_RETRY_AFTER_S = (1, 5, 30, 2 * _MINUTE, 10 * _MINUTE, 30 * _MINUTE, _HOUR, 2 * _HOUR, *[4 * _HOUR] * 17)
_BATCH = 50
_PUSHES_IN_BATCH = 10

State = Delivery.State


@dataclass(frozen=True)
class OpenAttempt:
    """A delivery that this process is attempting."""

    id: UUID
    lease: UUID
    destination: Destination
    attempt_id: int


@dataclass(frozen=True)
class EndedAttempt:
    taken: OpenAttempt
    result: SendResult | NotNeeded
    at: datetime
    address: str = ""


def wake() -> None:
    wakeups.publish([wakeups.Hint("deliveries")])


def next_due(limiter: Limiter) -> datetime | None:
    if limiter.is_full or not hot_queries.any_waiting_delivery():
        return None
    return _admissible(limiter).values_list("due_at", flat=True).first()


def take(limiter: Limiter) -> list[OpenAttempt] | None:
    """Leases what is due and has room. None if other processes are already taking all that is due."""
    with write_transaction():
        DatabaseKey.require_own()  # or it would sign wrongly, and find every address unreadable
        now, lease = clock.now(), uuid4()
        due = _admissible(limiter).filter(due_at__lte=now).select_for_update(skip_locked=True, of=["self"])
        if not (destinations := _next_batch(due)):
            return None
        destinations |= _store_destinations([one for one, to in destinations.items() if not to.receiver])
        admitted = {one: to for one, to in destinations.items() if limiter.admit(to)}
        Delivery.objects.filter(id__in=admitted).update(lease=lease, due_at=now + LEASE, tries=F("tries") + 1)
        attempts = Attempt.objects.bulk_create(Attempt(delivery_id=one, started_at=now) for one in admitted)
    return [OpenAttempt(one.delivery_id, lease, admitted[one.delivery_id], one.id) for one in attempts]


def renew(taken: Collection[OpenAttempt], *, lasting: timedelta = LEASE) -> None:
    with write_transaction():
        Delivery.objects.filter(id__in=list(_still_held(taken))).update(due_at=clock.now() + lasting)


def record(ended: Collection[EndedAttempt]) -> None:
    with write_transaction():
        held = _still_held([one.taken for one in ended])
        for one in sorted(ended, key=_lock_order):
            delivery = held.get(one.taken.id)
            _record(one, delivery if delivery and delivery.lease == one.taken.lease else None)


def send_again(deliveries: QuerySet[Delivery]) -> int:
    """Starts the schedule afresh, under the same id."""
    with write_transaction():
        wake()
        return deliveries.update(state=State.WAITING, due_at=clock.now(), lease=None, tries=0, remark="")


def prune() -> bool:
    """Deletes a batch of deliveries that ended long ago, and says whether there were any."""
    cutoff = clock.now() - _KEPT_FOR
    oldest = Delivery.objects.exclude(state=State.WAITING).order_by("id").values_list("id", "created_at")
    if expired := [one for one, created_at in oldest[:500] if created_at < cutoff]:
        with write_transaction():
            Delivery.objects.filter(id__in=expired).exclude(state=State.WAITING).only("id").delete()
    return bool(expired)


def _admissible(limiter: Limiter) -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__isnull=False).exclude(limiter.blocked()).order_by("due_at")


def _next_batch(due: QuerySet[Delivery]) -> dict[UUID, Destination]:
    """One notice can make hundreds of pushes. They go a few at a time, after whatever else is due."""
    columns = due.values_list("id", *Destination._fields)
    rows = list(columns[:_BATCH])
    if pushes := [row for row in rows if row[1] == PUSH]:
        rows = [*columns.exclude(medium=PUSH)[:_BATCH], *pushes[:_PUSHES_IN_BATCH]]
    return {row[0]: Destination(*row[1:]) for row in rows}


def _store_destinations(ids: list[UUID]) -> dict[UUID, Destination]:
    """Stored so that `_admissible` can skip the deliveries whose receivers are busy."""
    found: dict[Destination, list[UUID]] = defaultdict(list)
    for one in Delivery.objects.filter(id__in=ids).select_related("action", "run"):
        found[Destination(one.medium, *TRANSPORTS[one.medium].receiver_and_endpoint(one))].append(one.id)
    for to, same in found.items():
        Delivery.objects.filter(id__in=same).update(receiver=to.receiver, endpoint=to.endpoint)
    return {one: to for to, same in found.items() for one in same}


def _still_held(taken: Iterable[OpenAttempt]) -> dict[UUID, Delivery]:
    """Locks them. A lease is lost by lapsing and being taken again, by erasure, and by `send_again`."""
    leases = {(one.id, one.lease) for one in taken}
    rows = Delivery.objects.filter(id__in=[one for one, _ in leases]).defer("mentions")
    return {one.id: one for one in rows.order_by("id").select_for_update() if (one.id, one.lease) in leases}


def _lock_order(ended: EndedAttempt) -> tuple[str, int, str]:
    """Recording locks a receiver's row, so everyone goes by id. The length puts device:9 before device:10."""
    medium, receiver, _ = ended.taken.destination
    return medium, len(receiver), receiver


def _record(ended: EndedAttempt, held: Delivery | None) -> None:
    result = ended.result
    attempt = Attempt.objects.filter(id=ended.taken.attempt_id)
    delivery = Delivery.objects.filter(id=ended.taken.id, lease=ended.taken.lease)
    if isinstance(result, NotNeeded):
        attempt.delete()
        delivery.update(state=State.DROPPED, remark=str(result), due_at=None, lease=None)
        return
    # One that is no longer held may have been erased meanwhile.
    erasable = {"address": ended.address, "detail": storable(result.detail[:1000])} if held else {}
    attempt.update(ended_at=ended.at, succeeded=result.succeeded, summary=result.summary, **erasable)
    if not held:
        return
    if result.succeeded or result.is_partial:
        delivery.update(state=State.SENT, due_at=None, lease=None)
    elif (pause := _pause_after(held, result)) is None:
        delivery.update(state=State.FAILED, due_at=None, lease=None)
        logger.warning("Delivery %s was given up: %s", held.id, result.summary)
    else:
        delivery.update(due_at=ended.at + timedelta(seconds=pause), lease=None)
    TRANSPORTS[held.medium].after_attempt(held, result, ended.at)


def _pause_after(delivery: Delivery, result: SendResult) -> float | None:
    if delivery.tries > len(_RETRY_AFTER_S):
        return None
    # Jitter, so that deliveries that failed together are not retried together.
    usual_s = _RETRY_AFTER_S[delivery.tries - 1] * random.uniform(1, 1.05)
    return TRANSPORTS[delivery.medium].pause_after(result, usual_s)
