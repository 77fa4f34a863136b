"""Which actions are spot checks, and what their outcomes do to the policy."""

import secrets

from django.db.models import Q

from approvals.config import policy_states
from approvals.domain.actors import Actor
from approvals.domain.allowances import ReviewReason
from approvals.domain.policies import Rule
from approvals.lifecycle.change import Change
from approvals.models import Action, Notice, PolicyState, SpotCheck

_unpredictable = secrets.SystemRandom()


def is_due(rule: Rule, state: PolicyState, agent: str) -> bool:
    if not rule.spot_check:
        return False
    return _unpredictable.random() < rule.spot_check or not _is_trusted(rule, state, agent)


def passed(action: Action) -> None:
    """People approved it untouched."""
    _note(action, passed=True)


def dropped(action: Action) -> None:
    """It was withdrawn, revised or timed out. Otherwise an agent could take back whatever is checked."""
    _note(action, passed=False)


def failed(change: Change, action: Action, *, how: str, actor: Actor) -> None:
    """A person rejected or edited it."""
    if (state_id := _state_id(action)) and policy_states.suspend(state_id, over=action, how=how, actor=actor):
        change.notify(action, Notice.Reason.SUSPENDED)


def _is_trusted(rule: Rule, state: PolicyState, agent: str) -> bool:
    checks = SpotCheck.objects.filter(state=state, agent=agent, id__gt=state.trusted_after)
    latest = checks.filter(Q(version=rule.version) | Q(passed=False)).order_by("-id")
    return sum(latest.values_list("passed", flat=True)[: rule.spot_check_first]) == rule.spot_check_first


def _note(action: Action, *, passed: bool) -> None:
    # Written at once, since a revision's own ruling reads it in this transaction.
    if state_id := _state_id(action):
        SpotCheck.objects.create(
            state_id=state_id, agent_id=action.agent_id, version=action.rule.version, passed=passed
        )


def _state_id(action: Action) -> int | None:
    """None unless the action is a spot check."""
    return action.rule.state_id if action.review_reason == ReviewReason.SPOT_CHECK else None
