"""Locking an action or a run. A deadline binds from the instant it passes, so locking applies it first.

A run's row is always locked before its actions', and all of its latest park comes with it.
"""

from collections.abc import Iterable, Sequence
from uuid import UUID

from approvals import clock
from approvals.db.fast_path import hot_queries
from approvals.db.transactions import for_update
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
    held = hold_runs(
        change, hot_queries.lock(Run, wanted) if model is Run else hot_queries.lock_run_of(wanted)
    )
    if model is Action and all(one.id != wanted for one in held):
        held += map(change.hold, hot_queries.lock(Action, wanted))
    found = next((one for one in held if one.id == wanted and isinstance(one, model)), None)
    bring_up_to_date(change, held)
    return access.require_visible(actor, found, model)


def lock_many(change: Change, ids: Sequence[UUID], *, skip_locked: bool) -> list[Subject]:
    """Runs with their parks, and actions that stand alone, up to date. It checks no rights."""
    held = hold_runs(change, for_update(Run.objects.filter(id__in=ids), skip_locked=skip_locked))
    held += map(change.hold, for_update(Action.objects.filter(id__in=ids), skip_locked=skip_locked))
    clock.read()  # the ORM's locks bring no reading with them
    bring_up_to_date(change, held)
    return held


def hold_runs(change: Change, locked: Iterable[Run]) -> list[Subject]:
    held: list[Subject] = []
    for run in locked:
        held += [change.hold(run), *map(change.hold, hot_queries.lock_park(run.id, run.park))]
    return held


def bring_up_to_date(change: Change, held: Sequence[Subject]) -> None:
    change.now = clock.now()  # the lock may have taken a while
    if deadlines.catch_up(change, held):
        change.keep()
