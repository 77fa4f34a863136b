"""The state of an action or a run, in a reviewer's words."""

from dataclasses import dataclass, replace

from django.utils.text import get_text_list

from approvals.audit import reviews
from approvals.domain.states import ActionStatus, ClosedReason, RunStatus, Verdict
from approvals.lifecycle import never_ran
from approvals.models import Action, Subject


@dataclass(frozen=True)
class Standing:
    label: str
    tone: str = ""
    consequence: str = ""
    decided: Action | None = None
    is_verdict: bool = False  # the label is the verdict, and nothing has happened since

    @property
    def label_with_decider(self) -> str:
        return (
            f"{self.label} by {_decided_by(self.decided)}" if self.decided and self.is_verdict else self.label
        )

    @property
    def sentence(self) -> str:
        """Made only when it is asked for, since naming the editors can take a query."""
        return f"{_credit(self.decided) if self.decided else ''} {self.consequence}".strip()


CLOSED: dict[str | None, Standing] = {
    ClosedReason.TIMEOUT: Standing("Timed out", "warning", "Nobody answered in time, so it will not run."),
    ClosedReason.CANCELLED: Standing("Cancelled", "", "It was cancelled, so it will not run."),
    ClosedReason.REVISED: Standing("Replaced", "", "The agent replaced it with a revision."),
    ClosedReason.RUN_CLOSED: Standing("Withdrawn", "", "It was withdrawn when its run closed."),
}

_BY_STATUS: dict[str, Standing] = {
    ActionStatus.PENDING: Standing("Pending", "info"),
    ActionStatus.APPROVED: Standing("Approved", "success"),
    ActionStatus.REJECTED: Standing("Rejected", "error"),
    ActionStatus.EXECUTING: Standing("Executing", "info", "The agent is carrying it out."),
    ActionStatus.EXECUTED: Standing("Executed", "success", "It was carried out."),
    ActionStatus.EXECUTE_FAILED: Standing("Failed", "error", "Carrying it out failed."),
    ActionStatus.OUTCOME_UNKNOWN: Standing(
        "Outcome unknown", "warning", "It may or may not have run. Check the system that it would change."
    ),
    RunStatus.PARKED: Standing("Parked", "info", "It is waiting for its actions to be settled."),
    RunStatus.READY: Standing("Ready", "info", "It is waiting for the agent to resume it."),
    RunStatus.RUNNING: Standing("Running", "info", "The agent has resumed it."),
    RunStatus.STALLED: Standing(
        "Stalled", "warning", "It may have been resumed, and no result came back. Check how far it got."
    ),
    RunStatus.COMPLETED: Standing("Completed", "success", "The run completed."),
    RunStatus.FAILED: Standing("Failed", "error", "The run failed."),
    RunStatus.ABANDONED: Standing(
        "Abandoned", "warning", "One of its actions timed out, which ended the run."
    ),
    RunStatus.CANCELLED: Standing("Cancelled", "", "The run was cancelled."),
}


def standing(subject: Subject) -> Standing:
    if not isinstance(subject, Action) or subject.is_pending:
        return _BY_STATUS[subject.status]
    if subject.never_ran:
        return Standing("Approved, never ran", "warning", never_ran.IN_WORDS[subject.never_ran], subject)
    if subject.status == ActionStatus.EXPIRED:
        return CLOSED[subject.closed_reason]
    now = replace(_BY_STATUS[subject.status], decided=subject)
    if subject.status in (ActionStatus.APPROVED, ActionStatus.REJECTED):
        tone = "warning" if subject.changes_requested else now.tone
        return replace(now, label=verdict(subject), tone=tone, is_verdict=True)
    return now


def _decided_by(action: Action) -> str:
    return get_text_list(list(reviews.decided_by(action)), "and")


def _credit(action: Action) -> str:
    names, editors = reviews.decided_by(action), reviews.editors(action)
    who = actor_name(action.decided_by_type, _decided_by(action))
    by_whom = "" if editors == names else f" by {get_text_list(list(editors), 'and')}"
    edits = f", with edits{by_whom}" if editors else ""
    return f"{verdict(action)} by {who}{edits}."


def verdict(action: Action) -> str:
    if action.verdict == Verdict.APPROVE:
        return "Answered" if action.is_question else "Approved"
    return "Changes requested" if action.changes_requested else "Rejected"


def actor_name(actor_type: str | None, name: str | None) -> str:
    return f"the policy “{name}”" if actor_type == "policy" else name or ""
