"""Who decided an action and who edited it. The row names only the last person, so this reads the events."""

from dataclasses import dataclass

from approvals.domain import events
from approvals.domain.allowances import ReviewReason
from approvals.domain.edits import Proposal
from approvals.domain.states import Verdict
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.schemas import choices
from approvals.models import Action, Event

_VOTES = events.names_holding(events.Holds.VOTE)

# Each completes "People were asked because …".
WHY_ASKED: dict[str, str] = {
    ReviewReason.LIMIT: "it did not fit its policy's limit",
    ReviewReason.SPOT_CHECK: "it is a spot check",
    ReviewReason.SUSPENDED: "its policy was suspended",
}


@dataclass(frozen=True)
class Picked:
    """The choice that an answer came from."""

    title: str
    difference: tuple[str, str] | None  # both texts, if it was edited


@dataclass(frozen=True)
class Review:
    """What was put before someone, and what it was once they had answered."""

    by: str
    revision: int
    seen: Proposal
    final: Proposal
    answer_schema: Json

    @property
    def edited(self) -> bool:
        return not exact_json.same(self.seen.parts, self.final.parts)

    @property
    def answered(self) -> bool:
        return not self.seen.answers_as(self.final)

    @property
    def picked(self) -> Picked | None:
        return picked(self.answer_schema, self.final, seen=self.seen) if self.answered else None

    @property
    def differences(self) -> list[tuple[str, str, str]]:
        return differences(self.seen, self.final)


def reviews(action: Action) -> dict[int, Review]:
    """By the id of its event, oldest first. There are none once the action is erased."""
    if not action.ask.fields:
        return {}
    ask = action.asked
    votes = Event.objects.filter(chain=action.id, position__lte=action.chain_length, type__in=_VOTES)
    found, revision, current = {}, 0, Proposal.of(ask)
    for event in votes.select_related("content").order_by("position"):
        # An action is `approved` again when it is retried, but that is no answer and names no revision.
        if "revision" in event.facts:
            changes = event.declaration in {events.EDITED, events.APPROVED} and event.content
            final = Proposal.of(ask, changes.fields) if changes else current
            found[event.pk] = Review(event.actor_name, revision, current, final, ask.answer_schema)
            current, revision = final, event.facts["revision"]
    return found


def wording_facts(event: Event, review: Review | None) -> events.Facts:
    """What an event's declared wording is filled from."""
    vote = {"edited": review.edited, "answered": review.answered} if review else {}
    return event.facts | {"actor": event.actor_name} | vote


def editors(action: Action) -> list[str]:
    """Who edited the preview or payload that was approved, or is now proposed. Empty if that is as asked.

    It makes queries only for an action that needed several approvals and was edited.
    """
    if not action.revision:
        return [action.decided_by_name or ""] if action.was_edited else []
    if not (action.current.edited if action.is_pending else action.was_edited):
        return []
    if action.erased_at:  # which leaves no way to tell an edit from an answer
        edits = Event.objects.filter(chain=action.id, type__in=events.EDITED.names).order_by("position")
        return list(dict.fromkeys(edits.values_list("actor_name", flat=True)))
    return list(dict.fromkeys(review.by for review in reviews(action).values() if review.edited))


def decided_by(action: Action) -> list[str]:
    """All who approved it, in advance too, or the one who rejected it, or the policy. It makes no query."""
    if action.covered_by:
        return [action.covered_by]
    if action.verdict == Verdict.APPROVE and action.decided_by_type == "reviewer":
        return action.approvers
    return [action.decided_by_name] if action.decided_by_name else []


def picked(answer_schema: Json, final: Proposal, *, seen: Proposal | None = None) -> Picked | None:
    """Its edits are set against the choice, or against what was `seen` if that came from the same one."""
    if final.choice_index is None:
        return None
    choice = choices.offered(answer_schema)[final.choice_index]
    if exact_json.same(choice.value, final.answer):
        return Picked(choice.title, None)
    before = seen.answer if seen and seen.choice == final.choice else choice.value
    return Picked(choice.title, comparable(before, final.answer))


def comparable(before: Json, after: Json) -> tuple[str, str]:
    """Two answers as texts for a diff."""
    if isinstance(before, str) and isinstance(after, str):
        return before, after
    return f"{exact_json.pretty(before)}\n", f"{exact_json.pretty(after)}\n"


def differences(before: Proposal, after: Proposal) -> list[tuple[str, str, str]]:
    """The label and both texts of each part that differs."""
    parts = [
        ("Preview", before.preview["body"], after.preview["body"]),
        ("Payload", f"{exact_json.pretty(before.payload)}\n", f"{exact_json.pretty(after.payload)}\n"),
    ]
    return [(label, old, new) for label, old, new in parts if old != new]
