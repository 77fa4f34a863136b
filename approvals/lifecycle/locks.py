"""Locking an action or a run. A deadline binds from the instant it passes, so locking applies it first.

A run's row is always locked before its actions', and all of its latest park comes with it.
"""

from collections.abc import Iterable, Sequence
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals.db.fast_path import compiled
from approvals.domain.actors import Actor
from approvals.lifecycle import deadlines
from approvals.lifecycle.change import Change
from approvals.models import Action, Run, Subject
from approvals.reads import queries
from approvals.reads.queries import Id
from approvals.security import access
from approvals.security.access import S


def lock(change: Change, model: type[S], actor: Actor, subject_id: Id) -> S:
    """The subject, up to date, if `actor` may see it."""
    wanted = queries.parse_id(model, subject_id)
    held = hold_runs(change, _lock(Run, wanted) if model is Run else _lock_run_of(wanted))
    if model is Action and all(one.id != wanted for one in held):
        held += map(change.hold, _lock(Action, wanted))
    found = next((one for one in held if one.id == wanted and isinstance(one, model)), None)
    bring_up_to_date(change, held)
    return access.require_visible(actor, found, model)


def hold_runs(change: Change, locked: Iterable[Run]) -> list[Subject]:
    held: list[Subject] = []
    for run in locked:
        held += [change.hold(run), *map(change.hold, _lock_park(run.id, run.park))]
    return held


def bring_up_to_date(change: Change, held: Sequence[Subject]) -> None:
    change.now = timezone.now()  # the lock may have taken a while
    if deadlines.catch_up(change, held):
        change.keep()


def for_update(rows: QuerySet[S], *, skip_locked: bool = False) -> QuerySet[S]:
    # No key changes, so others can still insert rows that point at these.
    return rows.select_for_update(no_key=True, skip_locked=skip_locked)


@compiled
def _lock(model: type[S], subject_id: UUID) -> QuerySet[S]:
    return for_update(model._default_manager.filter(id=subject_id))


@compiled
def _lock_run_of(action_id: UUID) -> QuerySet[Run]:
    return for_update(Run.objects.filter(id__in=Action.objects.filter(id=action_id).values("run_id")))


@compiled
def _lock_park(run_id: UUID, number: int) -> QuerySet[Action]:
    return for_update(Action.objects.filter(run_id=run_id, park=number).order_by("id"))
