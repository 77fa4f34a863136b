"""Finds what has fallen due and applies it, for the worker."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import F, Q
from django.db.models.functions import Coalesce

from approvals import clock
from approvals.db.fast_path import hot_queries
from approvals.db.transactions import OUT_OF_REACH, write_transaction
from approvals.lifecycle import locks
from approvals.lifecycle.change import Change, transition
from approvals.models import Action, Run

logger = logging.getLogger(__name__)

_POSTPONEMENT = timedelta(minutes=1)


def sweep_due() -> datetime | None:
    """Applies one batch of what is due. Returns when to sweep next: now if there may be more."""
    now = clock.now()
    upcoming = [(due_at, run_id or own_id) for due_at, own_id, run_id in hot_queries.soonest_due(Action)]
    upcoming += hot_queries.soonest_due(Run)
    due = {subject_id for due_at, subject_id in upcoming if due_at <= now}
    due |= {run_id or own_id for own_id, run_id in hot_queries.held_for_an_ended_pause()}
    if not due:
        return min((due_at for due_at, _ in upcoming), default=None)
    # Others hold what cannot be applied. One of them may have stopped, so look past it.
    held: set[UUID] = set()
    while due:
        if _apply_or_postpone(list(due)):
            return now
        held |= due
        due = _due_apart_from(held, now)
    return now + timedelta(milliseconds=50)


def _due_apart_from(held: set[UUID], now: datetime) -> set[UUID]:
    found: set[UUID] = set()
    for model, locked_by in ((Action, Coalesce("run_id", "id")), (Run, F("id"))):
        due = model.objects.filter(due_at__lte=now).annotate(lock=locked_by).exclude(lock__in=held)
        found.update(due.order_by("due_at").values_list("lock", flat=True)[: hot_queries.DUE_BATCH])
    return found


def _apply_or_postpone(ids: Sequence[UUID]) -> bool:
    try:
        return _apply(ids)
    except OUT_OF_REACH:
        raise
    except Exception:
        if len(ids) > 1:
            return any([_apply_or_postpone([one]) for one in ids])  # noqa: C419 (each must be tried)
        logger.exception("The sweep failed on %s, and will try it again in a minute", ids[0])
        _postpone(ids[0])
        return True


@transition
def _apply(change: Change, ids: Sequence[UUID]) -> bool:
    return bool(locks.lock_many(change, ids, skip_locked=True))


def _postpone(subject_id: UUID) -> None:
    now = clock.now()
    with write_transaction():
        Run.objects.filter(id=subject_id, due_at__lte=now).update(due_at=now + _POSTPONEMENT)
        actions = Action.objects.filter(Q(id=subject_id) | Q(run_id=subject_id))
        actions.filter(Q(due_at__lte=now) | Q(is_held=True)).update(due_at=now + _POSTPONEMENT)
