"""The history of an action or a run, told as a thread."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q
from django.db.models.functions import Length

from approvals.audit.reviews import Review, reviews
from approvals.domain.actors import Actor
from approvals.formats.exact_json import Json
from approvals.models import Action, Content, Event, Run, Subject
from approvals.reads import queries
from approvals.web.review import wording

LATEST_EVENTS = 200

_LONGEST_QUOTED = 20_000  # in a run's thread, of what was written about one of its actions
_ASKS = ("action.created", "run.parked")  # their content is the page itself
_PHRASES = {
    "created": "asked",
    "commented": "commented",
    "approval_given": "approved",
    "edited": "approved with changes, which others must now approve",
    "approved": "approved",
    "rejected": "rejected",
    "claimed": "began to execute",
    "executed": "reported success",
    "execute_failed": "reported failure",
    "outcome_unknown": "does not know whether it ran",
    "never_ran": "found that it never ran",
    "extended": "gave it more time",
    "acknowledged": "acknowledged it",
    "erased": "erased the content",
    "restored": "restored it from a backup",
    "ready": "made the run ready to resume",
    "running": "resumed the run",
    "stalled": "found the run stalled",
    "completed": "completed the run",
    "failed": "reported that the run failed",
    "abandoned": "abandoned the run",
    "cancelled": "cancelled the run",
}
_RESOLVED = {"executed": "that it ran", "completed": "that it completed"}
_TONES = {
    **dict.fromkeys(["approved", "approval_given", "edited", "executed", "completed"], "success"),
    **dict.fromkeys(["rejected", "execute_failed", "failed"], "error"),
    **dict.fromkeys(["outcome_unknown", "stalled", "late_result", "escalated", "abandoned"], "warning"),
    "never_ran": "warning",
    "parked": "info",
}


@dataclass(frozen=True)
class Entry:
    at: datetime
    who: str
    did: str
    tone: str
    written: dict[str, Json]
    action: Action | None  # in a run's thread, the action that it concerns
    is_abridged: bool
    review: Review | None

    @property
    def words(self) -> Json:
        return next(filter(None, map(self.written.get, ("body", "comment", "reason", "detail"))), None)

    @property
    def values(self) -> dict[str, Json]:
        if self.review:
            return {"answer": self.review.final.answer} if self.review.answered else {}
        return {"result": self.written["payload"]} if "payload" in self.written else {}


@dataclass(frozen=True)
class Thread:
    entries: list[Entry]
    is_cut: bool


def thread(actor: Actor, subject: Subject, *, whole: bool = False) -> Thread:
    newest_first = queries.history(actor, subject).select_related(None).defer(None).reverse()
    if isinstance(subject, Action):  # as far as the row has seen, so that the page agrees with itself
        newest_first = newest_first.filter(position__lte=subject.chain_length)
    events = list(newest_first if whole else newest_first[: LATEST_EVENTS + 1])
    is_cut = not whole and len(events) > LATEST_EVENTS
    events = events[: len(events) - is_cut][::-1]

    said = {event.content_id: event.chain for event in events if event.content_id and event.type not in _ASKS}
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
        if event.content_id in contents and contents[event.content_id].fields.keys() & {"edited", "answer"}
    }
    of_chain = {subject.id: subject} if isinstance(subject, Action) else actions
    reviewed = {key: review for chain in changed for key, review in reviews(of_chain[chain]).items()}
    entries = []
    for event in events:
        what = event.type.partition(".")[2]
        written = contents[event.content_id].fields if event.content_id in contents else {}
        who = wording.actor_name(event.actor_type, event.actor_name)
        is_abridged = event.content_id in said and event.content_id not in contents
        review = None if is_abridged else reviewed.get(event.pk)
        did, tone = _phrase(event, what, review), _TONES.get(what, "")
        entries.append(
            Entry(event.at, who, did, tone, written, actions.get(event.chain), is_abridged, review)
        )
    return Thread(entries, is_cut)


def _phrase(event: Event, what: str, review: Review | None) -> str:
    match what, event.facts:
        case _, {"resolved": "retry"}:
            return "let the agent try again"
        case _, {"resolved": outcome}:
            return f"recorded {_RESOLVED.get(outcome, 'that it failed')}"
        case _, {"retry": _}:
            return "offered it to the agent again, since repeating it is harmless"
        case "parked", {"park": number}:
            return "parked the run" if number == 1 else f"parked the run again (park {number})"
        case "rejected", {"changes_requested": True}:
            return "requested changes"
        case "approved" | "edited", _ if review and (review.edited or review.answered):
            did = "approved with edits" if review.edited else "answered"
            return f"{did}, which others must now approve" if what == "edited" else did
        case "expired", {"closed_reason": reason}:
            return f"closed it: {wording.CLOSED[reason].label.lower()}"
        case "assigned", {"assignee": None}:
            return "released it"
        case "assigned", {"assignee": name}:
            return "took it" if name == event.actor_name else f"handed it to {name}"
        case "escalated", {"team": team}:
            return f"escalated it to {team}"
        case "rerouted", {"teams": teams}:
            return f"sent it to {', '.join(teams)}"
        case "late_result", {"reported": status}:
            return f"reported {'success' if status in _RESOLVED else 'failure'}, too late to count"
    return _PHRASES.get(what, what.replace("_", " "))
