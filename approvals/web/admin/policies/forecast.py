"""What would become of a sample action under its rule: who is asked, and what happens when."""

from collections.abc import Iterator
from datetime import datetime

from django.utils import dateformat
from django.utils.timezone import localtime

from approvals import clock
from approvals.domain import audiences, policies, schedules, summaries
from approvals.domain.asks import Ask
from approvals.domain.policies import Decide, OnTimeout, Requester, Rule
from approvals.domain.states import Verdict
from approvals.formats import durations
from approvals.lifecycle.change import Change
from approvals.lifecycle.routing import Router, with_hours
from approvals.lifecycle.rulings import Ruling
from approvals.lifecycle.usage import Window
from approvals.models import Action, Agent, PolicyState
from approvals.reads.wording import TIMEOUT_SETTINGS, lacking, working_time
from approvals.security.deciders import Roster, last_routes
from approvals.security.requesters import Directory, excluded_from
from approvals.web.admin import wording
from approvals.web.admin.policies.staffing import lacks_passkeys, understaffed


class Forecast:
    """As if the action arrived now. It writes nothing."""

    def __init__(self, rule: Rule, agent: Agent, ask: Ask) -> None:
        self._now, self._roster = clock.now(), Roster.read()
        self._rule, self._agent, self._ask = with_hours(rule, self._now), agent, ask
        self._routing = Router(agent).route(ask, rule)
        self._held_back = _held_back(rule, agent.name, ask)
        self._verdict = None if self._held_back else policies.verdict_at_once(rule)
        self._may_ask_people = bool(rule.spot_check or not self._verdict)
        self._action = Action(
            id=None,
            agent_id=agent.name,
            audience_id=audiences.key_of(self._routing.first_asked(rule)),
            frozen_policy=self._rule.freeze(),
            requested_by=ask.requested_by,
            requester_ids=list(self._routing.requesters),
        )

    @property
    def refusal(self) -> str | None:
        """Why it could not be parked."""
        if not (mistake := Ruling(self._rule, self._routing, self._verdict).mistake):
            return None
        because = f"{self._held_back} So people must be asked. " if self._held_back else ""
        return f"{because}The API would refuse this action. requested_by: {mistake}."

    def warnings(self) -> list[str]:
        found = understaffed(self._rule, self._roster)
        if self.refusal or not self._may_ask_people:
            return found
        if not found and (too_few := lacking(self._action)):
            found.append(too_few)
        found += lacks_passkeys(self._rule, self._roster)
        named = self._ask.requested_by
        if self._rule.requester == Requester.EXCLUDED and named and not Directory([named]).fitting(named):
            found.append("The requester's name fits no user name or email address, so it excludes nobody.")
        return found

    def facts(self) -> Iterator[tuple[str, str]]:
        """Each value may be an agent's text."""
        rule, named, owner = self._rule, self._ask.requested_by, self._agent.owner_name
        if named or owner:
            yield "Requester", named or f"{owner}, the agent's owner"
        if named and owner:
            yield "Agent's owner", owner
        if rule.requester == Requester.EXCLUDED and self._may_ask_people and not self.refusal:
            yield "May not approve or edit", wording.listed(self._routing.requesters.values()) or "Nobody"
        if rule.confirm and self._may_ask_people:
            yield "Each approval needs", "A passkey"
        if rule.summary:
            yield "Summary", summaries.summary(self._ask.payload, rule.summary)

    def working_time(self) -> str:
        return working_time(self._action) if self._may_ask_people else ""

    def schedule(self) -> Iterator[tuple[str, str]]:
        """When, and what, if nobody ever answers."""
        yield "At once", self._arrival()
        if not self._may_ask_people:
            return
        rule, starts_at, worthless_at = self._rule, self._now, self._ask.worthless_at(self._now)
        for step in range(len(rule.escalate) + 1):
            ends_at = rule.step_end(step, starts_at)
            plan = schedules.plan(rule, step=step, step_ends_at=ends_at, worthless_at=worthless_at)
            if not plan.escalates_at:
                yield self._when(plan.expires_at), self._ending(plan)
                return
            starts_at = plan.escalates_at
            yield self._when(starts_at), f"It also goes to {wording.escalation(rule, step + 1)}."

    def _arrival(self) -> str:
        rule = self._rule
        asked = wording.first_asked(rule, wording.listed(self._routing.requesters.values()))
        goes = f"goes to {asked}, and needs {wording.needed(rule)}."
        if self._held_back:
            return f"{self._held_back} So it {goes}"
        if rule.spot_check:
            return f"It is approved by the policy, unless it is a spot check. A spot check {goes}"
        if self._verdict:
            return f"It is {'approved' if self._verdict == Verdict.APPROVE else 'rejected'} by the policy."
        return f"It {goes}{_standing(rule, self._ask)}"

    def _when(self, moment: datetime) -> str:
        if self._rule.hours:
            return dateformat.format(localtime(moment), "D j M Y, H:i:s T")
        return f"After {durations.in_words(int((moment - self._now).total_seconds()))}"

    def _ending(self, plan: schedules.Schedule) -> str:
        if not plan.policy_decides:
            return "It is abandoned: the agent's own limit runs out before the policy's."
        rule, ask = self._rule, self._ask
        outcome = rule.timeout_outcome(ask)
        if outcome == OnTimeout.APPLY_RECOMMENDATION and ask.recommendation:
            verdict = ask.recommendation.verdict
            if verdict == Verdict.APPROVE and self._held_back:
                return "It is abandoned: no timeout approves what arrives while the policy is suspended."
            if verdict == Verdict.APPROVE and self._is_stranded_at_last():
                return "It is abandoned: no timeout approves what too few people could have decided."
            return (
                f"The agent's recommendation, to {verdict}, is applied, unless someone has edited the action."
            )
        because = "" if outcome == rule.on_timeout else ": there is no recommendation that may be applied"
        return f"{TIMEOUT_SETTINGS[outcome].capitalize()}{because}."

    def _is_stranded_at_last(self) -> bool:
        action = self._action
        return bool(self._roster.quorum(self._rule, last_routes(action), excluded_from(action)).shortfall)


def _held_back(rule: Rule, agent: str, ask: Ask) -> str | None:
    """Why people would be asked just now, although the policy can approve without them."""
    if rule.decide == Decide.REJECT or not rule.state_id:
        return None
    if PolicyState.objects.get(id=rule.state_id).suspended_at:
        return "The policy is suspended."
    if not rule.limit:
        return None
    if not (cost := rule.limit.cost(ask)):
        return f"The limit cannot count it, since {rule.limit.of} is missing, negative or not a number."
    if not Window(Change(), rule.state_id, agent, rule.limit).has_room_for(cost):
        return "It would exceed the limit, with what this agent has used of it by now."
    return None


def _standing(rule: Rule, ask: Ask) -> str:
    if not rule.standing:
        return ""
    if rule.unjudged or rule.standing.likeness(ask, ask.session) is None:
        lacks_session = not (ask.session or rule.standing.across_sessions)
        return f" No standing approval can cover it{', since it names no session' * lacks_session}."
    return " If a standing approval covers it, it is approved instead."
