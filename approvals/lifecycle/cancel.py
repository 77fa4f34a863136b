"""Cancelling an action or a run."""

from approvals.domain.actors import Actor
from approvals.domain.inputs import Cancellation
from approvals.domain.states import ClosedReason, RunStatus
from approvals.lifecycle import finalize, locks
from approvals.lifecycle.change import Change, require_status, transition
from approvals.models import Action, Run
from approvals.reads.queries import Id

CANCELLABLE = (RunStatus.PARKED, RunStatus.READY, RunStatus.STALLED)


@transition
def cancel_action(change: Change, *, actor: Actor, action_id: Id, cancellation: Cancellation) -> Action:
    action = locks.lock(change, Action, actor, action_id)
    require_status(action, finalize.WITHDRAWABLE, "cancelled")
    finalize.expire(change, action, ClosedReason.CANCELLED, actor=actor, reason=cancellation.reason)
    return action


@transition
def cancel_run(change: Change, *, actor: Actor, run_id: Id, cancellation: Cancellation) -> Run:
    run = locks.lock(change, Run, actor, run_id)
    require_status(run, CANCELLABLE, "cancelled")
    finalize.close_run(change, run, RunStatus.CANCELLED, actor=actor, reason=cancellation.reason)
    return run
