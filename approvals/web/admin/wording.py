"""A policy, and a replay of policies, in words."""

from collections.abc import Iterable
from decimal import Decimal

from django.utils.text import get_text_list

from approvals.config.replay import Replay
from approvals.domain.allowances import Limit, StandingTerms
from approvals.domain.conditions import Op
from approvals.domain.policies import Decide, OnTimeout, Rule
from approvals.formats import durations
from approvals.reads.wording import TIMEOUT_SETTINGS, condition

# How else than by its absence or its type a value can leave a condition unjudged.
_ALSO_UNJUDGED = {Op.UNDER: "a relative path", Op.RUNS_ONLY: "a line that cannot be judged"}


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    return str(get_text_list(list(words), conjunction))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def sentence(rule: Rule) -> str:
    return f"{_which(rule)} {_then(rule)}{_if_unjudged(rule)}{_standing(rule.standing)}"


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
        if rule.on_timeout == OnTimeout.APPLY_RECOMMENDATION:
            said.append("No timeout approves it.")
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
    can_approve = rule.on_timeout == OnTimeout.APPLY_RECOMMENDATION
    return f"{lead} that condition counts as met{', but no timeout approves the action' * can_approve}."


def _review(rule: Rule) -> str:
    needs = f" and needs {rule.approvals} approvals" if rule.approvals > 1 else ""
    waits = [rule.timeout, *(step.timeout for step in rule.escalate)]
    events = [*(f"it also goes to {step.team}" for step in rule.escalate), TIMEOUT_SETTINGS[rule.on_timeout]]
    first, *later = (f"{durations.in_words(wait)} {event}" for wait, event in zip(waits, events, strict=True))
    return f"goes to {rule.team}{needs}. {'; after a further '.join([f'After {first}', *later])}."


def _standing(terms: StandingTerms | None) -> str:
    if not terms:
        return ""
    where = "any session" if terms.across_sessions else "the same session"
    differences = f"only {listed(terms.vary)}" if terms.vary else "nothing"
    return (
        f" Whoever approves one may also approve the like of it, in {where}, for up to "
        f"{durations.in_words(terms.longest)}; {differences} may differ."
    )
