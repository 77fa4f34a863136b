"""A policy, and a replay of policies, in words."""

from collections.abc import Iterable
from decimal import Decimal

from django.utils.text import get_text_list

from approvals.config.replay import Replay
from approvals.domain.allowances import Limit, StandingTerms
from approvals.domain.conditions import Op
from approvals.domain.policies import Clock, Decide, OnTimeout, Requester, Rule
from approvals.formats import durations
from approvals.formats.text import counted
from approvals.reads.wording import TIMEOUT_SETTINGS, condition, hours

# How else than by its absence or its type a value can leave a condition unjudged.
_ALSO_UNJUDGED = {Op.UNDER: "a relative path", Op.RUNS_ONLY: "a line that cannot be judged"}


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    return str(get_text_list(list(words), conjunction))


def sentence(rule: Rule) -> str:
    later = [_if_unjudged(rule), _if_asked_anyway(rule), _standing(rule.standing), _summary(rule)]
    return f"{_which(rule)} {_then(rule)}{''.join(later)}"


def asks_people(rule: Rule) -> bool:
    """In the ordinary course. A suspension or a pause can make a policy that approves ask them too."""
    if rule.decide == Decide.REJECT:  # it sends its team whatever its conditions cannot judge
        return any(one.op != Op.EXISTS for one in rule.when)
    return rule.decide == Decide.REVIEW or bool(rule.limit or rule.spot_check)


def first_asked(rule: Rule, requester: str = "its requester") -> str:
    """Completes "It goes to …"."""
    if rule.requester != Requester.ONLY:
        return listed([rule.team, *rule.further_teams])
    return listed([f"{requester} alone in {rule.team}", *(f"to {one.team}" for one in rule.also)])


def needed(rule: Rule) -> str:
    """Completes "It needs …"."""
    own = counted(rule.approvals, "approval")
    if not rule.also:
        return own
    giver = "the requester" if rule.requester == Requester.ONLY else rule.team
    parts = [f"{own} from {giver}", *(f"{one.approvals} from {one.team}" for one in rule.also)]
    return f"{listed(parts)}, all from different people"


def escalation(rule: Rule, step: int) -> str:
    """Completes "It also goes to …". `step` counts from 1."""
    team = rule.step(step).team
    rest = [f"the rest of {rule.team}"] * (rule.requester == Requester.ONLY and step == 1)
    if team == rule.team:
        return listed(rest or [team])
    return listed([*rest, team], "and to") + f", who can stand in for {rule.team}" * bool(rule.also)


def replay_finding(replay: Replay) -> str:
    if not replay.actions:
        return "There are no past actions to replay."
    count = len(replay.would_approve_against_people)
    which = counted(count, "action") if count else "nothing"
    return f"These policies would approve {which} that a person rejected or edited."


def replay_totals(replay: Replay) -> str:
    erased = f" {replay.erased:,} could not be judged, having been erased." if replay.erased else ""
    return (
        f"Of {counted(replay.actions, 'action')}, they would approve {replay.would_approve:,}, "
        f"reject {replay.would_reject:,} and send {replay.would_review:,} to people.{erased}"
    )


def _which(rule: Rule) -> str:
    kind = "" if rule.kind == "*" else f" of kind {rule.kind}"
    agent = "" if rule.agent == "*" else f" from {rule.agent}"
    when = f" where {listed(map(condition, rule.when))}" if rule.when else ""
    return f"{'An' if kind or agent or when else 'Any'} action{kind}{agent}{when}"


def _then(rule: Rule) -> str:
    if rule.decide == Decide.APPROVE:
        return _approval(rule)
    if rule.decide == Decide.REJECT:
        return "is rejected at once."
    return _review(rule)


def _approval(rule: Rule) -> str:
    said = [f"is approved at once, up to {_limit(rule.limit)}." if rule.limit else "is approved at once."]
    if rule.spot_check:
        said += [f"Spot checks are {_spot_checks(rule)}.", "Rejecting or editing one suspends the policy."]
    if asked := [*["an action over the limit"] * bool(rule.limit), *["a spot check"] * bool(rule.spot_check)]:
        said.append(f"{listed(asked, 'or').capitalize()} {_review(rule)}")
    return " ".join(said)


