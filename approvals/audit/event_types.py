"""Selecting events by their type, or by a family of types."""

from django.db.models import F, Q

from approvals.domain import events
from approvals.formats import diff

_TYPES = [*events.SUBJECT_EVENTS, *map(str, events.ConfigEvent)]
_FAMILIES = list(dict.fromkeys(name.partition(".")[0] for name in _TYPES))
NAMES = [name for family in _FAMILIES for name in (family, *_TYPES) if name.partition(".")[0] == family]

# Where one approval is enough, an edit has no event of its own.
APPROVED_WITH_OWN_EDITS = Q(
    type__in=events.APPROVED.names, action__was_edited=True, action__revision=0, content=F("action__decision")
)


def matching(name: str) -> Q:
    """The events of a type, or of a family such as `action`. Raises `ValueError` for any other name."""
    name = name.lower()
    if name not in NAMES:
        nearest = diff.closest(name, NAMES)
        hint = nearest and f"Did you mean {nearest}?"
        advice = hint or f"Give a type such as action.approved, or one of {', '.join(_FAMILIES)}."
        raise ValueError(f"No event has the type {name!r}. {advice}")
    if name in _FAMILIES:
        return Q(type__startswith=f"{name}.")
    return Q(type=name) | APPROVED_WITH_OWN_EDITS if name in events.EDITED.names else Q(type=name)
