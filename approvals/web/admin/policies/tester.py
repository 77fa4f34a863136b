"""What the policies would do with a sample action. It chooses a rule as parking does, and parks nothing."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse

from approvals import clock
from approvals.domain import policies, policy_warnings, schedules
from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition
from approvals.domain.policies import Decide, OnTimeout, Rule
from approvals.domain.states import Verdict
from approvals.errors import Refusal
from approvals.formats import durations, exact_json, paths
from approvals.lifecycle import obstacles
from approvals.lifecycle.change import Change
from approvals.lifecycle.usage import Window
from approvals.models import Agent, PolicyState
from approvals.reads import queries
from approvals.reads.wording import TIMEOUT_SETTINGS, condition
from approvals.security.deciders import Roster
from approvals.web.admin import wording
from approvals.web.admin.fields import DurationField, JsonField
from approvals.web.admin.policies import flags
from approvals.web.admin.site import site


class SampleForm(forms.Form):
    agent = forms.CharField(widget=forms.TextInput({"list": "agents", "placeholder": "billing-bot"}))
    kind = forms.CharField(widget=forms.TextInput({"placeholder": "refund.issue"}))
    payload = JsonField(required=False, help_text='JSON, as the agent sends it: {"amount": 900}')
    recommendation = forms.ChoiceField(
        choices=[("", "None"), *((one.value, one.capitalize()) for one in Verdict)], required=False
    )
    expires_in = DurationField(required=False, help_text="The agent's own limit, if it sets one.")
    others = JsonField(
        label="Other fields",
        required=False,
        help_text='Any other fields of the action, as JSON: {"priority": "urgent", "session": "chat-1"}',
    )

    def clean(self) -> dict[str, Any]:
        typed = self.cleaned_data
        if self.errors:
            return typed
        if not isinstance(others := typed["others"] or {}, dict):
            raise ValidationError({"others": "This must be a JSON object."})
        fields = {name: typed[name] for name in ("kind", "payload", "expires_in") if typed[name] is not None}
        if typed["recommendation"]:
            fields["recommendation"] = {"verdict": typed["recommendation"]}
        try:
            ask = Ask.read({"title": "Sample", "preview": "Sample", **others, **fields})
        except Refusal as refusal:
            raise ValidationError(f"The API would refuse this action. {refusal.message}") from None
        return typed | {"ask": ask}


@site.page(
    "policy_tester",
    "Policy tester",
    section="Policies",
    summary="See which policy a sample action would get, and what would follow.",
)
def tester(request: HttpRequest) -> HttpResponse:
    form = SampleForm(request.POST or None)
    result = _try(form.cleaned_data["agent"], form.cleaned_data["ask"]) if form.is_valid() else None
    agents = Agent.objects.values_list("name", flat=True)[:200]
    template = "admin/approvals/policy/tester.html"
    return site.render(request, template, title="Policy tester", form=form, result=result, agents=agents)


def _try(agent: str, ask: Ask) -> dict[str, Any]:
    rules, roster = queries.published_rules(), Roster.read()
    winner = policies.choose(rules, agent=agent, ask=ask)
    place = next((index for index, rule in enumerate(rules) if rule.name == winner.name), len(rules))
    known = Agent.objects.filter(name=agent).first()
    return {
        "obstacle": known and obstacles.to_approving(known),
        "winner": winner,
        "sentence": wording.sentence(winner) if winner.name else None,
        "unjudged": [(_with_found(one, ask), one.explain(ask)) for one in _judged(winner, ask, None)],
        "flags": [*flags.suspect_conditions(winner), *flags.understaffed(winner, roster)],
        "passed_over": [
            (rule.name, _why_not(rule, agent, ask), flags.suspect_conditions(rule)) for rule in rules[:place]
        ],
        "schedule": list(_schedule(winner, agent, ask, roster)),
    }


def _why_not(rule: Rule, agent: str, ask: Ask) -> str:
    for name, value in vars(replace(rule, when=())).items():
        if not Rule(**{name: value}).judge(agent, ask):  # the default matches all, so this field is the cause
            return f"The {name.replace('_', ' ')} does not match {value}."
    if false := _judged(rule, ask, False):
        said = f"It is not so that {wording.listed(map(condition, false), 'or that')}."
    elif unknown := _judged(rule, ask, None):
        whether = wording.listed((_with_found(one, ask) for one in unknown), "or")
        said = f"It would approve, and cannot judge whether {whether}."
    else:
        return "It would approve, and a question needs a person's answer."
    return " ".join(filter(None, [said, *(one.explain(ask) for one in false or unknown)]))


def _judged(rule: Rule, ask: Ask, outcome: bool | None) -> list[Condition]:
    return [one for one in rule.when if one.judge(ask) is outcome]


def _with_found(unjudged: Condition, ask: Ask) -> str:
    """With what the sample has at its path, unless the condition has a better explanation."""
    if unjudged.explain(ask):
        return condition(unjudged)
    found = unjudged.look_up(ask)
    what = "missing" if found is paths.MISSING else policy_warnings.TYPE_WORDS[exact_json.type_name(found)]
    return f"{condition(unjudged)} (here it is {what})"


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


def _schedule(rule: Rule, agent: str, ask: Ask, roster: Roster) -> Iterator[tuple[str, str]]:
    """When, and what, if nobody ever answers."""
    asks = f"goes to {rule.team}, and needs {wording.counted(rule.approvals, 'approval')}."
    if why := _held_back(rule, agent, ask):
        yield "At once", f"{why} So it {asks}"
    elif rule.spot_check:
        yield "At once", f"It is approved by the policy, unless it is a spot check. A spot check {asks}"
    elif verdict := policies.verdict_at_once(rule):
        yield "At once", f"It is {'approved' if verdict == Verdict.APPROVE else 'rejected'} by the policy."
        return
    else:
        yield "At once", f"It {asks}{_standing(rule, ask)}"

    start = clock.now()
    worthless_at = ask.worthless_at(start)
    step_starts_at, waits = start, [rule.timeout, *(step.timeout for step in rule.escalate)]
    for step, wait in enumerate(waits):
        step_ends_at = step_starts_at + timedelta(seconds=wait)
        plan = schedules.plan(rule, step=step, step_ends_at=step_ends_at, worthless_at=worthless_at)
        step_starts_at = plan.escalates_at or plan.expires_at
        when = f"After {durations.in_words(int((step_starts_at - start).total_seconds()))}"
        if not plan.escalates_at:
            yield when, _ending(rule, ask, plan, roster, is_held_back=bool(why))
            return
        yield when, f"It also goes to {rule.escalate[step].team}."


def _ending(rule: Rule, ask: Ask, plan: schedules.Schedule, roster: Roster, *, is_held_back: bool) -> str:
    if not plan.policy_decides:
        return "It is abandoned: the agent's own limit runs out before the policy's."
    outcome = rule.timeout_outcome(ask)
    if outcome == OnTimeout.APPLY_RECOMMENDATION and ask.recommendation:
        verdict = ask.recommendation.verdict
        if verdict == Verdict.APPROVE and is_held_back:
            return "It is abandoned: no timeout approves what arrives while the policy is suspended."
        if verdict == Verdict.APPROVE and roster.shortfall(rule, rule.teams):
            return "It is abandoned: no timeout approves what too few people could have decided."
        return f"The agent's recommendation, to {verdict}, is applied, unless someone has edited the action."
    because = "" if outcome == rule.on_timeout else ": there is no recommendation that may be applied"
    return f"{TIMEOUT_SETTINGS[outcome].capitalize()}{because}."
