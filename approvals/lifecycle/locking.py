"""Locking an action or a run. A deadline binds from the instant it passes, so locking applies it first."""

from collections.abc import Sequence

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import access, queries
from approvals.access import S
from approvals.lifecycle import deadlines
from approvals.lifecycle.change import Change
from approvals.models import Action, Run, Subject
from approvals.queries import Id
from approvals.rules.actors import Actor


def lock(change: Change, model: type[S], actor: Actor, subject_id: Id) -> S:
    """The subject, up to date, if `actor` may see it. A run's action comes with its run and its siblings."""
    wanted = queries.parse_id(model, subject_id)
    if model is Run:
        held = hold_runs(change, Run.objects.filter(id=wanted).select_for_update())
    else:
        run = Run.objects.filter(id__in=Action.objects.filter(id=wanted).values("run_id")).select_for_update()
        held = hold_runs(change, run, also=Q(id=wanted))
    found = next((one for one in held if one.id == wanted and isinstance(one, model)), None)
    bring_up_to_date(change, held)
    return access.require_visible(actor, found, model)


def hold_runs(change: Change, locked: QuerySet[Run], *, also: Q | None = None) -> list[Subject]:
    """Holds these runs, then the actions of their latest parks. Runs always lock first."""
    runs = [change.hold(run) for run in locked]
    wanted = [Q(run_id=run.id, park=run.park) for run in runs] + ([also] if also else [])
    if not wanted:
        return []
    actions = Action.objects.filter(Q(*wanted, _connector=Q.OR)).order_by("id").select_for_update()
    return [*runs, *map(change.hold, actions)]


def bring_up_to_date(change: Change, held: Sequence[Subject]) -> None:
    change.now = timezone.now()  # the lock may have taken a while
    if deadlines.catch_up(change, held):
        change.keep()
