"""What is decided as actions arrive, by their policies and by standing approvals, within every bound."""

from collections.abc import Sequence
from typing import NamedTuple

from approvals import clock
from approvals.db import named_locks
from approvals.db.fast_path import hot_queries
from approvals.domain import policies
from approvals.domain.allowances import ReviewReason
from approvals.domain.asks import Ask
from approvals.domain.policies import Decide, Rule
from approvals.domain.states import Verdict
from approvals.lifecycle import obstacles, spot_checks
from approvals.lifecycle.change import Change
from approvals.lifecycle.standing import Cover
from approvals.lifecycle.usage import Window
from approvals.models import PolicyState, StandingApproval


class Arrival(NamedTuple):
    ask: Ask
    rule: Rule
    session: str | None


class Ruling(NamedTuple):
    verdict: Verdict | None = None  # without one, people are asked
    review_reason: ReviewReason | None = None
    standing: StandingApproval | None = None


def rule_on(change: Change, agent: str, arrivals: Sequence[Arrival]) -> list[Ruling]:
    """Counts what it approves against the bounds. It may wait for locks, and then moves `change.now` on."""
    likenesses = list(map(_likeness, arrivals))
    judge = _Judge(change, agent, [one.rule for one in arrivals], likenesses)
    return [judge.rule_on(one, likeness) for one, likeness in zip(arrivals, likenesses, strict=True)]


def _likeness(arrival: Arrival) -> str | None:
    ask, rule, session = arrival
    return rule.standing.likeness(ask, session) if rule.standing and not rule.unjudged else None


class _Judge:
    def __init__(self, change: Change, agent: str, rules: list[Rule], likenesses: list[str | None]) -> None:
        self._change, self._agent = change, agent
        self._may_approve = not obstacles.to_approving(change.agent(agent))
        if any(rule.limit for rule in rules):
            named_locks.turn_of_agent(agent)
        self._states: dict[int | None, PolicyState] = {}
        for state_id in sorted({rule.state_id for rule in rules if rule.state_id}):
            named_locks.policy_state(state_id, shared=True)
            [self._states[state_id]] = hot_queries.policy_state(state_id)
        self._cover = Cover(change, agent, filter(None, likenesses))
        self._windows: dict[int, Window] = {}
        change.now = clock.now()

    def rule_on(self, arrival: Arrival, likeness: str | None) -> Ruling:
        ask, rule, _ = arrival
        verdict, state = policies.verdict_at_once(rule), self._states.get(rule.state_id)
        if rule.decide == Decide.REJECT:
            return Ruling(verdict)
        if state and state.suspended_at:
            return Ruling(review_reason=ReviewReason.SUSPENDED)
        if not self._may_approve:
            return Ruling()
        if likeness and (standing := self._cover.use(rule, ask, likeness)):
            return Ruling(Verdict.APPROVE, standing=standing)
        return self._within_bounds(ask, rule, state) if verdict and state else Ruling(verdict)

    def _within_bounds(self, ask: Ask, rule: Rule, state: PolicyState) -> Ruling:
        window, cost = None, None
        if rule.limit:
            if state.id not in self._windows:
                self._windows[state.id] = Window(self._change, state.id, self._agent, rule.limit)
            window, cost = self._windows[state.id], rule.limit.cost(ask)
            if not (cost and window.has_room_for(cost)):
                return Ruling(review_reason=ReviewReason.LIMIT)
        if spot_checks.is_due(rule, state, self._agent):
            return Ruling(review_reason=ReviewReason.SPOT_CHECK)
        if window and cost:
            window.add(cost)
        return Ruling(Verdict.APPROVE)
