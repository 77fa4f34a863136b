"""The policies that are suspended, and what suspended each."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from approvals.domain.events import ConfigEvent
from approvals.models import CONFIGURATION_CHAIN, Event, Policy, PolicyState


class Suspension(NamedTuple):
    policy: Policy
    cause: str  # such as "sam rejected a spot check"


def states() -> QuerySet[PolicyState]:
    """A removed policy keeps its suspension, but that holds nothing back until the policy returns."""
    return PolicyState.objects.filter(suspended_at__isnull=False, name__in=Policy.objects.values("name"))


def caused_by(action_ids: Collection[UUID]) -> dict[UUID, Suspension]:
    """Those that are still in force, by the id of the action."""
    over = dict(states().filter(suspended_by__in=action_ids).values_list("name", "suspended_by"))
    policies = Policy.objects.filter(name__in=over)
    return {over[one.name]: Suspension(one, _cause(over[one.name])) for one in policies}


def _cause(action_id: UUID) -> str:
    """From the record, since others may have decided the action after the one who edited it."""
    events = Event.objects.filter(chain=CONFIGURATION_CHAIN, type=ConfigEvent.POLICY_SUSPENDED)
    event = events.filter(content__body__contains=str(action_id)).select_related("content").latest("position")
    assert event.content
    return f"{event.actor_name} {event.content.fields['after']['spot_check']} a spot check"
