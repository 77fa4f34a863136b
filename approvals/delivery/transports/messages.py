"""What a notification says. It is composed for each attempt, and holds no preview.

It holds nothing of the payload either, but for what a policy's `summary` names.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.utils.text import Truncator

from approvals import clock
from approvals.audit.reviews import WHY_ASKED
from approvals.delivery.transports import addressees
from approvals.delivery.transports.addressees import Addressees, Recipient
from approvals.delivery.transports.base import NotNeeded
from approvals.domain.states import PRIORITIES, ActionStatus, RunStatus, Verdict
from approvals.models import Action, Delivery, Notice, Run
from approvals.reads import documents, suspensions, wording
from approvals.reads.suspensions import Suspension

Reason = Notice.Reason

_MAX_LISTED = 10
_JOINERS = "\u200c\u200d"  # emoji and several scripts need them
_POLICY_PATH = "admin/approvals/policy/{}/change/"  # below the base URL
_TALLIES = {
    Reason.SUSPENDED: "policy suspended",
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
    policy_link: str = ""  # where an admin can lift a suspension


@dataclass(frozen=True)
class Message:
    heading: str  # never an agent's words
    entries: list[MessageEntry]  # the most urgent few
    count: int
    is_digest: bool

    @property
    def queue_link(self) -> str:
        return f"{settings.HITL_BASE_URL}/"


RecipientsIn = Callable[[Collection[str]], list[Recipient]]


class _Mention(NamedTuple):
    reason: str
    addressees: Addressees
    id: UUID
    status: str
    needs_attention: bool
    priority: int = -1  # a run is mentioned only when it needs attention, and comes first
    expires_at: datetime | None = None
    is_held: bool = False

    @property
    def is_overdue(self) -> bool:
        is_ticking = self.status == ActionStatus.PENDING and not self.is_held
        return bool(is_ticking and self.expires_at and self.expires_at <= clock.now())

    @property
    def urgency(self) -> tuple[object, ...]:
        last, first = self.reason == Reason.DEFAULTED, self.reason == Reason.SUSPENDED
        return last, not first, self.priority, self.expires_at or 0


def is_relevant(reason: str, *, status: str, needs_attention: bool) -> bool:
    """Whether a notice still applies to its subject."""
    if reason == Reason.ATTENTION:
        return needs_attention
    return reason in {Reason.DEFAULTED, Reason.SUSPENDED} or status == ActionStatus.PENDING


def compose(delivery: Delivery, recipients_in: RecipientsIn) -> Message:
    """`recipients_in(teams)` finds the delivery's recipient in each of those teams. Raises `NotNeeded`."""
    told = [(UUID(subject_id), reason) for subject_id, reason in delivery.mentions]
    spot_checks = [subject_id for subject_id, reason in told if reason == Reason.SUSPENDED]
    suspended = suspensions.caused_by(spot_checks)
    mentions = sorted(_wanted(delivery, _relevant(told, suspended), recipients_in), key=attrgetter("urgency"))
    listed = [one.id for one in mentions[:_MAX_LISTED]]
    actions = Action.objects.in_bulk(listed)
    subjects: dict[UUID, Action | Run] = {**actions, **Run.objects.in_bulk(listed)}
    entries = [
        _suspension_entry(actions[one.id], suspended[one.id])
        if one.reason == Reason.SUSPENDED
        else entry(subjects[one.id], one.reason)
        for one in mentions[:_MAX_LISTED]
    ]
    if len(mentions) == 1 and not delivery.is_cut_short:
        return Message(entries[0].heading, entries, 1, is_digest=False)
    counts = Counter(one.reason for one in mentions)
    tally = ", ".join(f"{counts[reason]:,} {words}" for reason, words in _TALLIES.items() if counts[reason])
    if counts[Reason.SUSPENDED] > 1:
        tally = tally.replace("policy", "policies")
    if delivery.is_cut_short:
        tally = f"{tally}, and more" if tally else "more than can be listed"
    return Message(f"Approvals: {tally}", entries, len(mentions), is_digest=True)


def sample(channel_name: str) -> Message:
    """What "Send a test" sends."""
    test = MessageEntry(
        "A test from hitl", _safe_line(f"{channel_name} works."), [], f"{settings.HITL_BASE_URL}/"
    )
    return Message(test.heading, [test], 1, is_digest=False)


