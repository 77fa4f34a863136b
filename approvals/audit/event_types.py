"""Every type of event, so that a misspelled one is refused. Finding those in use would read the table."""

from difflib import get_close_matches

from django.db.models import F, Q

from approvals.domain.states import RunStatus

_ANY_SUBJECT = ("commented", "late_result", "acknowledged", "restored", "erased")
_FAMILIES = {
    "action": (
        *("created", "edited", "approval_given", "approved", "rejected", "expired"),
        *("escalated", "rerouted", "extended", "assigned"),
        *("claimed", "executed", "execute_failed", "outcome_unknown", "never_ran", *_ANY_SUBJECT),
    ),
    "run": (*RunStatus, *_ANY_SUBJECT),
    "policy": ("created", "changed", "deleted", "reordered"),
    "user": (
        *("created", "changed", "invited", "signed_in", "signed_out", "sign_in_failed"),
        *("password_set", "password_changed", "password_reset_requested", "notifications_changed"),
    ),
    "team": ("created", "changed", "deleted"),
    "agent": ("created", "changed", "secret_shown", "secret_rotated"),
    "key": ("created", "changed", "revoked"),
    "channel": ("created", "changed", "deleted", "tested"),
    "delivery": ("resent",),
    "backup": ("restored",),
}
NAMES = [
    name for family, ends in _FAMILIES.items() for name in (family, *(f"{family}.{end}" for end in ends))
]

# Where one approval is enough, an edit has no event of its own.
APPROVED_WITH_OWN_EDITS = Q(
    type="action.approved", action__was_edited=True, action__revision=0, content=F("action__decision")
)


def matching(name: str) -> Q:
    """The events of a type, or of a family such as `action`. Raises `ValueError` for any other name."""
    name = name.lower()
    if name not in NAMES:
        hint = next((f"Did you mean {one}?" for one in get_close_matches(name, NAMES, n=1)), "")
        advice = hint or f"Give a type such as action.approved, or one of {', '.join(_FAMILIES)}."
        raise ValueError(f"No event has the type {name!r}. {advice}")
    if name in _FAMILIES:
        return Q(type__startswith=f"{name}.")
    return Q(type=name) | APPROVED_WITH_OWN_EDITS if name == "action.edited" else Q(type=name)
