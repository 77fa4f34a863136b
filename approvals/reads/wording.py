"""What a timeout does, in words. Each phrase completes "If nobody answers, …"."""

from approvals.domain.policies import OnTimeout
from approvals.models import Action
from approvals.security import deciders

TIMEOUT_OUTCOMES = {
    OnTimeout.ABANDON: "it expires",
    OnTimeout.REJECT: "it is rejected",
    OnTimeout.APPLY_RECOMMENDATION: "the agent's recommendation is applied",
}
# For admins, who know the outcome by the name that it has in a policy.
TIMEOUT_SETTINGS = TIMEOUT_OUTCOMES | {OnTimeout.ABANDON: "it is abandoned"}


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
