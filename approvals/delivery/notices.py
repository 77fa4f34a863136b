"""Turning notices into deliveries: one for each recipient, however many notices there are."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Max
from django.db.models.functions import Coalesce

from approvals import clock
from approvals.db.fast_path import hot_queries
from approvals.db.transactions import OUT_OF_REACH, write_transaction
from approvals.delivery import outbox
from approvals.delivery.transports import addressees
from approvals.delivery.transports.addressees import Addressees, Recipient
from approvals.delivery.transports.messages import Reason, is_relevant
from approvals.delivery.transports.notifier import Notifier
from approvals.delivery.transports.registry import NOTIFIERS
from approvals.models import Delivery, Notice

logger = logging.getLogger(__name__)

# The least time between two messages to one recipient, by how many they have had recently. What arrives
# meanwhile joins the message that is waiting, so a lone ask goes at once and a burst becomes a digest.
_GAPS_S = (0, 0, 0, 5, 10, 20, 30, 60)
_RECENT = timedelta(minutes=10)
_MAX_MENTIONS = 1000
_BATCH = 500

_Mention = tuple[str, str]  # the id of an action or a run, and the reason


class _RelevantNotice(NamedTuple):
    subject_id: str
    reason: str
    is_run: bool
    addressees: Addressees


def distribute() -> bool:
    """Turns one batch of notices into deliveries. True if there may be more."""
    if not hot_queries.any_notice():
        return False
    notifiers = [one for one in NOTIFIERS if one.is_enabled()]
    with write_transaction():
        waiting = Notice.objects.order_by("id").select_for_update(skip_locked=True)
        ids = list(waiting.values_list("id", flat=True)[:_BATCH])
        if notifiers and ids:
            _route_or_skip(ids, notifiers)
        Notice.objects.filter(id__in=ids).delete()
    return len(ids) == _BATCH


def _route_or_skip(ids: list[int], notifiers: list[Notifier]) -> None:
    """Splits a batch that fails, so that only the bad notice is lost."""
    try:
        with transaction.atomic():
            _route(ids, notifiers)
    except OUT_OF_REACH:
        raise
    except Exception:
        if len(ids) == 1:
            logger.exception("Notice %s could not be addressed, and is skipped", ids[0])
            return
        _route_or_skip(ids[: len(ids) // 2], notifiers)
        _route_or_skip(ids[len(ids) // 2 :], notifiers)


def _route(ids: list[int], notifiers: list[Notifier]) -> None:
    notices = list(_relevant(ids))
    teams = {team for notice in notices for team in notice.addressees.teams}
    runs = {notice.subject_id: notice.is_run for notice in notices}
    for notifier in notifiers:
        by_team: dict[str | None, list[Recipient]] = defaultdict(list)
        for recipient in notifier.recipients(teams):
            by_team[recipient.team].append(recipient)
        mentions: dict[int, list[_Mention]] = defaultdict(list)
        for subject_id, reason, _, concerned in notices:
            for recipient in (one for team in (*concerned.teams, None) for one in by_team[team]):
                if recipient.wants(reason, concerned):
                    mentions[recipient.id].append((subject_id, reason))
        if mentions:
            _enqueue(notifier, mentions, runs)


def _relevant(ids: list[int]) -> Iterator[_RelevantNotice]:
    columns = (Coalesce(f"action__{one}", f"run__{one}") for one in ("status", "needs_attention"))
    notices = Notice.objects.filter(id__in=ids).order_by("id")
    of_action = (f"action__{one}" for one in addressees.COLUMNS)
    rows = notices.values_list("reason", "action", "run", *columns, "run__audience", *of_action)
    for reason, action_id, run_id, status, needs_attention, run_audience, *routing in rows:
        if is_relevant(reason, status=status, needs_attention=needs_attention):
            concerned = Addressees.of(reason, *(routing if action_id else [run_audience]))
            yield _RelevantNotice(str(action_id or run_id), reason, not action_id, concerned)


def _enqueue(notifier: Notifier, by_recipient: dict[int, list[_Mention]], runs: dict[str, bool]) -> None:
    now, field = clock.now(), notifier.recipient_field
    theirs = Delivery.objects.filter(medium=notifier.medium, **{f"{field}__in": list(by_recipient)})
    theirs = theirs.exclude(event_type__in=[Delivery.PASSWORD_RESET, Delivery.PASSKEYS_CHANGED])
    unsent: dict[int, list[Delivery]] = defaultdict(list)
    idle = theirs.filter(due_at__isnull=False, lease=None).order_by("id")
    for delivery in idle.select_for_update(skip_locked=True):
        unsent[notifier.recipient_id(delivery)].append(delivery)
    recent = theirs.filter(created_at__gt=now - _RECENT, attempts__isnull=False).values_list(field)
    rates = recent.annotate(count=Count("id", distinct=True), last=Max("attempts__started_at"))
    not_before = {one: last + timedelta(seconds=_GAPS_S[: count + 1][-1]) for one, count, last in rates}

    for recipient_id, fresh in by_recipient.items():
        earlier = unsent[recipient_id]
        due_at = max(now, not_before.get(recipient_id, now))
        untried = next((one for one in earlier if not one.tries), None)
        delivery = untried or Delivery(
            medium=notifier.medium, created_at=now, due_at=due_at, **{f"{field}_id": recipient_id}
        )
        delivery.is_cut_short = any(one.is_cut_short for one in earlier)
        if any(reason == Reason.SUSPENDED for _, reason in fresh):
            delivery.due_at = now  # rare, and too important to wait for the gap
        _set_mentions(delivery, [*(mention for one in earlier for mention in one.mentions), *fresh], runs)
        delivery.save(force_insert=delivery._state.adding)
        # So a channel that recovers gets one digest, not everything that it missed.
        if failing := [one.id for one in earlier if one is not delivery]:
            Delivery.objects.filter(id__in=failing).update(
                state=Delivery.State.DROPPED, due_at=None, remark="It was joined to a later message."
            )
    outbox.wake()


def _set_mentions(delivery: Delivery, told: Iterable[_Mention], runs: dict[str, bool]) -> None:
    """A later reason replaces an earlier one. A suspension is about a policy, so nothing pushes it out."""
    latest = {(subject_id, why == Reason.SUSPENDED): (subject_id, why) for subject_id, why in told}
    mentions = sorted(latest.values(), key=lambda mention: mention[1] == Reason.SUSPENDED)
    delivery.is_cut_short |= len(mentions) > _MAX_MENTIONS
    delivery.mentions = mentions[-_MAX_MENTIONS:]
    delivery.event_type, delivery.action_id, delivery.run_id = "digest", None, None
    if len(mentions) == 1:
        [(subject_id, delivery.event_type)] = mentions
        setattr(delivery, "run_id" if runs[subject_id] else "action_id", UUID(subject_id))
