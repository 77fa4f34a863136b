"""The state of an action or a run, in a reviewer's words."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from django.utils.text import get_text_list

from approvals.audit import reviews
from approvals.domain.allowances import ReviewReason
from approvals.domain.policies import Decide
from approvals.domain.states import CLOSED_LABELS, ActionStatus, ClosedReason, RunStatus, Verdict
from approvals.lifecycle import never_ran
from approvals.models import Action, Subject


@dataclass(frozen=True)
class StatusText:
    label: str
    tone: str = ""
    consequence: str = ""
    decided: Action | None = None
    is_verdict: bool = False  # the label is the verdict, and nothing has happened since

    @property
    def label_with_decider(self) -> str:
        if not (self.decided and self.is_verdict):
            return self.label
        if giver := self.decided.covered_by:
            return f"Pre-approved by {giver}"
        return f"{self.label} by {get_text_list(list(reviews.decided_by(self.decided)), 'and')}"

    @property
    def sentence(self) -> str:
        """Computed on demand, since naming the editors can take a query."""
        return f"{_who_decided(self.decided) if self.decided else ''} {self.consequence}".strip()


class WhyAsked(NamedTuple):
    label: str
    sentence: str


_WHY_ASKED: dict[str | None, WhyAsked] = {
    ReviewReason.LIMIT: WhyAsked(
        "Outside the limit",
        "The policy “{}” would have approved this, but it did not fit within the limit.",
    ),
    ReviewReason.SPOT_CHECK: WhyAsked(
        "Spot check", "The policy “{}” would have approved this. People read some, to check that it is right."
    ),
    ReviewReason.SUSPENDED: WhyAsked(
        "Policy suspended", "The policy “{}” was suspended when this arrived, after a spot check had failed."
    ),
    None: WhyAsked(
        "Came in a pause",
        "The policy “{}” would have approved this, but it arrived while its agent was paused.",
    ),
}

_CLOSED: dict[str | None, StatusText] = {
    reason: StatusText(CLOSED_LABELS[reason], tone, consequence)
    for reason, tone, consequence in [
        (ClosedReason.TIMEOUT, "warning", "Nobody answered in time, so it will not run."),
        (ClosedReason.CANCELLED, "", "It was cancelled, so it will not run."),
        (ClosedReason.REVISED, "", "The agent replaced it with a revision."),
        (ClosedReason.RUN_CLOSED, "", "It was withdrawn when its run closed."),
    ]
}

_BY_STATUS: dict[str, StatusText] = {
    ActionStatus.PENDING: StatusText("Pending", "info"),
    ActionStatus.APPROVED: StatusText("Approved", "success"),
    ActionStatus.REJECTED: StatusText("Rejected", "error"),
    ActionStatus.EXECUTING: StatusText("Executing", "info", "The agent is carrying it out."),
    ActionStatus.EXECUTED: StatusText("Executed", "success", "It was carried out."),
    ActionStatus.EXECUTE_FAILED: StatusText("Failed", "error", "Carrying it out failed."),
    ActionStatus.OUTCOME_UNKNOWN: StatusText(
        "Outcome unknown", "warning", "It may or may not have run. Check the system that it would change."
    ),
    RunStatus.PARKED: StatusText("Parked", "info", "It is waiting for its actions to be settled."),
    RunStatus.READY: StatusText("Ready", "info", "It is waiting for the agent to resume it."),
    RunStatus.RUNNING: StatusText("Running", "info", "The agent has resumed it."),
    RunStatus.STALLED: StatusText(
        "Stalled", "warning", "It may have been resumed, and no result came back. Check how far it got."
    ),
    RunStatus.COMPLETED: StatusText("Completed", "success", "The run completed."),
    RunStatus.FAILED: StatusText("Failed", "error", "The run failed."),
    RunStatus.ABANDONED: StatusText(
        "Abandoned", "warning", "One of its actions timed out, which ended the run."
    ),
    RunStatus.CANCELLED: StatusText("Cancelled", "", "The run was cancelled."),
}


def status_text(subject: Subject) -> StatusText:
    if not isinstance(subject, Action) or subject.is_pending:
        return _BY_STATUS[subject.status]
    if subject.never_ran:
        return StatusText("Approved, never ran", "warning", never_ran.IN_WORDS[subject.never_ran], subject)
    if subject.status == ActionStatus.EXPIRED:
        return _CLOSED[subject.closed_reason]
    text = replace(_BY_STATUS[subject.status], decided=subject)
    if subject.status in (ActionStatus.APPROVED, ActionStatus.REJECTED):
        tone = "warning" if subject.changes_requested else text.tone
        return replace(text, label=verdict(subject), tone=tone, is_verdict=True)
    return text


def why_asked(action: Action) -> WhyAsked | None:
    """Why an action was left to people by a policy that approves."""
    rule = action.rule
    if not (action.review_reason or (action.is_pending and rule.decide == Decide.APPROVE)):
        return None
    label, sentence = _WHY_ASKED[action.review_reason]
    return WhyAsked(label, sentence.format(rule.name))


def deciders(action: Action) -> list[str]:
    if giver := action.covered_by:
        return [f"{actor_name('policy', action.decided_by_name)}, under the standing approval of {giver}"]
    return [actor_name(action.decided_by_type, name) for name in reviews.decided_by(action)]


def _who_decided(action: Action) -> str:
    names, editors = reviews.decided_by(action), reviews.editors(action)
    who = get_text_list(list(deciders(action)), "and")
    by_whom = "" if editors == names else f" by {get_text_list(list(editors), 'and')}"
    edits = f", with edits{by_whom}" if editors else ""
    return f"{verdict(action)} by {who}{edits}."


def verdict(action: Action) -> str:
    if action.verdict == Verdict.APPROVE:
        return "Answered" if action.is_question else "Approved"
    return "Changes requested" if action.changes_requested else "Rejected"


def actor_name(actor_type: str | None, name: str | None) -> str:
    return f"the policy “{name}”" if actor_type == "policy" else name or ""
