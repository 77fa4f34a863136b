"""Erasing what was written about closed actions and runs. Their events stay, and one more says so."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals import clock
from approvals.audit.replay import ERASED_TITLE
from approvals.config import standing
from approvals.db.transactions import empty_write_ahead_log, for_update
from approvals.domain import events
from approvals.domain.actors import SYSTEM, Actor
from approvals.domain.states import ActionStatus, ClosedReason
from approvals.lifecycle import files, finalize, locks
from approvals.lifecycle.change import Change, conflict, status_phrase, transition
from approvals.models import Action, Checkpoint, Content, Delivery, Event, Run, StandingApproval, Subject
from approvals.reads.queries import Id
from approvals.security import access
from approvals.security.access import S

_BATCH = 20
_LONGEST_RETENTION_DAYS = 365_000  # any longer reaches back past the year 1
# An approval that never ran is not among them: its outcome is known, and retention must not wait for anyone.
_UNFINISHED = Q(has_unseen_late_result=True) | Q(
    status__in=[ActionStatus.EXECUTING, ActionStatus.OUTCOME_UNKNOWN]
)


@transition
def erase_content(change: Change, model: type[S], *, actor: Actor, subject_id: Id) -> S:
    """Erases a closed action, or a closed run with all its actions. Doing it again changes nothing."""
    subject = locks.lock(change, model, actor, subject_id)
    access.require_admin(actor, "erase")
    if subject.erased_at:
        return subject
    if why_not := why_not_erasable(subject, by_id=actor.channel == "cli"):
        raise conflict(subject, why_not, code="not_erasable")
    _erase(change, [subject], actor, cause="request")
    return subject


def apply_retention() -> bool:
    """Erases a batch of what closed longer ago than `HITL_RETENTION_DAYS`. True if more are waiting."""
    if not 0 < settings.HITL_RETENTION_DAYS < _LONGEST_RETENTION_DAYS:
        return False
    cutoff = clock.now() - timedelta(days=settings.HITL_RETENTION_DAYS)
    held_back = Action.objects.filter(_UNFINISHED | Q(closed_at__gte=cutoff), run=OuterRef("id"))
    runs = _closed_before(Run.objects.filter(~Exists(held_back)), cutoff)
    actions = _closed_before(Action.objects.filter(run=None), cutoff)
    return _BATCH in [_erase_batch(due) for due in (runs, actions) if due.exists()]


def why_not_erasable(subject: Subject, *, by_id: bool = False) -> str | None:
    """Why it cannot be erased now. A command is given ids, so it answers with them."""

    def named(one: Subject) -> str:
        return str(one.id) if by_id else f"“{one.title}”"

    it = f"{subject.noun.title()} {subject.id}" if by_id else f"This {subject.noun}"
    if isinstance(subject, Action) and subject.run:
        return f"{it} is erased only with its run, {named(subject.run)}."
    if not subject.closed_at:
        return f"{it} {status_phrase(subject)}, and only what is closed can be erased."
    if subject.has_unseen_late_result:
        return f"{it} has a late result that nobody has acknowledged."
    if isinstance(subject, Run) and (action := subject.actions.filter(_UNFINISHED).first()):
        return f"{it} has an action that is executing or needs attention, {named(action)}."
    return None


def _closed_before(subjects: QuerySet[S], cutoff: datetime) -> QuerySet[S]:
    closed = subjects.filter(closed_at__lt=cutoff, erased_at=None, has_unseen_late_result=False)
    return closed.order_by("closed_at")


@transition
def _erase_batch(change: Change, due: QuerySet[Action] | QuerySet[Run]) -> int:
    locked: Sequence[Subject] = list(for_update(due, skip_locked=True)[:_BATCH])
    # Asked again under the lock: a late result may have reached one of a run's actions meanwhile.
    if subjects := [change.hold(subject) for subject in locked if not why_not_erasable(subject)]:
        _erase(change, subjects, SYSTEM, cause="retention")
    return len(subjects)


def _erase(change: Change, subjects: Sequence[Subject], actor: Actor, *, cause: str) -> None:
    of_runs = Action.objects.filter(run__in=[one.id for one in subjects if isinstance(one, Run)])
    subjects = [*map(change.hold, for_update(of_runs.order_by("id"))), *subjects]
    for subject in subjects:
        subject.title, subject.callback_url, subject.erased_at = ERASED_TITLE, None, change.now
        subject.requested_by = None
        if isinstance(subject, Run):
            subject.conversation = subject.ending_due_at = None
        if isinstance(subject, Action):
            subject.conversation = subject.session = subject.summary = None
            subject.has_unseen_never_ran = False
            # Its run ended without claiming it. Nothing may stay approved with its arguments gone.
            if subject.status == ActionStatus.APPROVED:
                finalize.expire(change, subject, ClosedReason.RUN_CLOSED, actor=actor)
        change.record(subject, events.ERASED, actor=actor, cause=cause)

    ids = [subject.id for subject in subjects]
    written = Content.objects.filter(id__in=Event.objects.filter(chain__in=ids).values("content_id"))
    written.update(**dict.fromkeys(Content.ERASABLE))
    Checkpoint.objects.filter(run__in=ids).delete()
    Delivery.objects.erase_about(ids)
    _erase_standing_approvals([one for one in subjects if isinstance(one, Action)], actor)
    files.erase_of(ids)
    transaction.on_commit(empty_write_ahead_log, robust=True)  # which still holds the old pages


def _erase_standing_approvals(actions: Sequence[Action], actor: Actor) -> None:
    """Their conditions may quote the payload, and nobody could see any longer what they cover."""
    if ids := [one.standing_id for one in actions if one.standing_id and not one.covered_by]:
        given = StandingApproval.objects.filter(id__in=ids)
        standing.end(given, StandingApproval.Ending.ERASED, actor=actor)
        given.update(when="[]")
