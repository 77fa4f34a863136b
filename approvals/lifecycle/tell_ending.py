"""Offering a run's ending to its agent, when it ended without that agent and the agent asked to hear."""

from datetime import timedelta

from approvals.domain.actors import Actor
from approvals.lifecycle import locks
from approvals.lifecycle.change import Change, conflict, transition
from approvals.models import Run
from approvals.reads.queries import Id
from approvals.security import access


@transition
def take_ending(change: Change, *, actor: Actor, run_id: Id, lease_s: int | None) -> Run:
    """Takes the sole right to tell the application for `lease_s`. With None, says that it was told."""
    run = locks.lock(change, Run, actor, run_id)
    access.require_agent(actor, "take an ending")
    if lease_s is None:
        run.ending_due_at = None
    elif run.ending_due_at and run.ending_due_at <= change.now:
        run.ending_due_at = change.now + timedelta(seconds=lease_s)
    else:
        raise conflict(run, "This run has no ending to be told now.")
    return run
