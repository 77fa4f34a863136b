"""A policy in words."""

from collections.abc import Iterable

from django.utils.text import get_text_list

from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import Decide, OnTimeout, Rule
from approvals.formats import durations, exact_json
from approvals.reads.wording import TIMEOUT_SETTINGS

OPERATORS = {
    Op.EQ: "is",
    Op.NE: "is not",
    Op.LT: "is less than",
    Op.LTE: "is at most",
    Op.GT: "is more than",
    Op.GTE: "is at least",
    Op.IN: "is one of",
    Op.CONTAINS: "contains",
    Op.EXISTS: "is present",
}


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    return str(get_text_list(list(words), conjunction))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def condition(one: Condition) -> str:
    """Text is quoted and a number is not, so that "500" and 500 read differently."""
    if one.op == Op.EXISTS:
        return f"{one.path} is {'absent' if one.value is False else 'present'}"
    values = one.value if one.op == Op.IN else [one.value]
    return f"{one.path} {OPERATORS[one.op]} {listed(map(exact_json.dumps, values), 'or')}"


def sentence(rule: Rule) -> str:
    return f"{_which(rule)} {_then(rule)}{_if_unjudged(rule)}"


def _which(rule: Rule) -> str:
    kind = "" if rule.kind == "*" else f" of kind {rule.kind}"
    agent = "" if rule.agent == "*" else f" from {rule.agent}"
    when = f" where {listed(map(condition, rule.when))}" if rule.when else ""
    return f"{'An' if kind or agent or when else 'Any'} action{kind}{agent}{when}"


def _then(rule: Rule) -> str:
    if rule.decide == Decide.APPROVE:
        return "is approved at once."
    if rule.decide == Decide.REJECT:
        return "is rejected at once."
    return _review(rule)


def _if_unjudged(rule: Rule) -> str:
    if not (compared := dict.fromkeys(one.path for one in rule.when if one.op != Op.EXISTS)):
        return ""
    lead = f" If {listed(compared, 'or')} is missing or of another type,"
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
