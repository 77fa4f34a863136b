"""The state of an action or a run, in a reviewer's words."""

from typing import NamedTuple

from approvals.models import Action, Subject
from approvals.rules.policies import OnTimeout
from approvals.rules.states import ActionStatus, ClosedReason, RunStatus, Verdict


class Standing(NamedTuple):
    label: str
    tone: str = ""
    sentence: str = ""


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
    if subject.status == ActionStatus.EXPIRED:
        return CLOSED[subject.closed_reason]
    label, tone, afterwards = _BY_STATUS[subject.status]
    if subject.status in (ActionStatus.APPROVED, ActionStatus.REJECTED):
        label = verdict(subject)
    who = actor_name(subject.decided_by_type, subject.decided_by_name)
    if len(subject.approvers) > 1 and subject.verdict == Verdict.APPROVE:
        who = " and ".join(subject.approvers)
    sentence = f"{verdict(subject)} by {who}{', with edits' * subject.was_edited}. {afterwards}"
    return Standing(label, "warning" if subject.changes_requested else tone, sentence.strip())


def verdict(action: Action) -> str:
    if action.verdict == Verdict.APPROVE:
        return "Answered" if action.is_question else "Approved"
    return "Changes requested" if action.changes_requested else "Rejected"


def actor_name(actor_type: str | None, name: str | None) -> str:
    return f"the policy “{name}”" if actor_type == "policy" else name or ""


def on_timeout(action: Action) -> str:
    """Completes "If nobody answers, …"."""
    if action.on_timeout == OnTimeout.ABANDON:
        if action.run_id:
            return "it expires and its run is abandoned"
        return "the question expires" if action.is_question else "it expires and will not run"
    if action.on_timeout == OnTimeout.REJECT:
        return "it is rejected"
    approves = action.ask.fields["recommendation"]["verdict"] == Verdict.APPROVE
    return f"it is {'approved' if approves else 'rejected'} as the agent recommends"
