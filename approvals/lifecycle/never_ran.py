"""Approvals that never ran. Whoever gave one believes that it did, so each needs attention."""

from collections.abc import Iterable

from approvals.domain import events
from approvals.domain.actors import SYSTEM
from approvals.domain.inputs import ActionResult
from approvals.domain.states import ActionStatus, NeverRan
from approvals.lifecycle.change import Change
from approvals.models import Action, Notice, Run

_NOT_RUN = "NotRun: "  # begins the detail of a failure whose code was never entered
IN_WORDS: dict[str, str] = {
    NeverRan.RUN_COMPLETED: "It never ran: its run completed without executing it.",
    NeverRan.RUN_FAILED: "It never ran: its run failed first.",
    NeverRan.RUN_PARKED: "It never ran: its run moved on without executing it.",
    NeverRan.RUN_CANCELLED: "It never ran: its run was cancelled first.",
    NeverRan.RUN_ABANDONED: "It never ran: another action timed out, which ended its run.",
    NeverRan.REPORTED: "It never ran.",
}


def approvals_in(park: Iterable[Action]) -> list[Action]:
    """Those that wait to be executed. An answer to a question is only read."""
    return [one for one in park if one.status == ActionStatus.APPROVED and not one.is_question]


def flag_left_behind(change: Change, run: Run, approvals: Iterable[Action]) -> None:
    """Call once the run has ended or parked again, after which nothing can claim these."""
    for action in approvals:
        if not action.automatic_retries:
            _flag(change, action, NeverRan(f"run_{run.status}"))
        elif action.status == ActionStatus.APPROVED:  # an attempt was cut off, and no other will follow
            change.move(action, ActionStatus.OUTCOME_UNKNOWN, actor=SYSTEM, cause="park_ended")
            change.notify(action, Notice.Reason.ATTENTION)


def flag_if_reported(change: Change, action: Action, result: ActionResult) -> None:
    says_so = action.status == ActionStatus.EXECUTE_FAILED and (result.detail or "").startswith(_NOT_RUN)
    if says_so and not action.automatic_retries:  # an earlier attempt may have run
        _flag(change, action, NeverRan.REPORTED)


def retract(action: Action) -> None:
    """A result has come after all."""
    action.never_ran, action.has_unseen_never_ran = None, False


def agents_reason(action: Action) -> str:
    """What the agent said about why an approved action never ran."""
    failed_run = action.run if action.never_ran == NeverRan.RUN_FAILED else None
    result = (failed_run or action).result
    return str(result.skimmed.get("detail", "")).removeprefix(_NOT_RUN) if result else ""


def _flag(change: Change, action: Action, cause: NeverRan) -> None:
    action.never_ran, action.has_unseen_never_ran = cause, True
    change.record(action, events.NEVER_RAN, actor=SYSTEM, cause=cause)
    change.notify(action, Notice.Reason.ATTENTION)
