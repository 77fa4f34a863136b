"""Reads, scoped to what the actor may see."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Literal
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals import clock
from approvals.db.fast_path import hot_queries
from approvals.domain.actors import Actor
from approvals.domain.policies import Rule
from approvals.errors import NotFound
from approvals.models import (
    Action,
    Audience,
    Checkpoint,
    Content,
    Event,
    File,
    Run,
    StandingApproval,
    Subject,
)
from approvals.models.actions import searched_content
from approvals.models.base import first_id_at
from approvals.security import access
from approvals.security.access import S

Id = UUID | str

_CLOCK_SLACK = timedelta(seconds=5)
_MOST_WORDS = 20
_AROUND_WORDS = '#"“”'  # as in #1045 and "refund order"


def parse_id(model: type[Subject | StandingApproval | File], text: Id) -> UUID:
    with suppress(ValueError):
        return text if isinstance(text, UUID) else UUID(text)
    raise NotFound(f"There is no such {model.noun}.")


def get(model: type[S], actor: Actor, subject_id: Id) -> S:
    found = hot_queries.by_id.first(model, parse_id(model, subject_id))
    return access.require_visible(actor, found, model)


def has_words(text: str, column: str = "search_text") -> Q:
    """Whether a content's `search_text` holds every word of `text`, in any order and letter case."""
    # Any further words stay together as a phrase, so that a long text makes no long query.
    words = Content.searchable(text).strip().split(maxsplit=_MOST_WORDS - 1)
    return Q(*((f"{column}__contains", word.strip(_AROUND_WORDS) or word) for word in words))


def matching(model: type[Subject], text: str) -> Q:
    """The one search, for the desk, the API and the admin."""
    if not (words := has_words(text)):
        return Q()

    contents = Content.objects.filter(words)
    if model is Action:
        # One content for each action. With an OR of several, PostgreSQL could not make a join of it.
        found = Q(Exists(contents.filter(id=searched_content(OuterRef))))
    else:
        found = Q(Exists(contents.filter(id=OuterRef("ask")))) | Q(
            Exists(contents.filter(id=OuterRef("result")))
        )
    with suppress(ValueError):
        sought = UUID(text.strip())
        found |= Q(id=sought) | (Q(run_id=sought) if model is Action else Q())
    return found


def actions(
    actor: Actor,
    *,
    status: str | None = None,
    agent: str | None = None,
    team: str | None = None,
    kind: str | None = None,
    q: str | None = None,
    since: datetime | None = None,
    run_id: UUID | None = None,
) -> QuerySet[Action]:
    wanted = {
        "status": status,
        "kind": kind,
        "agent": agent,
        "audience__in": team and Audience.of_team(team),
        "created_at__gte": since,
        # By id, which orders the list, so that it need not walk all of an agent's actions.
        "id__gte": since and first_id_at(since - _CLOCK_SLACK),
        "id__in": run_id and Action.objects.filter(run_id=run_id).values("id"),
    }
    given = {lookup: value for lookup, value in wanted.items() if value not in (None, "")}
    return access.visible(actor, Action.objects.filter(matching(Action, q or ""), **given))


def runs(
    actor: Actor,
    *,
    status: str | None = None,
    workflow: str | None = None,
    version: str | None = None,
    conversation: str | None = None,
    ending: Literal["due"] | None = None,
) -> QuerySet[Run]:
    wanted = {
        "status": status,
        "workflow": workflow,
        "version": version,
        "conversation": conversation,
        "ending_due_at__lte": ending and clock.now(),
    }
    return access.visible(actor, Run.objects.filter(**{key: one for key, one in wanted.items() if one}))


def latest_parks(parked: Sequence[Run]) -> list[Action]:
    """The actions of the park that each run had when it was read, in the order sent."""
    found = hot_queries.actions_of_parks([run.id for run in parked], [run.park for run in parked])
    return sorted(found, key=attrgetter("id"))


def load_contents(subjects: Iterable[Subject], *, context: bool = True) -> None:
    """Fetches, in one query, whatever content of these actions and runs is not yet loaded."""
    missing = [
        (subject, field, content_id)
        for subject in subjects
        for field in subject.content_fields
        if (content_id := getattr(subject, f"{field}_id"))
        and not getattr(type(subject), field).is_cached(subject)
    ]
    if not missing:
        return
    rows = hot_queries.contents([content_id for *_, content_id in missing], context)
    contents = {content.id: content for content in rows}
    for subject, field, content_id in missing:
        setattr(subject, field, contents[content_id])
    if context:
        _load_context_holders(contents)


def _load_context_holders(contents: dict[UUID, Content]) -> None:
    shared = [(one, holder_id) for one in contents.values() if (holder_id := one.context_holder_id)]
    if absent := {holder_id for _, holder_id in shared} - contents.keys():
        contents = contents | Content.objects.only("context").in_bulk(absent)
    for content, holder_id in shared:
        content.context_holder = contents[holder_id]


def checkpoint(run: Run) -> Checkpoint | None:
    return hot_queries.checkpoint.first(run.id)


def with_checkpoint(run: Run) -> tuple[Run, Checkpoint | None]:
    """Read in one query, so that a park in between cannot pair one version with another's state."""
    stored = next(iter(Checkpoint.objects.select_related("run").filter(run_id=run.id)), None)
    return (stored.run, stored) if stored else (run, None)


def history(actor: Actor, subject: Subject) -> QuerySet[Event]:
    """Oldest first. A run's includes that of its visible actions."""
    chains = [subject.id]
    if isinstance(subject, Run):
        chains += access.visible(actor, subject.actions.all()).values_list("id", flat=True)
    return Event.objects.filter(chain__in=chains).order_by("id")


def load_written(events: Sequence[Event]) -> None:
    """Fetches the content of these events, without its context."""
    ids = [event.content_id for event in events if event.content_id]
    contents = Content.objects.only("salt", "body").in_bulk(ids)
    for event in events:
        if event.content_id:
            event.content = contents[event.content_id]


def published_rules() -> list[Rule]:
    return [Rule.thaw(text) for [text] in hot_queries.published_policies() if text]
