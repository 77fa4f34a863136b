"""What can be done to a parked action or run short of deciding it."""

from datetime import timedelta

from django.contrib.auth.models import Group, User

from approvals.domain.actors import Actor
from approvals.domain.inputs import Cancellation, NewComment
from approvals.domain.states import ActionStatus, ClosedReason, RunStatus
from approvals.errors import Invalid
from approvals.lifecycle import deadlines, finalize, locks
from approvals.lifecycle.change import Change, conflict, require_status, transition, written
from approvals.models import Action, Audience, Event, Notice, Run, Subject
from approvals.reads.queries import Id
from approvals.security import access


@transition
def add_comment(
    change: Change, model: type[Subject], *, actor: Actor, subject_id: Id, said: NewComment
) -> Event:
    subject = locks.lock(change, model, actor, subject_id)
    if subject.erased_at:
        raise conflict(subject, f"This {subject.noun} was erased, so it takes no more comments.")
    return change.record(subject, "commented", actor=actor, content=written(body=said.body))


@transition
def cancel_action(change: Change, *, actor: Actor, action_id: Id, cancellation: Cancellation) -> Action:
    action = locks.lock(change, Action, actor, action_id)
    require_status(action, finalize.WITHDRAWABLE, "cancelled")
    finalize.expire(change, action, ClosedReason.CANCELLED, actor=actor, reason=cancellation.reason)
    return action


@transition
def cancel_run(change: Change, *, actor: Actor, run_id: Id, cancellation: Cancellation) -> Run:
    run = locks.lock(change, Run, actor, run_id)
    require_status(run, [RunStatus.PARKED, RunStatus.READY, RunStatus.STALLED], "cancelled")
    finalize.close_run(change, run, RunStatus.CANCELLED, actor=actor, reason=cancellation.reason)
    return run


@transition
def assign_action(change: Change, *, actor: Actor, action_id: Id, assignee: User | None) -> Action:
    """Says who is seeing to it. Anyone in a routed team can still decide."""
    action = locks.lock(change, Action, actor, action_id)
    access.require_reviewer(actor, action, "assign this")
    require_status(action, [ActionStatus.PENDING], "assigned")
    if assignee and not (assignee.is_active and access.is_routed_to(access.person(assignee), action)):
        raise Invalid.at("assignee", f"must be a member of {' or '.join(action.teams)}")
    if action.assignee_id != (assignee and assignee.pk):
        action.assignee = assignee
        change.record(action, "assigned", actor=actor, assignee=assignee and assignee.username)
    return action


@transition
def reroute_action(
    change: Change, *, actor: Actor, action_id: Id, team: Group, reason: str | None = None
) -> Action:
    """Sends a pending action to another team, which starts without the earlier team's approvals."""
    action = locks.lock(change, Action, actor, action_id)
    access.require_admin(actor, "send an action to another team")
    require_status(action, [ActionStatus.PENDING], "sent to another team")
    if not access.deciding_teams([team.name]):
        raise Invalid(f"{team.name} can only read the history, so nothing can be sent to them.")
    if action.teams == [team.name]:
        raise conflict(action, f"Nothing changed. This action is already with {team.name}.", code="unchanged")
    before, voided = action.teams, action.approvers
    action.audience_id = Audience.ensure([team.name])
    action.votes, action.assignee = [], None
    content = written(comment=reason)
    change.record(
        action, "rerouted", actor=actor, content=content, before=before, teams=action.teams, voided=voided
    )
    change.notify(action, Notice.Reason.NEW)
    if run := change.run_of(action):
        finalize.route_run(change, run)
    return action


@transition
def extend_deadline(
    change: Change, *, actor: Actor, action_id: Id, seconds: int, reason: str | None = None
) -> Action:
    """Gives the current step more time, within the agent's `expires_in`."""
    action = locks.lock(change, Action, actor, action_id)
    access.require_admin(actor, "extend a deadline")
    require_status(action, [ActionStatus.PENDING], "given more time")
    step_ends_at = action.step_ends_at + timedelta(seconds=seconds)
    if seconds < 1:
        raise Invalid.at("seconds", "must be at least 1")
    if action.worthless_at and step_ends_at > action.worthless_at:
        limit = f"{action.worthless_at:%Y-%m-%d %H:%M:%S} UTC"
        raise conflict(action, f"Nothing changed. The agent needs its answer by {limit}.")
    before = int(action.expires_at.timestamp())
    deadlines.schedule(change, action, step_ends_at=step_ends_at)
    after = int(action.expires_at.timestamp())
    change.record(
        action, "extended", actor=actor, content=written(comment=reason), before=before, expires_at=after
    )
    return action
