"""Assigning a pending action to a person, or sending it to another team."""

from django.contrib.auth.models import Group, User

from approvals.domain import events
from approvals.domain.actors import Actor
from approvals.domain.states import ActionStatus
from approvals.errors import Invalid
from approvals.lifecycle import finalize, locks
from approvals.lifecycle.change import Change, conflict, require_status, transition, written
from approvals.models import Action, Audience, Notice
from approvals.reads.queries import Id
from approvals.security import access
from approvals.security.teams import deciding_teams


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
        change.record(action, events.ASSIGNED, actor=actor, assignee=assignee and assignee.username)
    return action


@transition
def reroute_action(
    change: Change, *, actor: Actor, action_id: Id, team: Group, reason: str | None = None
) -> Action:
    """Sends a pending action to another team, which starts without the earlier team's approvals."""
    action = locks.lock(change, Action, actor, action_id)
    access.require_admin(actor, "send an action to another team")
    require_status(action, [ActionStatus.PENDING], "sent to another team")
    if not deciding_teams([team.name]):
        raise Invalid(f"{team.name} can only read the history, so nothing can be sent to them.")
    if action.teams == [team.name]:
        raise conflict(action, f"Nothing changed. This action is already with {team.name}.", code="unchanged")
    before, voided = action.teams, action.approvers
    action.audience_id = Audience.ensure([team.name])
    action.votes, action.assignee = [], None
    content = written(comment=reason)
    change.record(
        action,
        events.REROUTED,
        actor=actor,
        content=content,
        before=before,
        teams=action.teams,
        voided=voided,
    )
    change.notify(action, Notice.Reason.NEW)
    if run := change.run_of(action):
        finalize.route_run(change, run)
    return action
