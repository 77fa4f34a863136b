"""Paused agents and suspended policies, as the desk shows them."""

from functools import cached_property

from approvals.domain.allowances import ReviewReason
from approvals.models import Action, Agent, PolicyState
from approvals.reads import suspensions


class Stops:
    """What is stopped now. Each query is made once, for all the desks that share this."""

    @cached_property
    def paused(self) -> dict[str, Agent]:
        agents = Agent.objects.filter(paused_at__isnull=False).only("paused_at", "paused_by")
        return {agent.name: agent for agent in agents}

    @cached_property
    def suspended(self) -> list[PolicyState]:
        return list(suspensions.states().select_related("suspended_by").order_by("-suspended_at"))


def policy_suspended_by(action: Action) -> str | None:
    """The name of the policy that is now suspended because of this action."""
    if action.review_reason != ReviewReason.SPOT_CHECK:
        return None
    state = PolicyState.objects.filter(suspended_by=action).first()
    return (state.name or action.rule.name) if state else None
