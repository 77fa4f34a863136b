"""Ending standing approvals. `lifecycle.standing` grants and uses them."""

from typing import Any

from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.db.models.signals import m2m_changed, post_delete, post_save

from approvals import clock
from approvals.audit.append import lock_configuration, record_configuration
from approvals.db.transactions import for_update, write_transaction
from approvals.domain.actors import SYSTEM, Actor
from approvals.domain.events import ConfigEvent
from approvals.errors import NotFound
from approvals.models import StandingApproval
from approvals.reads import queries, standing
from approvals.reads.queries import Id

Ending = StandingApproval.Ending


def revoke(standing_id: Id, *, actor: Actor) -> StandingApproval:
    """One that has ended already stays as it is."""
    mine = standing.visible(actor, StandingApproval.objects.all())
    wanted = mine.filter(id=queries.parse_id(StandingApproval, standing_id))
    if not wanted.exists():
        raise NotFound(f"There is no such {StandingApproval.noun}.")
    end(wanted, Ending.REVOKED, actor=actor)
    return wanted.select_related("action").get()


def end(approvals: QuerySet[StandingApproval], why: Ending, *, actor: Actor) -> None:
    with write_transaction():
        lock_configuration()
        for one in for_update((approvals & standing.unended()).order_by("id")):
            one.ended_at, one.ending = clock.read(), why
            one.save(update_fields=["ended_at", "ending"])
            after = {"ending": why.value, "action": str(one.action_id), "used": one.used}
            record_configuration(ConfigEvent.STANDING_ENDED, actor=actor, name=str(one.id), after=after)


def connect() -> None:
    """Signals, because the admin, single sign-on and commands all save people and teams on their own."""
    post_save.connect(_person_saved, sender=User)
    post_delete.connect(_end_if_giver_left, sender=User)
    post_delete.connect(_end_if_giver_left, sender=Group)
    m2m_changed.connect(_membership_changed, sender=User.groups.through)


def _person_saved(instance: User, **kwargs: Any) -> None:
    if not instance.is_active:
        _end_if_giver_left()


def _membership_changed(action: str, **kwargs: Any) -> None:
    if action in {"post_remove", "post_clear"}:
        _end_if_giver_left()


def _end_if_giver_left(**kwargs: Any) -> None:
    """For good: it does not come back if its giver does."""
    end(StandingApproval.objects.filter(~standing.giver_can_decide()), Ending.GIVER_LEFT, actor=SYSTEM)
