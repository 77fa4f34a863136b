"""Commenting on an action or a run."""

from approvals import limits
from approvals.domain import events
from approvals.domain.actors import Actor
from approvals.domain.inputs import NewComment
from approvals.lifecycle import locks
from approvals.lifecycle.change import Change, conflict, transition, written
from approvals.models import Event, Subject
from approvals.reads.queries import Id


@transition
def add_comment(
    change: Change, model: type[Subject], *, actor: Actor, subject_id: Id, said: NewComment
) -> Event:
    return record_comment(change, locks.lock(change, model, actor, subject_id), actor, said.body)


def record_comment(change: Change, subject: Subject, actor: Actor, body: str) -> Event:
    """Each author has a limit of their own, so that nobody can use up another's."""
    most = limits.COMMENTS_PER_AUTHOR
    comments = Event.objects.filter(chain=subject.id, type__in=events.COMMENTED.names)
    if comments.filter(actor_type=actor.type, actor_name=actor.name).count() >= most:
        message = f"You have made {most} comments on this {subject.noun}, which is as many as one author may."
        raise conflict(subject, message, code="too_many_comments")
    return change.record(subject, events.COMMENTED, actor=actor, content=written(body=body))
