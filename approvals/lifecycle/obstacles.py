"""What keeps a person from approving or resolving something. The desk asks before it offers a button."""

from collections.abc import Iterable
from typing import NamedTuple

from approvals.domain.actors import CHAT, Actor
from approvals.domain.states import ActionStatus
from approvals.errors import Forbidden, Refusal
from approvals.lifecycle.change import conflict
from approvals.models import Action, Agent, Run, Subject
from approvals.security import access, passkeys, requesters


class Obstacle(NamedTuple):
    message: str
    action: Action | None = None  # the one to see to first
    code: str | None = None
    is_personal: bool = False  # someone else could

    def refusal(self, subject: Subject) -> Refusal:
        if self.is_personal:
            return Forbidden(self.message, code=self.code)
        blocker = {"action_id": str(self.action.id)} if self.action else {}
        return conflict(subject, self.message, code=self.code, **blocker)


def to_approving(agent: Agent) -> Obstacle | None:
    """What keeps anything of this agent's from being approved or retried, by a person or a policy."""
    if agent.paused_at:
        message = f"The agent {agent} is paused, so nothing of its can be approved until an admin resumes it."
        return Obstacle(message, code="agent_paused")
    if not agent.is_active:
        message = f"The agent {agent} is inactive, so nothing of its can be approved."
        return Obstacle(message, code="agent_inactive")
    return None


def to_approving_as(actor: Actor, action: Action) -> Obstacle | None:
    """What its policy's `requester` has against this person."""
    if why := requesters.why_excluded(actor, action):
        return Obstacle(why, code="own_request", is_personal=True)
    if action.sole_reviewer_id and not access.is_routed_to(actor, action):
        return Obstacle(access.only_members(action, "approve or retry this"), is_personal=True)
    return None


def to_deciding_in_chat(action: Action) -> Obstacle | None:
    if not action.rule.chat or action.sole_reviewer_id:
        return Obstacle("This action is not decided in Slack. Open it in hitl.", is_personal=True)
    return None


def to_deciding_by(actor: Actor, action: Action) -> Obstacle | None:
    """What its policy has against the route that this person came by."""
    return to_deciding_in_chat(action) if actor.channel == CHAT else None


def to_approving_without_passkey(action: Action) -> Obstacle | None:
    if action.rule.confirm:
        message = "Approving this needs a passkey, so it must be done on its own page."
        return Obstacle(message, code="passkey_required", is_personal=True)
    return None


def to_approving_by(actor: Actor, action: Action) -> Obstacle | None:
    """Only an action's own page can ask for a passkey."""
    return None if actor.channel == "web" else to_approving_without_passkey(action)


def to_confirming(actor: Actor, action: Action) -> Obstacle | None:
    """Why this person could not give the passkey that its policy asks for."""
    if action.rule.confirm and (why_not := passkeys.why_unable(actor.user_id)):
        return Obstacle(f"Approving this needs a passkey. {why_not}", code="passkey_required")
    return None


def to_retrying(actor: Actor, action: Action, run: Run | None) -> Obstacle | None:
    if obstacle := to_approving_as(actor, action):
        return obstacle
    if action.rule.also:
        return Obstacle(
            "Its policy needs several teams, so one person cannot retry it. The agent must ask again."
        )
    if action.rule.approvals > 1:
        return Obstacle("Several people approved this, so one cannot retry it. The agent must ask again.")
    if run and not run.can_still_claim(action):
        return Obstacle("Its run has ended or moved on, so it cannot be retried. The agent must ask again.")
    return None


def to_ending(actor: Actor, park: Iterable[Action]) -> Obstacle | None:
    """What keeps the run that has this park from finishing, or from parking again."""
    if action := _first(park, ActionStatus.EXECUTING):
        message = f"{_named(actor, action)} is still executing. Its result must come first."
        return Obstacle(message, _nameable(actor, action), "action_executing")
    return None


def to_resuming(actor: Actor, park: list[Action]) -> Obstacle | None:
    if obstacle := to_ending(actor, park):
        return obstacle
    if action := _first(park, ActionStatus.OUTCOME_UNKNOWN):
        message = (
            f"{_named(actor, action)} may or may not have run. The run can resume once that is resolved."
        )
        return Obstacle(message, _nameable(actor, action))
    return None


def to_resuming_by(actor: Actor, park: list[Action]) -> Obstacle | None:
    """For a person. What is approved and unclaimed has not run, so several approvals are no obstacle."""
    if obstacle := to_resuming(actor, park):
        return obstacle
    for action in park:
        if action.status == ActionStatus.APPROVED and (obstacle := to_approving_as(actor, action)):
            return obstacle._replace(message="Resuming it could execute something that you may not approve.")
    return None


def _first(park: Iterable[Action], status: ActionStatus) -> Action | None:
    return next((action for action in park if action.status == status), None)


def _nameable(actor: Actor, action: Action) -> Action | None:
    return None if access.is_kept_from(actor, action) else action


def _named(actor: Actor, action: Action) -> str:
    """A run can be shared by teams that may not read each other's titles."""
    if access.may_see(actor, action):
        return f"“{action.title}”"
    if access.is_kept_from(actor, action):
        return "Part of this run"
    return f"An action that is with {' and '.join(action.teams)}"