def _limit(one: Limit) -> str:
    bounds = [counted(one.count, "action")] if one.count else []
    bounds += [f"a total {one.of} of {one.total}"] if one.of else []
    return f"{listed(bounds)} for each agent within {durations.in_words(one.per)}"


def _spot_checks(rule: Rule) -> str:
    """Completes "Spot checks are …"."""
    percent = (Decimal(rule.spot_check or 0) * 100).normalize()
    return (
        f"{percent:{'f' if percent.adjusted() > -10 else 'g'}}% of these actions, and all of an agent's "
        f"until people have approved {rule.spot_check_first:,} untouched"
    )


def _if_unjudged(rule: Rule) -> str:
    if not (compared := dict.fromkeys(one.path for one in rule.when if one.op != Op.EXISTS)):
        return ""
    ops = {one.op for one in rule.when}
    causes = ["missing", "of another type", *(cause for op, cause in _ALSO_UNJUDGED.items() if op in ops)]
    lead = f" If {listed(compared, 'or')} is {listed(causes, 'or')},"
    if rule.decide == Decide.APPROVE:
        return f"{lead} this policy is passed over."
    if rule.decide == Decide.REJECT:
        return f"{lead} that condition counts as met, but instead the action {_review(rule)}"
    can_approve = rule.on_timeout == OnTimeout.APPLY_RECOMMENDATION and not rule.no_timeout_approves
    return f"{lead} that condition counts as met{', but no timeout approves the action' * can_approve}."


def _if_asked_anyway(rule: Rule) -> str:
    about_people = ("also", "requester", "clock", "chat", "confirm")
    is_plain = all(getattr(rule, name) == getattr(Rule, name) for name in about_people)
    return "" if is_plain or asks_people(rule) else f" If one is ever left to people, it {_review(rule)}"


def _review(rule: Rule) -> str:
    needs = f"{',' * bool(rule.also)} and needs {needed(rule)}" if rule.approvals_in_all > 1 else ""
    said = [f"goes to {first_asked(rule)}{needs}."]
    if rule.requester == Requester.EXCLUDED:
        said.append("Neither its requester nor the agent's owner may approve or edit it.")
    if rule.confirm:
        said.append("Each approval needs a passkey.")
    if rule.chat:
        said.append(f"{_in_chat(rule)}.")
    said.append(_deadlines(rule))
    if rule.on_timeout == OnTimeout.APPLY_RECOMMENDATION and rule.no_timeout_approves:
        said.append("No timeout approves it.")
    return " ".join(said)


def _in_chat(rule: Rule) -> str:
    if rule.requester == Requester.ONLY and not rule.escalate:
        return "Being one person's alone, it stays out of Slack"
    lead = "Once it has escalated, it" if rule.requester == Requester.ONLY else "It"
    return f"{lead} is shown in Slack, and can be {'rejected' if rule.confirm else 'decided'} there"


def _deadlines(rule: Rule) -> str:
    escalations = (f"it also goes to {escalation(rule, step + 1)}" for step in range(len(rule.escalate)))
    events = [*escalations, TIMEOUT_SETTINGS[rule.on_timeout]]
    first, *later = (f"{_wait(rule, step)} {event}" for step, event in enumerate(events))
    return f"{'; after a further '.join([f'After {first}', *later])}."


def _wait(rule: Rule, number: int) -> str:
    step = rule.step(number)
    if rule.clock == Clock.WALL:
        return durations.in_words(step.timeout)
    # Never in days, which would be read as working days.
    whole, rest = divmod(step.timeout, 3600)
    length = " ".join([counted(whole, "hour")] * bool(whole) + [durations.in_words(rest)] * bool(rest))
    frozen = rule.step_hours(number)
    return f"{length} of working time in {step.team}{f' ({hours(frozen)})' if frozen else ''}"


def _summary(rule: Rule) -> str:
    return f" The queue and notifications show “{rule.summary}”." if rule.summary else ""


def _standing(terms: StandingTerms | None) -> str:
    if not terms:
        return ""
    where = "any session" if terms.across_sessions else "the same session"
    differences = f"only {listed(terms.vary)}" if terms.vary else "nothing"
    return (
        f" Whoever approves one may also approve the like of it, in {where}, for up to "
        f"{durations.in_words(terms.longest)}; {differences} may differ."
    )
