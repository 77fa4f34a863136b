"""Finds what has fallen due and applies it, for the worker."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from approvals.db.fast_path import hot_queries
from approvals.db.transactions import OUT_OF_REACH, for_update, write_transaction
from approvals.lifecycle import locks
from approvals.lifecycle.change import Change, transition
from approvals.models import Action, Run

logger = logging.getLogger(__name__)

_POSTPONEMENT = timedelta(minutes=1)


def sweep_due() -> datetime | None:
    """Applies one batch of what is due. Returns when to sweep next: now if there may be more."""
    now = timezone.now()
    upcoming = [(due_at, run_id or own_id) for due_at, own_id, run_id in hot_queries.soonest_due(Action)]
    upcoming += hot_queries.soonest_due(Run)
    due = list({subject_id for due_at, subject_id in upcoming if due_at <= now})
    if not due:
        return min((due_at for due_at, _ in upcoming), default=None)
    # With nothing applied, others hold those rows and are seeing to them.
    return now if _apply_or_postpone(due) else now + timedelta(milliseconds=50)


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
    """`ids` are of runs, and of actions that stand alone."""
    held = locks.hold_runs(change, for_update(Run.objects.filter(id__in=ids), skip_locked=True))
    held += map(change.hold, for_update(Action.objects.filter(id__in=ids), skip_locked=True))
    locks.bring_up_to_date(change, held)
    return bool(held)


def _postpone(subject_id: UUID) -> None:
    now = timezone.now()
    with write_transaction():
        Run.objects.filter(id=subject_id, due_at__lte=now).update(due_at=now + _POSTPONEMENT)
        Action.objects.filter(Q(id=subject_id) | Q(run_id=subject_id), due_at__lte=now).update(
            due_at=now + _POSTPONEMENT
        )