def _relevant(told: list[tuple[UUID, str]], suspended: Collection[UUID]) -> list[_Mention]:
    """The action may have changed since the notice, and a suspension been lifted."""
    ids, columns = [subject_id for subject_id, _ in told], _Mention._fields[2:]
    actions = Action.objects.filter(id__in=ids, erased_at=None).values_list(*columns, *addressees.COLUMNS)
    rows = {row[0]: (row[: len(columns)], row[len(columns) :]) for row in actions}
    if any(reason == Reason.ATTENTION for _, reason in told):
        runs = Run.objects.filter(id__in=ids, erased_at=None).values_list(*columns[:3], "audience")
        rows |= {row[0]: (row[:3], row[3:]) for row in runs}
    found = ((reason, *rows[subject_id]) for subject_id, reason in told if subject_id in rows)
    mentions = (_Mention(reason, Addressees.of(reason, *routing), *state) for reason, state, routing in found)
    return [
        one
        for one in mentions
        if is_relevant(one.reason, status=one.status, needs_attention=one.needs_attention)
        and (one.id in suspended if one.reason == Reason.SUSPENDED else not one.is_overdue)
    ]


def _wanted(delivery: Delivery, mentions: list[_Mention], recipients_in: RecipientsIn) -> list[_Mention]:
    """So may the team's members, and what they want to hear."""
    if not mentions and not delivery.is_cut_short:
        raise NotNeeded("What it is about has been dealt with.")

    found = recipients_in({team for one in mentions for team in one.addressees.teams})
    wanted = [one for one in mentions if any(to.wants(one.reason, one.addressees) for to in found)]
    if mentions and not wanted:
        raise NotNeeded("Its recipient is no longer to be told.")
    return wanted


def entry(subject: Action | Run, reason: str) -> MessageEntry:
    if isinstance(subject, Run):
        facts = [("Workflow", subject.workflow), ("Agent", subject.agent_id)]
    else:
        facts = [
            *([("Summary", subject.summary)] if subject.rule.summary and subject.summary else []),
            ("Kind", subject.kind),
            ("Agent", subject.agent_id),
            *_allowances(subject),
            *_timing(subject),
        ]
    facts = [(label, _safe_line(value)) for label, value in facts]
    return MessageEntry(
        _heading(subject, reason), _safe_line(subject.title), facts, documents.inbox_url(subject)
    )


def _suspension_entry(action: Action, suspension: Suspension) -> MessageEntry:
    facts = [
        ("Why", suspension.cause),
        ("Action", Truncator(action.title).chars(150)),
        ("Kind", action.kind),
        ("Agent", action.agent_id),
        ("From now", "people decide all that the policy matches, until an admin resumes it"),
    ]
    return MessageEntry(
        "Policy suspended",
        _safe_line(suspension.policy.name),
        [(label, _safe_line(value)) for label, value in facts],
        documents.inbox_url(action),
        f"{settings.HITL_BASE_URL}/{_POLICY_PATH.format(suspension.policy.pk)}",
    )


def _allowances(action: Action) -> list[tuple[str, str]]:
    if action.covered_by:
        return [("Approved", f"under the standing approval of {action.covered_by}")]
    return [("Asked because", WHY_ASKED[action.review_reason])] if action.review_reason else []


def _timing(action: Action) -> list[tuple[str, str]]:
    if not action.is_pending:
        return [("Deadline", utc(action.expires_at))]
    if action.is_held:
        return [("Deadline", "held while the agent is paused")]
    priority, ending = PRIORITIES[action.priority], wording.timeout_in_brief(action)
    return [
        *([("Priority", priority)] if priority in {"high", "urgent"} else []),
        *([("Escalates", utc(action.escalates_at))] if action.escalates_at else []),
        ("Deadline", f"{utc(action.expires_at)}, when {ending}"),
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


def utc(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _safe_line(text: str) -> str:
    """Nothing in it can start a new line, hide, or reverse the text around it."""
    return "".join(
        "\ufffd" if unicodedata.category(one) in {"Cc", "Cf", "Cs"} and one not in _JOINERS else one
        for one in " ".join(text.split())
    )
