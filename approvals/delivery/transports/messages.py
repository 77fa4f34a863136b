"""What a notification says. It is composed for each attempt, and holds no payload or preview."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from uuid import UUID

from django.conf import settings

from approvals import clock
from approvals.delivery.transports.base import NotNeeded
from approvals.domain.states import PRIORITIES, ActionStatus, RunStatus, Verdict
from approvals.formats import exact_json
from approvals.models import Action, Delivery, Notice, Run
from approvals.reads import documents, wording

Reason = Notice.Reason

_MAX_LISTED = 10
_JOINERS = "\u200c\u200d"  # emoji and several scripts need them
_TALLIES = {
    Reason.NEW: "new",
    Reason.ESCALATED: "escalated",
    Reason.REMINDER: "nearly due",
    Reason.DEFAULTED: "timed out",
    Reason.ATTENTION: "needing attention",
}


@dataclass(frozen=True)
class MessageEntry:
    """`title` and the facts' values may be an agent's words. Each is one line."""

    heading: str
    title: str
    facts: list[tuple[str, str]]
    link: str


@dataclass(frozen=True)
class Message:
    heading: str  # never an agent's words
    entries: list[MessageEntry]  # the most urgent few
    count: int
    is_digest: bool

    @property
    def queue_link(self) -> str:
        return f"{settings.HITL_BASE_URL}/"


class Recipient(NamedTuple):
    """A person or a channel, as part of one team."""

    id: int
    team: str
    muted: Sequence[str]  # the reasons that they do not want


RecipientsIn = Callable[[Collection[str]], list[Recipient]]


class _Mention(NamedTuple):
    id: UUID
    status: str
    needs_attention: bool
    audience: str
    priority: int = -1  # a run is mentioned only when it needs attention, and comes first
    expires_at: datetime | None = None


def is_relevant(reason: str, *, status: str, needs_attention: bool) -> bool:
    """Whether a notice still applies to its subject."""
    if reason == Reason.ATTENTION:
        return needs_attention
    return reason == Reason.DEFAULTED or status == ActionStatus.PENDING


def compose(delivery: Delivery, recipients_in: RecipientsIn) -> Message:
    """`recipients_in(teams)` finds the delivery's recipient in each of those teams. Raises `NotNeeded`."""
    reasons = {UUID(subject_id): reason for subject_id, reason in delivery.mentions}
    mentions = _wanted(delivery, reasons, recipients_in)
    mentions.sort(key=lambda one: (reasons[one.id] == Reason.DEFAULTED, one.priority, one.expires_at or 0))
    listed = [one.id for one in mentions[:_MAX_LISTED]]
    subjects: dict[UUID, Action | Run] = {**Action.objects.in_bulk(listed), **Run.objects.in_bulk(listed)}
    entries = [_entry(subjects[one], reasons[one]) for one in listed]
    if len(mentions) == 1 and not delivery.is_cut_short:
        return Message(entries[0].heading, entries, 1, is_digest=False)
    counts = Counter(reasons[one.id] for one in mentions)
    tally = ", ".join(f"{counts[reason]:,} {words}" for reason, words in _TALLIES.items() if counts[reason])
    if delivery.is_cut_short:
        tally = f"{tally}, and more" if tally else "more than can be listed"
    return Message(f"Approvals: {tally}", entries, len(mentions), is_digest=True)


def sample(channel_name: str) -> Message:
    """What "Send a test" sends."""
    entry = MessageEntry(
        "A test from hitl", _safe_line(f"{channel_name} works."), [], f"{settings.HITL_BASE_URL}/"
    )
    return Message(entry.heading, [entry], 1, is_digest=False)


def _wanted(delivery: Delivery, reasons: dict[UUID, str], recipients_in: RecipientsIn) -> list[_Mention]:
    """Much may have changed since the notice: the action, the team's members, what they want to hear."""
    now = clock.now()
    actions = Action.objects.filter(id__in=reasons, erased_at=None).values_list(*_Mention._fields)
    mentions = [_Mention(*row) for row in actions]
    if Reason.ATTENTION in reasons.values():
        runs = Run.objects.filter(id__in=reasons, erased_at=None).values_list(*_Mention._fields[:4])
        mentions += (_Mention(*row) for row in runs)
    mentions = [
        one
        for one in mentions
        if is_relevant(reasons[one.id], status=one.status, needs_attention=one.needs_attention)
        and not (one.status == ActionStatus.PENDING and one.expires_at and one.expires_at <= now)
    ]
    if not mentions and not delivery.is_cut_short:
        raise NotNeeded("What it is about has been dealt with.")

    teams_of = cache(exact_json.loads)
    found = recipients_in({team for one in mentions for team in teams_of(one.audience)})
    wanted = [
        one
        for one in mentions
        if any(to.team in teams_of(one.audience) and reasons[one.id] not in to.muted for to in found)
    ]
    if mentions and not wanted:
        raise NotNeeded("Its recipient is no longer to be told.")
    return wanted


def _entry(subject: Action | Run, reason: str) -> MessageEntry:
    if isinstance(subject, Run):
        facts = [("Workflow", subject.workflow), ("Agent", subject.agent_id)]
    else:
        facts = [("Kind", subject.kind), ("Agent", subject.agent_id), *_timing(subject)]
    facts = [(label, _safe_line(value)) for label, value in facts]
    return MessageEntry(
        _heading(subject, reason), _safe_line(subject.title), facts, documents.inbox_url(subject)
    )


def _timing(action: Action) -> list[tuple[str, str]]:
    if not action.is_pending:
        return [("Deadline", _utc(action.expires_at))]
    priority, ending = PRIORITIES[action.priority], wording.timeout_in_brief(action)
    return [
        *([("Priority", priority)] if priority in {"high", "urgent"} else []),
        *([("Escalates", _utc(action.escalates_at))] if action.escalates_at else []),
        ("Deadline", f"{_utc(action.expires_at)}, when {ending}"),
    ]


def _heading(subject: Action | Run, reason: str) -> str:
    if isinstance(subject, Run) or reason == Reason.ATTENTION:
        causes: dict[str, str] = {
            ActionStatus.OUTCOME_UNKNOWN: "outcome unknown",
            RunStatus.STALLED: "run stalled",
        }
        never_ran = isinstance(subject, Action) and subject.has_unseen_never_ran
        cause = causes.get(subject.status, "approved, never ran" if never_ran else "late result")
        return f"Needs attention ({cause})"
    if reason == Reason.DEFAULTED:
        outcomes: dict[str | None, str] = {Verdict.APPROVE: "approved", Verdict.REJECT: "rejected"}
        return f"Timed out and {outcomes.get(subject.verdict, 'expired')}"
    if reason == Reason.NEW:
        return "Answer needed" if subject.is_question else "Approval needed"
    return "Escalated" if reason == Reason.ESCALATED else "Reminder"


def _utc(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _safe_line(text: str) -> str:
    """Nothing in it can start a new line, hide, or reverse the text around it."""
    return "".join(
        "\ufffd" if unicodedata.category(one) in {"Cc", "Cf", "Cs"} and one not in _JOINERS else one
        for one in " ".join(text.split())
    )
