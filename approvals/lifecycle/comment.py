"""Commenting on an action or a run."""

from approvals.domain import events
from approvals.domain.actors import Actor
from approvals.domain.inputs import NewComment
from approvals.lifecycle import locks
from approvals.lifecycle.change import Change, transition, written
from approvals.models import Event, Subject
from approvals.reads.queries import Id


@transition
def add_comment(
    change: Change, model: type[Subject], *, actor: Actor, subject_id: Id, said: NewComment
) -> Event:
    subject = locks.lock(change, model, actor, subject_id)
    return change.record(subject, events.COMMENTED, actor=actor, content=written(body=said.body))
