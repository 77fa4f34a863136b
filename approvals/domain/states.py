"""The states of actions and runs, and the moves between them."""

from collections.abc import Mapping
from enum import StrEnum


class ActionStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    EXECUTING = "executing"
    OUTCOME_UNKNOWN = "outcome_unknown"
    EXECUTED = "executed"
    EXECUTE_FAILED = "execute_failed"


class RunStatus(StrEnum):
    PARKED = "parked"
    READY = "ready"
    RUNNING = "running"
    STALLED = "stalled"
    COMPLETED = "completed"
    FAILED = "failed"
    ABANDONED = "abandoned"
    CANCELLED = "cancelled"


class ClosedReason(StrEnum):
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    REVISED = "revised"
    RUN_CLOSED = "run_closed"


CLOSED_LABELS: Mapping[str, str] = {
    ClosedReason.TIMEOUT: "Timed out",
    ClosedReason.CANCELLED: "Cancelled",
    ClosedReason.REVISED: "Replaced",
    ClosedReason.RUN_CLOSED: "Withdrawn",
}


class NeverRan(StrEnum):
    """Why an approved action was never carried out."""

    RUN_COMPLETED = "run_completed"
    RUN_FAILED = "run_failed"
    RUN_PARKED = "run_parked"
    RUN_CANCELLED = "run_cancelled"
    RUN_ABANDONED = "run_abandoned"
    REPORTED = "reported"  # the agent claimed it, and said that it did not run it


class Verdict(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"


class TaskState(StrEnum):
    """The state in A2A's words."""

    INPUT_REQUIRED = "input-required"
    WORKING = "working"
    COMPLETED = "completed"
    REJECTED = "rejected"
    FAILED = "failed"
    CANCELED = "canceled"


PRIORITIES = ("urgent", "high", "normal", "low")  # the queue's order

_A, _R = ActionStatus, RunStatus
_OUTCOMES = {_A.EXECUTED, _A.EXECUTE_FAILED}
_AFTER_RESUMING = {_R.COMPLETED, _R.FAILED, _R.PARKED}

# A status that is not a key is final. Some moves exist only for a late holder's report
# (ready to completed) or for a restored backup (approved to outcome_unknown, ready to stalled).
MOVES: Mapping[str, set[ActionStatus] | set[RunStatus]] = {
    _A.PENDING: {_A.APPROVED, _A.REJECTED, _A.EXPIRED},
    _A.APPROVED: {_A.EXECUTING, _A.EXPIRED, _A.OUTCOME_UNKNOWN, *_OUTCOMES},
    _A.EXECUTING: {_A.OUTCOME_UNKNOWN, *_OUTCOMES},
    _A.OUTCOME_UNKNOWN: {_A.APPROVED, *_OUTCOMES},
    _R.PARKED: {_R.READY, _R.ABANDONED, _R.CANCELLED},
    _R.READY: {_R.RUNNING, _R.CANCELLED, _R.STALLED, *_AFTER_RESUMING},
    _R.RUNNING: {_R.STALLED, *_AFTER_RESUMING},
    _R.STALLED: {_R.READY, _R.CANCELLED, *_AFTER_RESUMING},
}

RUN_TASK_STATES: Mapping[str, TaskState] = {
    _R.PARKED: TaskState.INPUT_REQUIRED,
    _R.STALLED: TaskState.INPUT_REQUIRED,
    _R.READY: TaskState.WORKING,
    _R.RUNNING: TaskState.WORKING,
    _R.COMPLETED: TaskState.COMPLETED,
    _R.FAILED: TaskState.FAILED,
    _R.ABANDONED: TaskState.FAILED,
    _R.CANCELLED: TaskState.CANCELED,
}


def can_move(current: str, target: str) -> bool:
    return target in MOVES.get(current, ())


def is_final(status: str) -> bool:
    return status not in MOVES
