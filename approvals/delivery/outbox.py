"""Taking deliveries out of the outbox, and recording what came of them.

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

from django.db.models import F, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from approvals.db.transactions import write_transaction
from approvals.delivery.concurrency import Lane, Traffic
from approvals.delivery.transports.base import NotNeeded, Outcome
from approvals.formats.exact_json import storable
from approvals.models import Attempt, Channel, Delivery
from approvals.realtime import wakeups

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=8)
_KEPT_FOR = timedelta(days=30)

_MINUTE, _HOUR = 60, 3600
_RETRY_AFTER_S = (1, 5, 30, 2 * _MINUTE, 10 * _MINUTE, 30 * _MINUTE, _HOUR, 2 * _HOUR, *[4 * _HOUR] * 17)
_BATCH = 50

State = Delivery.State


@dataclass(frozen=True)
class Taken:
    """A delivery that this process is attempting."""

    id: UUID
    lease: UUID
    lane: Lane
    attempt_id: int


@dataclass(frozen=True)
class Ended:
    taken: Taken
    outcome: Outcome | NotNeeded
    at: datetime


def wake() -> None:
    wakeups.publish([wakeups.Hint("deliveries")])


def next_due(traffic: Traffic) -> datetime | None:
    return None if traffic.is_full else _admissible(traffic).values_list("due_at", flat=True).first()


def take(traffic: Traffic) -> list[Taken] | None:
    """Leases what is due and has room. None if other processes are already taking all that is due."""
    with write_transaction():
        now, lease = timezone.now(), uuid4()
        due = _admissible(traffic).filter(due_at__lte=now).select_for_update(skip_locked=True, of=["self"])
        url = Coalesce("action__callback_url", "run__callback_url")
        if not (rows := list(due.values_list("id", "receiver", "endpoint", url)[:_BATCH])):
            return None
        admitted: dict[UUID, Lane] = {}
        unlabelled: dict[Lane, list[UUID]] = defaultdict(list)
        for delivery_id, receiver, endpoint, callback_url in rows:
            lane = Lane(receiver, endpoint) if receiver else Lane.of_url(callback_url or "")
            if not receiver:
                unlabelled[lane].append(delivery_id)
            if traffic.admit(lane):
                admitted[delivery_id] = lane
        for lane, ids in unlabelled.items():
            Delivery.objects.filter(id__in=ids).update(**lane._asdict())
        Delivery.objects.filter(id__in=admitted).update(lease=lease, due_at=now + LEASE, tries=F("tries") + 1)
        attempts = Attempt.objects.bulk_create(Attempt(delivery_id=one, started_at=now) for one in admitted)
    return [Taken(one.delivery_id, lease, admitted[one.delivery_id], one.id) for one in attempts]


def renew(taken: Collection[Taken], *, lasting: timedelta = LEASE) -> None:
    with write_transaction():
        Delivery.objects.filter(id__in=list(_still_held(taken))).update(due_at=timezone.now() + lasting)


def record(ended: Collection[Ended]) -> None:
    with write_transaction():
        held = _still_held([one.taken for one in ended])
        for one in ended:
            delivery = held.get(one.taken.id)
            _record(one, delivery if delivery and delivery.lease == one.taken.lease else None)


def send_again(deliveries: QuerySet[Delivery]) -> int:
    """Starts the schedule afresh, under the same id."""
    with write_transaction():
        wake()
        return deliveries.update(state=State.WAITING, due_at=timezone.now(), lease=None, tries=0, remark="")


def record_health(channel_id: int, outcome: Outcome, at: datetime) -> None:
    channel = Channel.objects.filter(id=channel_id)
    if outcome.succeeded:
        channel.update(last_sent_at=at, failing_since=None, last_error="")
    else:
        channel.update(failing_since=Coalesce("failing_since", Value(at)), last_error=outcome.summary)


def prune() -> bool:
    """Deletes a batch of deliveries that ended long ago, and says whether there were any."""
    cutoff = timezone.now() - _KEPT_FOR
    oldest = Delivery.objects.exclude(state=State.WAITING).order_by("id").values_list("id", "created_at")
    if expired := [one for one, created_at in oldest[:500] if created_at < cutoff]:
        with write_transaction():
            Delivery.objects.filter(id__in=expired).exclude(state=State.WAITING).only("id").delete()
    return bool(expired)


def _admissible(traffic: Traffic) -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__isnull=False).exclude(traffic.blocked()).order_by("due_at")


def _still_held(taken: Iterable[Taken]) -> dict[UUID, Delivery]:
    """Locks them. A lease is lost by lapsing and being taken again, by erasure, and by `send_again`."""
    leases = {(one.id, one.lease) for one in taken}
    rows = Delivery.objects.filter(id__in=[one for one, _ in leases]).only("lease", "tries", "channel")
    return {one.id: one for one in rows.order_by("id").select_for_update() if (one.id, one.lease) in leases}


def _record(ended: Ended, held: Delivery | None) -> None:
    outcome = ended.outcome
    attempt = Attempt.objects.filter(id=ended.taken.attempt_id)
    delivery = Delivery.objects.filter(id=ended.taken.id, lease=ended.taken.lease)
    if isinstance(outcome, NotNeeded):
        attempt.delete()
        delivery.update(state=State.DROPPED, remark=str(outcome), due_at=None, lease=None)
        return
    # One that is no longer held may have been erased meanwhile.
    erasable = {"address": outcome.address, "detail": storable(outcome.detail[:1000])} if held else {}
    attempt.update(ended_at=ended.at, succeeded=outcome.succeeded, summary=outcome.summary, **erasable)
    if not held:
        return
    if outcome.succeeded:
        delivery.update(state=State.SENT, due_at=None, lease=None)
    elif held.tries > len(_RETRY_AFTER_S):
        delivery.update(state=State.FAILED, due_at=None, lease=None)
        logger.warning("Delivery %s was given up: %s", held.id, outcome.summary)
    else:
        # The spread keeps what failed together from coming back together.
        pause = _RETRY_AFTER_S[held.tries - 1] * random.uniform(1, 1.05)
        delivery.update(due_at=ended.at + timedelta(seconds=pause), lease=None)
    if held.channel_id:
        record_health(held.channel_id, outcome, ended.at)
