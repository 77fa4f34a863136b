"""Recent decisions on the same kind of action from the same agent, and how each differs from this one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from django.db.models.functions import Length

from approvals.audit import reviews
from approvals.domain.actors import Actor
from approvals.formats import diff, exact_json, paths
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING
from approvals.models import Action, Content
from approvals.security import access
from approvals.web.review import revisions, wording

_PRECEDENTS = 5
_NEIGHBOURS = 200
_LONGEST_COMPARED = 100_000
_DIFFERENCES_SHOWN = 3
_EXCERPT, _LEAD_IN = 70, 20


@dataclass(frozen=True)
class Difference:
    label: str
    theirs: str | None  # None where the precedent has nothing


@dataclass(frozen=True)
class Precedent:
    action: Action
    differences: list[Difference] | None  # None if it is erased or too long to compare
    has_more: bool = False

    @property
    def is_same(self) -> bool:
        return self.differences == []

    @property
    def decided_by(self) -> list[str]:
        return wording.deciders(self.action)

    @property
    def editors(self) -> list[str]:
        return reviews.editors(self.action)


def precedents(actor: Actor, action: Action) -> list[Precedent]:
    """Searches only the actions made just before and after it, so that a long backlog costs nothing."""
    alike = Action.objects.filter(agent=action.agent_id, kind=action.kind).values_list("id", flat=True)
    before = alike.filter(id__lt=action.id).order_by("-id")[:_NEIGHBOURS]
    after = alike.filter(id__gt=action.id).order_by("id")[:_NEIGHBOURS]
    near = Action.objects.filter(id__in=[*before, *after], verdict__isnull=False)
    found = list(access.visible(actor, near).order_by("-settled_at")[:_PRECEDENTS])

    short = Content.objects.alias(size=Length("body")).filter(size__lte=_LONGEST_COMPARED).only("body")
    contents = short.in_bulk([key for one in found for key in (one.ask_id, one.decision_id)])
    compared = []
    for one in found:
        if action.erased_at or not {one.ask_id, one.decision_id} <= contents.keys():
            compared.append(Precedent(one, None))
            continue
        one.ask, one.decision = contents[one.ask_id], contents[one.decision_id]
        some = list(islice(_differences(one, action), _DIFFERENCES_SHOWN + 1))
        compared.append(Precedent(one, some[:_DIFFERENCES_SHOWN], len(some) > _DIFFERENCES_SHOWN))
    return compared


def _differences(precedent: Action, action: Action) -> Iterator[Difference]:
    """What was decided there, edits included, against what would run here."""
    theirs, ours = precedent.current, action.current
    yield from _in_value(theirs.payload, ours.payload, "Payload")
    their_target, our_target = (one.asked.target_url or MISSING for one in (precedent, action))
    yield from _in_value(their_target, our_target, "Target")
    yield from _in_value(theirs.preview["body"], ours.preview["body"], "Preview")
    their_files, our_files = (
        ", ".join(map(revisions.file_in_words, one.attachments)) for one in (precedent, action)
    )
    if their_files != our_files:
        yield Difference("Files", _excerpt(their_files, "") or None)


def _in_value(theirs: Json, ours: Json, part: str, path: tuple[str | int, ...] = ()) -> Iterator[Difference]:
    if isinstance(theirs, list) and isinstance(ours, list):
        theirs, ours = dict(enumerate(theirs)), dict(enumerate(ours))
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs | ours:
            yield from _in_value(theirs.get(key, MISSING), ours.get(key, MISSING), part, (*path, key))
    elif (text := _as_json(theirs)) != (our_text := _as_json(ours)):
        if isinstance(theirs, str) and isinstance(ours, str) and theirs.strip():
            text, our_text = theirs, ours  # quotes help only to tell types apart, or to show a blank
        yield Difference(paths.join(path) or part, text and _excerpt(text, our_text or ""))


def _as_json(value: Json) -> str | None:
    return None if value is MISSING else exact_json.dumps(value)


def _excerpt(text: str, other: str) -> str:
    """The part of `text` around the place where it first departs from `other`."""
    shared, _ = diff.shared_ends(text, other)
    start = max(min(shared - _LEAD_IN, len(text) - _EXCERPT), 0)
    end = start + _EXCERPT
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
