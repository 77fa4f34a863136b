"""The history of an action or a run, as the desk shows it."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q
from django.db.models.functions import Length

from approvals.audit.reviews import Review, reviews, wording_facts
from approvals.domain.actors import Actor
from approvals.domain.events import REMARK_FIELDS, Holds
from approvals.formats.exact_json import Json
from approvals.models import Action, Content, Run, Subject
from approvals.reads import pages, queries
from approvals.web.review import wording

_EVENTS_SHOWN = 200
_LONGEST_QUOTED = 20_000  # in a run's timeline, of what was written about one of its actions


@dataclass(frozen=True)
class TimelineEntry:
    at: datetime
    who: str
    did: str
    tone: str
    written: dict[str, Json]
    action: Action | None  # in a run's timeline, the action that it concerns
    is_abridged: bool
    review: Review | None

    @property
    def words(self) -> Json:
        return next(filter(None, map(self.written.get, REMARK_FIELDS)), None)

    @property
    def values(self) -> dict[str, Json]:
        if self.review:
            is_shown_as_edits = (picked := self.review.picked) and picked.difference
            return (
                {"answer": self.review.final.answer} if self.review.answered and not is_shown_as_edits else {}
            )
        return {"result": self.written["payload"]} if "payload" in self.written else {}


@dataclass(frozen=True)
class Timeline:
    entries: list[TimelineEntry]
    earlier: str | None  # the `before` that shows the part before this one


def timeline(actor: Actor, subject: Subject, *, before: str | None = None) -> Timeline:
    history = queries.history(actor, subject)
    if isinstance(subject, Action):  # as far as the row has seen, so that the page agrees with itself
        history = history.filter(position__lte=subject.chain_length)
    part = pages.timeline(history, limit=_EVENTS_SHOWN, before=before)
    events = part.items

    # An ask is left out, since its content is the page itself.
    said = {
        event.content_id: event.chain
        for event in events
        if event.content_id and event.declaration.holds is not Holds.ASK
    }
    own = [content_id for content_id, chain in said.items() if chain == subject.id]
    fits = Content.objects.alias(size=Length("body")).filter(
        Q(id__in=own) | Q(size__lte=_LONGEST_QUOTED) | Q(body=None)
    )
    contents = fits.only("body").in_bulk(list(said))
    actions = subject.actions.in_bulk({event.chain for event in events}) if isinstance(subject, Run) else {}
    # Only an edit or an answer needs setting against what that person saw.
    changed = {
        event.chain
        for event in events
        if event.content_id in contents
        and contents[event.content_id].skimmed.keys() & {"edited", "answer", "choice"}
    }
    of_chain = {subject.id: subject} if isinstance(subject, Action) else actions
    reviewed = {key: review for chain in changed for key, review in reviews(of_chain[chain]).items()}
    entries = []
    for event in events:
        written = contents[event.content_id].fields if event.content_id in contents else {}
        who = wording.actor_name(event.actor_type, event.actor_name)
        is_abridged = event.content_id in said and event.content_id not in contents
        review = None if is_abridged else reviewed.get(event.pk)
        did, tone = event.declaration.phrase_for(wording_facts(event, review)), event.declaration.tone
        entries.append(
            TimelineEntry(event.at, who, did, tone, written, actions.get(event.chain), is_abridged, review)
        )
    return Timeline(entries, part.next_cursor)
