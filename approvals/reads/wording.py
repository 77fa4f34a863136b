"""Conditions and timeouts in words. Each phrase for a timeout completes "If nobody answers, …"."""

from django.utils.text import get_text_list

from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import OnTimeout
from approvals.formats import exact_json
from approvals.models import Action
from approvals.security import deciders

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
    Op.MATCHES: "matches the pattern",
    Op.UNDER: "is a path under",
    Op.RUNS_ONLY: "runs only",
}

TIMEOUT_OUTCOMES = {
    OnTimeout.ABANDON: "it expires",
    OnTimeout.REJECT: "it is rejected",
    OnTimeout.APPLY_RECOMMENDATION: "the agent's recommendation is applied",
}
# For admins, who know the outcome by the name that it has in a policy.
TIMEOUT_SETTINGS = TIMEOUT_OUTCOMES | {OnTimeout.ABANDON: "it is abandoned"}


def condition(one: Condition) -> str:
    """Text is quoted and a number is not, so that "500" and 500 read differently."""
    if one.op == Op.EXISTS:
        return f"{one.path} is {'absent' if one.value is False else 'present'}"
    if one.op == Op.MATCHES:  # not as JSON, which would double each backslash
        return f'{one.path} {OPERATORS[one.op]} "{one.value}"'
    values = one.value if one.op in (Op.IN, Op.RUNS_ONLY) else [one.value]
    return f"{one.path} {OPERATORS[one.op]} {get_text_list(list(map(exact_json.dumps, values)), 'or')}"


def timeout_in_brief(action: Action) -> str:
    """For a notification, which must not reveal what the agent wrote."""
    return TIMEOUT_OUTCOMES[deciders.timeout_outcome(action)]


def timeout_in_full(action: Action) -> str:
    """For a reviewer who has the action open."""
    outcome = deciders.timeout_outcome(action)
    phrase = TIMEOUT_OUTCOMES[outcome]
    if outcome == OnTimeout.APPLY_RECOMMENDATION:
        return (
            f"it is {'approved' if action.terms.recommends_approval else 'rejected'} as the agent recommends"
        )
    if outcome == OnTimeout.REJECT:
        return phrase
    if action.run_id:
        return f"{phrase} and its run is abandoned"
    return "the question expires" if action.is_question else f"{phrase} and will not run"


def timeout_for_admins(action: Action) -> str:
    """With the reason, if it is not what the action's policy says."""
    outcome = deciders.timeout_outcome(action)
    because = "" if outcome == action.on_timeout else ": no timeout approves what too few people can decide"
    return f"{TIMEOUT_SETTINGS[outcome]}{because}"
