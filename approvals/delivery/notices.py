"""Turning notices into deliveries: one for each recipient, however many notices there are."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count, Max
from django.db.models.functions import Coalesce
from django.utils import timezone

from approvals.db.transactions import OUT_OF_REACH, write_transaction
from approvals.delivery import outbox
from approvals.delivery.concurrency import Lane
from approvals.domain.states import ActionStatus
from approvals.formats import exact_json
from approvals.models import Channel, Delivery, Notice
from approvals.security.access import deciding_teams

logger = logging.getLogger(__name__)

# The least time between two messages to one recipient, by how many they have had lately. What arrives
# meanwhile joins the message that is waiting, so a lone ask goes at once and a burst becomes a digest.
_GAPS_S = (0, 0, 0, 5, 10, 20, 30, 60)
_LATELY = timedelta(minutes=10)
_MOST_MENTIONS = 1000
_BATCH = 500

Kind = Literal["user", "channel"]


class Recipient(NamedTuple):
    kind: Kind
    id: int
    team: str
    muted: Sequence[str]


def recipients(
    teams: Collection[str], *, user_id: int | None = None, channel_id: int | None = None
) -> list[Recipient]:
    """Who is told about what is routed to these teams, once for each team. An id narrows it to one."""
    teams = deciding_teams(teams)
    found: list[Recipient] = []
    if settings.HITL_EMAIL_ENABLED and not channel_id:
        people = User.objects.filter(is_active=True, groups__name__in=teams).exclude(email="")
        people = people.filter(id=user_id) if user_id else people
        for one, team, muted in people.values_list("id", "groups__name", "preference__muted"):
            found.append(Recipient("user", one, team or "", muted or ()))
    if not user_id:
        channels = Channel.objects.filter(is_active=True, team__name__in=teams)
        channels = channels.filter(id=channel_id) if channel_id else channels
        found += (Recipient("channel", *row) for row in channels.values_list("id", "team__name", "muted"))
    return found


def still_matters(reason: str, *, status: str, needs_attention: bool) -> bool:
    if reason == Notice.Reason.ATTENTION:
        return needs_attention
    return reason == Notice.Reason.DEFAULTED or status == ActionStatus.PENDING


def distribute() -> bool:
    """Deals with one batch of notices, and says whether there may be more."""
    if not Notice.objects.exists():
        return False
    anybody = settings.HITL_EMAIL_ENABLED or Channel.objects.filter(is_active=True).exists()
    with write_transaction():
        waiting = Notice.objects.order_by("id").select_for_update(skip_locked=True)
        ids = list(waiting.values_list("id", flat=True)[:_BATCH])
        if anybody and ids:
            _address_or_skip(ids)
        Notice.objects.filter(id__in=ids).delete()
    return len(ids) == _BATCH


def _address_or_skip(ids: list[int]) -> None:
    try:
        with transaction.atomic():
            _address(ids)
    except OUT_OF_REACH:
        raise
    except Exception:
        if len(ids) == 1:
            logger.exception("Notice %s could not be addressed, and is skipped", ids[0])
            return
        _address_or_skip(ids[: len(ids) // 2])
        _address_or_skip(ids[len(ids) // 2 :])


def _address(ids: list[int]) -> None:
    news = list(_news(ids))
    by_team: dict[str, list[Recipient]] = defaultdict(list)
    for recipient in recipients({team for *_, teams in news for team in teams}):
        by_team[recipient.team].append(recipient)
    mentions: dict[Kind, dict[int, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    runs = {}
    for subject_id, reason, is_run, teams in news:
        runs[subject_id] = is_run
        for recipient in (one for team in teams for one in by_team[team] if reason not in one.muted):
            mentions[recipient.kind][recipient.id][subject_id] = reason
    for kind, by_recipient in mentions.items():
        _enqueue(kind, by_recipient, runs)
    if mentions:
        outbox.wake()


def _news(ids: list[int]) -> Iterator[tuple[str, str, bool, list[str]]]:
    columns = (Coalesce(f"action__{one}", f"run__{one}") for one in ("status", "needs_attention"))
    notices = Notice.objects.filter(id__in=ids).order_by("id")
    rows = notices.values_list("reason", "action", "run", "action__audience", "run__audience", *columns)
    for reason, action_id, run_id, action_audience, run_audience, status, needs_attention in rows:
        if still_matters(reason, status=status, needs_attention=needs_attention):
            teams = exact_json.loads(action_audience or run_audience)
            yield str(action_id or run_id), reason, not action_id, teams


def _enqueue(kind: Kind, by_recipient: dict[int, dict[str, str]], runs: dict[str, bool]) -> None:
    now = timezone.now()
    theirs = Delivery.objects.filter(**{f"{kind}__in": list(by_recipient)})
    theirs = theirs.exclude(event_type=Delivery.PASSWORD_RESET)
    unsent: dict[int, list[Delivery]] = defaultdict(list)
    idle = theirs.filter(due_at__isnull=False, lease=None).order_by("id")
    for delivery in idle.select_for_update(skip_locked=True):
        unsent[getattr(delivery, f"{kind}_id")].append(delivery)
    lately = theirs.filter(created_at__gt=now - _LATELY, attempts__isnull=False).values_list(kind)
    paces = lately.annotate(count=Count("id", distinct=True), last=Max("attempts__started_at"))
    next_turns = {one: last + timedelta(seconds=_GAPS_S[: count + 1][-1]) for one, count, last in paces}

    for recipient_id, fresh in by_recipient.items():
        earlier = unsent[recipient_id]
        due_at = max(now, next_turns.get(recipient_id, now))
        untried = next((one for one in earlier if not one.tries), None)
        delivery = untried or _new_delivery(kind, recipient_id, now, due_at)
        delivery.is_cut_short = any(one.is_cut_short for one in earlier)
        _fill(delivery, dict(mention for one in earlier for mention in one.mentions) | fresh, runs)
        delivery.save(force_insert=delivery._state.adding)
        # So a channel that comes back to life gets one digest, not everything that it missed.
        if failing := [one.id for one in earlier if one is not delivery]:
            Delivery.objects.filter(id__in=failing).update(
                state=Delivery.State.DROPPED, due_at=None, remark="It was joined to a later message."
            )


def _new_delivery(kind: Kind, recipient_id: int, now: datetime, due_at: datetime) -> Delivery:
    if kind == "user":
        medium, lane = Delivery.Medium.EMAIL, Lane.of_user(recipient_id)
    else:
        medium, lane = Delivery.Medium.CHANNEL, Lane.of_channel(recipient_id)
    recipient = {f"{kind}_id": recipient_id}
    return Delivery(medium=medium, created_at=now, due_at=due_at, **recipient, **lane._asdict())


def _fill(delivery: Delivery, mentions: dict[str, str], runs: dict[str, bool]) -> None:
    delivery.is_cut_short |= len(mentions) > _MOST_MENTIONS
    delivery.mentions = list(mentions.items())[-_MOST_MENTIONS:]
    delivery.event_type, delivery.action_id, delivery.run_id = "digest", None, None
    if len(mentions) == 1:
        [(subject_id, delivery.event_type)] = mentions.items()
        setattr(delivery, "run_id" if runs[subject_id] else "action_id", UUID(subject_id))
