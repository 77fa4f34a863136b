"""Events as a person reads them: what happened, what was said, and what a decision saw and changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils import timezone

from approvals.models import Event
from approvals.rules import exact_json
from approvals.rules.edits import Proposal
from approvals.rules.exact_json import Json

_SAID = ("comment", "body", "reason", "detail")
_ASKS = {"action.created", "run.parked"}
_VOTES = {"action.edited", "action.approval_given", "action.approved", "action.rejected"}
# Shown in a place of their own, or telling no more than the event's type.
_SHOWN_APART = {"status", "policy", "verdict", "changes_requested", "revision", "name", "kind"}


@dataclass(frozen=True)
class Review:
    """What was put before someone, and what it was once they had answered."""

    revision: int
    seen: Proposal
    final: Proposal

    @property
    def previews(self) -> tuple[str, str] | None:
        before, after = self.seen.preview["body"], self.final.preview["body"]
        return None if before == after else (before, after)

    @property
    def payloads(self) -> tuple[str, str] | None:
        return compared(self.seen.payload, self.final.payload)

    @property
    def answered(self) -> bool:
        return not exact_json.same(self.seen.answer, self.final.answer)


@dataclass(frozen=True)
class Entry:
    event: Event
    review: Review | None = None

    @property
    def written(self) -> dict[str, Json]:
        return self.event.content.fields if self.event.content else {}

    @property
    def headline(self) -> str:
        what = self.event.type.partition(".")[2].replace("_", " ")
        return "changes requested" if self.event.facts.get("changes_requested") else what

    @property
    def said(self) -> str | None:
        return next((self.written[name] for name in _SAID if self.written.get(name)), None)

    @property
    def is_erased(self) -> bool:
        return self.event.content is not None and self.event.content.body is None

    @property
    def notes(self) -> list[str]:
        """The event's other facts, such as `teams: Reviewers, Leads`."""
        facts = {name: value for name, value in self.event.facts.items() if name not in _SHOWN_APART}
        if self.event.type == "action.extended":
            facts = {"deadline": _moment(facts["expires_at"]), "was": _moment(facts["before"])}
        if self.event.type == "run.parked":
            facts["version"] = self.written.get("version")
        if facts.get("approvers") == [self.event.actor_name]:
            del facts["approvers"]
        return [
            f"{name.replace('_', ' ')}: {', '.join(map(str, value)) if isinstance(value, list) else value}"
            for name, value in facts.items()
            if value
        ]

    @property
    def result(self) -> Json:
        return None if self.event.type in _ASKS | _VOTES else self.written.get("payload")


def _moment(seconds: int) -> str:
    return f"{timezone.localtime(datetime.fromtimestamp(seconds, UTC)):%Y-%m-%d %H:%M:%S %Z}"


def of_action(events: Iterable[Event], ask: Mapping[str, Json]) -> list[Entry]:
    """Replays the edits, so that each answer is shown against the revision that it was given to."""
    entries, revision = [], 0
    current = Proposal.of(ask) if ask else None  # erased
    for event in events:
        # An action is `approved` again when it is retried, but that is no answer and names no revision.
        if not (current and event.type in _VOTES and "revision" in event.facts):
            entries.append(Entry(event))
            continue
        changes = event.type in {"action.edited", "action.approved"} and event.content
        final = Proposal.of(ask, changes.fields) if changes else current
        entries.append(Entry(event, Review(revision, current, final)))
        current, revision = final, event.facts["revision"]
    return entries


def compared(before: Json, after: Json) -> tuple[str, str] | None:
    """Two values as texts for a diff, or None if they are the same."""
    if exact_json.same(before, after):
        return None
    return f"{exact_json.pretty(before)}\n", f"{exact_json.pretty(after)}\n"
