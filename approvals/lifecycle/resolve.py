"""A person's ruling on an action or a run that needs attention."""

from approvals.domain import events
from approvals.domain.actors import Actor
from approvals.domain.inputs import ActionResolution, RunResolution
from approvals.domain.states import ActionStatus
from approvals.lifecycle import claims, confirm, deadlines, finalize, locks, never_ran, obstacles, pauses
from approvals.lifecycle.change import Change, conflict, transition, written
from approvals.models import Action, Event, Run, Subject
from approvals.reads.queries import Id
from approvals.security import access
from approvals.security.passkeys import Proof


@transition
def resolve_action(
    change: Change, *, actor: Actor, action_id: Id, resolution: ActionResolution, proof: Proof | None = None
) -> Action:
    action = locks.lock(change, Action, actor, action_id)
    access.require_resolver(actor, action, "resolve this")
    _require_unresolved(action)
    content = written(comment=resolution.comment)
    if resolution.outcome != "retry":
        change.move(action, resolution.outcome, actor=actor, content=content, resolved=resolution.outcome)
    elif obstacle := (
        obstacles.to_retrying(actor, action, change.run_of(action))
        or obstacles.to_approving_by(actor, action)
    ):
        raise obstacle.refusal(action)
    else:
        pauses.require_approvable(change, action)
        signed = confirm.require(change, action, actor, proof, comment=resolution.comment)
        change.move(
            action, ActionStatus.APPROVED, actor=actor, content=content, resolved="retry", **signed.facts
        )
    deadlines.resume_if_harmless(change, change.run_of(action))
    return action


@transition
def resolve_run(change: Change, *, actor: Actor, run_id: Id, resolution: RunResolution) -> Run:
    run = locks.lock(change, Run, actor, run_id)
    access.require_resolver(actor, run, "resolve this")
    _require_unresolved(run)
    claims.require_nothing_executing(change, run, actor)
    content, park = written(comment=resolution.comment), change.park_of(run)
    if resolution.outcome != "retry":
        change.move(run, resolution.outcome, actor=actor, content=content, resolved=resolution.outcome)
        finalize.offer_ending(change, run)
        never_ran.flag_left_behind(change, run, never_ran.approvals_in(park))
    elif obstacle := obstacles.to_resuming_by(actor, park):
        raise obstacle.refusal(run)
    else:
        pauses.require_approvable(change, run)
        finalize.make_ready(change, run, actor=actor, content=content, resolved="retry")
    return run


@transition
def acknowledge(change: Change, model: type[Subject], *, actor: Actor, subject_id: Id) -> Subject:
    """Takes a late result, or an approval that never ran, off the list of what needs attention."""
    subject = locks.lock(change, model, actor, subject_id)
    access.require_resolver(actor, subject, "acknowledge this")
    if subject.awaits_acknowledgement:
        subject.has_unseen_late_result = False
        if isinstance(subject, Action):
            subject.has_unseen_never_ran = False
        change.record(subject, events.ACKNOWLEDGED, actor=actor)
    return subject


def _require_unresolved(subject: Subject) -> None:
    """Says who got there first, if anyone did."""
    if subject.is_unresolved:
        return
    message = f"The outcome of this {subject.noun} is not in doubt, so there is nothing to resolve."
    resolutions = Event.objects.filter(chain=subject.id, data__contains='"resolved":')
    if latest := resolutions.order_by("position").last():
        message = f"This {subject.noun} was already resolved by {latest.actor_name}."
    raise conflict(subject, message)
