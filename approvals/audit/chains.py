"""Checking each chain: its links, its content, and the row at its end."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from uuid import UUID

from django.db.models import Exists, OuterRef

from approvals import limits
from approvals.audit import files
from approvals.audit.replay import ActionReplay, Replay, RunReplay, Written
from approvals.audit.signatures import Enrolments, SignatureCheck
from approvals.db.batches import pages
from approvals.domain import audiences
from approvals.domain.events import ERASED
from approvals.domain.policies import OnTimeout
from approvals.formats import exact_json
from approvals.models import CONFIGURATION_CHAIN, Action, Checkpoint, ConfigurationChain, Event, Run, Subject

End = Action | Run | ConfigurationChain

_ENDS: tuple[type[End], ...] = (Action, Run, ConfigurationChain)
_LONGEST_SHOWN = 80

# What reading a row can raise once someone has written nonsense into it.
UNREADABLE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, zlib.error)


def faults(advance: Callable[[int], object]) -> Iterator[str]:
    """`advance` is told how many more events were read."""
    enrolments = Enrolments()
    for (chain_id, end), pairs in groupby(_events_with_ends(advance), lambda pair: (pair[0].chain, pair[1])):
        name = _name(chain_id, end.noun if isinstance(end, Subject) else "action or run")
        try:
            found = _ChainCheck(end, enrolments).faults(event for event, _ in pairs)
            yield from (f"{name}: {fault}" for fault in found)
        except UNREADABLE as error:
            yield f"{name}: its row or its history cannot be read ({error!r})."

    for model in _ENDS:
        bare = model._default_manager.filter(~Exists(Event.objects.filter(chain=OuterRef("id"))))
        for chain_id, length in chain.from_iterable(pages(bare.values_list("id", "chain_length"))):
            if length or model is not ConfigurationChain:
                yield f"{_name(chain_id, model.__name__)}: its whole history was removed."


def _name(chain_id: UUID, noun: str) -> str:
    return "Configuration" if chain_id == CONFIGURATION_CHAIN else f"{noun.capitalize()} {chain_id}"


def _events_with_ends(advance: Callable[[int], object]) -> Iterator[tuple[Event, End | None]]:
    holder = "content__context_holder"
    events = Event.objects.select_related(holder).defer(f"{holder}__body", f"{holder}__search_text")
    bulky = ["content__body", "content__context", "content__search_text", f"{holder}__context"]
    for page in pages(events, by=["chain", "position"], bulky=bulky):
        ids = {event.chain for event in page}
        ends = {end.id: end for model in _ENDS for end in model._default_manager.filter(id__in=ids)}
        yield from ((event, ends.get(event.chain)) for event in page)
        advance(len(page))


class _ChainCheck:
    def __init__(self, end: End | None, enrolments: Enrolments) -> None:
        self.end, self.enrolments = end, enrolments
        self.signatures: SignatureCheck | None = None  # under `confirm`
        self.replay: Replay | None = None  # dropped once the history is known to be unsound
        if isinstance(end, Subject):
            self.replay = ActionReplay() if isinstance(end, Action) else RunReplay()
        self.last = Event(id=0, position=0, hash="")
        self.first_emptied: Event | None = None
        self.first_unerased: Event | None = None

    def faults(self, events: Iterable[Event]) -> Iterator[str]:
        for event in events:
            if fault := self._link_fault(event):
                self.replay = None
                yield fault
            written, fault = self._content(event)
            if fault:
                yield fault
            if event.position == 1 and isinstance(self.end, Action) and written and "attachments" in written:
                yield from files.faults_of(self.end, written["attachments"])
            if self.replay:
                self.replay.apply(event, written)
                yield from self._signature_faults(event, written)
            self.last = event

        if self.first_emptied:
            yield f"the content of {_label(self.first_emptied)} was emptied, and no erasure is recorded."
        yield from self._end_faults()

    def _link_fault(self, event: Event) -> str | None:
        if event.position != self.last.position + 1:
            return _removed(self.last.position + 1, event.position - 1)
        if event.hash != event.hash_after(self.last.hash):
            return f"{_label(event)} was altered, or moved from another place."
        if event.id < self.last.id:
            return f"{_label(event)} was moved: its id is below that of the event before it."
        action_id = event.chain if isinstance(self.end, Action) else None
        run_id = event.chain if isinstance(self.end, Run) else getattr(self.end, "run_id", None)
        if self.end and (event.action_id, event.run_id) != (action_id, run_id):
            return f"{_label(event)} is filed under another action or run."
        return None

    def _content(self, event: Event) -> tuple[Written, str | None]:
        """What the event's content says, if that can be trusted, and what is wrong with it."""
        if isinstance(self.end, Subject) and event.declaration is ERASED:
            kept, self.first_emptied = self.first_unerased, None
            return None, f"the content of {_label(kept)} is still there after its erasure." if kept else None
        if not (content := event.content):
            return None, event.content_digest and f"the content of {_label(event)} was removed."
        if all(getattr(content, column) is None for column in content.ERASABLE):
            self.first_emptied = self.first_emptied or event
            return None, None
        self.first_unerased = self.first_unerased or event
        if content.digest() != event.content_digest:
            return None, f"the content of {_label(event)} was altered."
        return content.fields, None

    def _signature_faults(self, event: Event, written: Written) -> Iterator[str]:
        if self.signatures:
            yield from (f"{_label(event)} {fault}." for fault in self.signatures.faults(event, written))
        elif isinstance(self.replay, ActionReplay) and self.replay.rule.confirm:
            self.signatures = SignatureCheck(event, written, self.replay.rule, self.enrolments)

    def _end_faults(self) -> Iterator[str]:
        end, last = self.end, self.last
        if end is None:
            yield "its row was removed, though its history remains."
        elif end.chain_length > last.position:
            yield _removed(last.position + 1, end.chain_length)
        elif (end.chain_length, end.chain_head) != (last.position, last.hash):
            yield f"its history ends with {_label(last)}, which is not where its row says that it ends."
        elif self.replay:
            for name, expected in self.replay.expected.items():
                yield from _disagreement(name, getattr(end, name), expected)
            if isinstance(end, Action) and isinstance(self.replay, ActionReplay):
                yield from _deadline_faults(end, self.replay)
            if isinstance(end, Run) and isinstance(self.replay, RunReplay):
                yield from _park_faults(end, self.replay)


