"""Events as a person reads them: what happened, what was said, and what a decision saw and changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Prefetch, prefetch_related_objects
from django.utils import timezone

from approvals.audit.reviews import Review, wording_facts
from approvals.domain import events
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.models import Content, Event
from approvals.reads import queries

# Shown in a place of their own, or telling no more than the event's type.
_SHOWN_APART = {"status", "policy", "verdict", "changes_requested", "revision", "name", "kind", "run_id"}
_SHOWN_APART |= {"standing", "granted_by", "requester_ids", "passkey"}


@dataclass(frozen=True)
class EventDetails:
    event: Event
    review: Review | None = None

    @property
    def written(self) -> dict[str, Json]:
        return self.event.content.fields if self.event.content else {}

    @property
    def headline(self) -> str:
        return self.event.declaration.headline_for(wording_facts(self.event, self.review))

    @property
    def said(self) -> str | None:
        if self.event.declaration is events.CREATED or not self.event.content:
            return None
        return remark(self.event.content)

    @property
    def is_erased(self) -> bool:
        return self.event.content is not None and self.event.content.salt is None

    @property
    def notes(self) -> list[str]:
        """The event's other facts, such as `teams: Reviewers, Leads`."""
        facts = {name: value for name, value in self.event.facts.items() if name not in _SHOWN_APART}
        if self.event.declaration is events.EXTENDED:
            facts = {"deadline": _moment(facts["expires_at"]), "was": _moment(facts["before"])}
        if expires_at := facts.pop("expires_at", None):
            facts["deadline"] = _moment(expires_at)
        if self.event.declaration is events.PARKED:
            facts["version"] = self.written.get("version")
        if reason := facts.get("review_reason"):
            facts["review_reason"] = reason.replace("_", " ")
        if facts.get("approvers") == [self.event.actor_name]:
            del facts["approvers"]
        return [
            f"{name.replace('_', ' ')}: {', '.join(map(str, value)) if isinstance(value, list) else value}"
            for name, value in facts.items()
            if value
        ]

    @property
    def result(self) -> Json:
        is_proposal = self.event.declaration.holds in {events.Holds.ASK, events.Holds.VOTE}
        return None if is_proposal else self.written.get("payload")


def entries(shown: Sequence[Event], reviewed: Mapping[int, Review]) -> list[EventDetails]:
    # An ask can be megabytes, and all that its entry tells of it is whether it was erased.
    asks = [event for event in shown if event.declaration is events.CREATED]
    prefetch_related_objects(asks, Prefetch("content", Content.objects.only("salt")))
    queries.load_written([event for event in shown if event.declaration is not events.CREATED])
    return [EventDetails(event, reviewed.get(event.pk)) for event in shown]


def remark(content: Content) -> str | None:
    return next(filter(None, map(content.skimmed.get, events.REMARK_FIELDS)), None)


def _moment(seconds: int) -> str:
    return f"{timezone.localtime(datetime.fromtimestamp(seconds, UTC)):%Y-%m-%d %H:%M:%S %Z}"


def compared(before: Json, after: Json) -> tuple[str, str] | None:
    """Two values as texts for a diff, or None if they are the same."""
    if exact_json.same(before, after):
        return None
    return f"{exact_json.pretty(before)}\n", f"{exact_json.pretty(after)}\n"