def _deadline_faults(action: Action, replay: ActionReplay) -> Iterator[str]:
    if replay.expires_at is not None:
        yield from _disagreement("expires_at", int(action.expires_at.timestamp()), replay.expires_at)
    if action.on_timeout != OnTimeout.ABANDON:  # which any policy can come to
        yield from _disagreement("on_timeout", action.on_timeout, replay.rule.on_timeout)


def _park_faults(run: Run, replay: RunReplay) -> Iterator[str]:
    keys = Action.objects.filter(run=run.id, park=run.park).values_list("audience_id", flat=True)
    found, expected = (audiences.key_of(audiences.union(some)) for some in ([run.audience_id], keys))
    yield from _disagreement("teams", exact_json.loads(found), exact_json.loads(expected))
    if not replay.knows_checkpoint:
        return
    stored = Checkpoint.objects.filter(run=run.id).values_list("compressed", flat=True).first()
    if stored is None and replay.checkpoint_sha256:
        yield "its checkpoint was removed."
    elif stored is not None and _checkpoint_sha256(stored) != (replay.checkpoint_sha256 or ""):
        yield "its checkpoint was altered."


def _checkpoint_sha256(compressed: bytes | memoryview) -> str | None:
    try:
        return hashlib.sha256(zlib.decompressobj().decompress(compressed, 2 * limits.BODY_BYTES)).hexdigest()
    except zlib.error:
        return None


def _disagreement(name: str, found: object, expected: object) -> Iterator[str]:
    if found != expected:
        yield f"its row has {name} {_shown(found)}, but its history gives {_shown(expected)}."


def _shown(value: object) -> str:
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


def _label(event: Event) -> str:
    return f"event {event.position} ({event.type}, id {event.id})"


def _removed(first: int, last: int) -> str:
    return f"event {first} was removed." if first >= last else f"events {first} to {last} were removed."
