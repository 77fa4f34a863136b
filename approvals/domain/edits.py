"""What a reviewer may change in an action, and the diff of what they did."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from approvals import limits
from approvals.domain.asks import PREVIEW_BODY, Ask, Preview
from approvals.domain.fields import size_in_bytes
from approvals.errors import Issue, TooLarge, Unacceptable
from approvals.formats import diff, exact_json, paths, schemas
from approvals.formats.exact_json import Json
from approvals.formats.schemas import choices

# What the desk's form can say and a request cannot. No parsed JSON is either of these.
NULL_ANSWER = exact_json.Verbatim("null")  # in a request, a null answer is one that was not given
LEFT_OUT = exact_json.Verbatim("left out")  # as an edit, it removes a key from its object


@dataclass(frozen=True)
class Proposal:
    """An action as it would run: as asked, or with reviewers' edits and answer."""

    preview: dict[str, Json]
    payload: Json
    answer: Json = None
    edited: Sequence[str] = ()
    choice: dict[str, Json] | None = None  # the `reference` of the choice that the answer came from

    @classmethod
    def of(cls, ask: Ask, changes: Mapping[str, Json] | None = None) -> "Proposal":
        """The ask with `changes` laid over it, as `changes_to` wrote them."""
        return cls.from_stored({"preview": ask.preview.given(), "payload": ask.payload, **(changes or {})})

    @classmethod
    def from_stored(cls, merged: Mapping[str, Json]) -> "Proposal":
        answer, choice = merged.get("answer"), merged.get("choice")
        return cls(merged["preview"], merged["payload"], answer, merged.get("edited", ()), choice)

    @classmethod
    def recommended(cls, ask: Ask) -> "Proposal":
        """A question with the answer that its agent recommends."""
        answer, choice = ask.recommendation and ask.recommendation.answer, ask.recommended_choice
        return cls.of(ask, {"answer": answer, "choice": choice and choice.reference})

    @property
    def choice_index(self) -> int | None:
        return self.choice["index"] if self.choice else None

    @property
    def parts(self) -> dict[str, Json]:
        return {"preview": self.preview, "payload": self.payload}

    def same_as(self, other: "Proposal") -> bool:
        return self is other or (exact_json.same(self.parts, other.parts) and self.answers_as(other))

    def answers_as(self, other: "Proposal") -> bool:
        """The agent is told the choice too, so the same value from another choice is another answer."""
        return self.choice == other.choice and exact_json.same(self.answer, other.answer)

    def as_ask(self, ask: Ask) -> Ask:
        """What `ask` would have been, had the agent sent this preview and payload."""
        return ask.model_copy(update={"preview": Preview.from_stored(self.preview), "payload": self.payload})

    def changes_to(self, ask: Ask) -> dict[str, Json]:
        changes = {} if self.answer is None else {"answer": self.answer}
        if self.choice:
            changes["choice"] = self.choice
        if self.edited:
            changes |= {"edited": self.edited, **self.parts, "diff": _diff(Proposal.of(ask), self)}
        return changes


def revise(
    ask: Ask, current: Proposal, *, edited: Mapping[str, Json], answer: Json, choice: int | None = None
) -> Proposal:
    """`current` with one reviewer's edits and answer. Raises `Unacceptable`, naming each bad path."""
    if not edited and answer is None and choice is None and not ask.is_question:
        return current
    edits = {paths.split(text): value for text, value in edited.items()}
    editable = set(map(paths.split, ask.editable or ()))
    refusals = {
        path: _out_of_bounds(path, editable, edits) or _misfit(ask, current, path, edits[path])
        for path in edits
    }
    if issues := [Issue(paths.join(path), why) for path, why in refusals.items() if why]:
        raise Unacceptable.of(issues)

    parts = current.parts
    for path, value in edits.items():
        if not _same_at(path, parts, revised := _with_edit(parts, path, value)):
            parts = revised
    answer, source = _answer_and_choice(ask, current, answer, choice)
    _check_size(parts)
    if issues := [*_payload_issues(ask, current, parts, edits), *_answer_issues(ask, answer, source)]:
        raise Unacceptable.of(issues)

    asked = Proposal.of(ask).parts
    touched = dict.fromkeys([*map(paths.split, current.edited), *edits])
    changed = [paths.join(path) for path in touched if not _same_at(path, asked, parts)]
    answer = None if answer is NULL_ANSWER else answer
    return Proposal(parts["preview"], parts["payload"], answer, changed, source.reference if source else None)


def _answer_and_choice(
    ask: Ask, current: Proposal, answer: Json, index: int | None
) -> tuple[Json, choices.Choice | None]:
    """Whichever of the two was not given follows from the other, or from what is already proposed."""
    offered = choices.offered(ask.answer_schema)
    if index is not None:
        if index >= len(offered):
            why = f"must be 0 to {len(offered) - 1}" if offered else "this action has no choices"
            raise Unacceptable.at("choice", why)
        if answer is None:
            answer = NULL_ANSWER if offered[index].value is None else offered[index].value
        return answer, offered[index]
    if not offered:
        return current.answer if answer is None else answer, None
    if answer is None or (current.answer is not None and exact_json.same(answer, current.answer)):
        proposed = None if current.choice_index is None else offered[current.choice_index]
        return NULL_ANSWER if proposed and current.answer is None else current.answer, proposed
    return answer, choices.source_of(None if answer is NULL_ANSWER else answer, ask.answer_schema)


def _with_edit(parts: Json, path: paths.Path, value: Json) -> Json:
    if value is LEFT_OUT:
        path, key = path[:-1], path[-1]
        value = {name: item for name, item in paths.lookup(parts, path).items() if name != key}
    return paths.replace(parts, path, value)


def _out_of_bounds(
    path: paths.Path, editable: set[paths.Path], edits: Mapping[paths.Path, Json]
) -> str | None:
    if len(path) > limits.NESTING:
        return "leads nowhere"
    outer = {path[:length] for length in range(1, len(path))}
    if editable.isdisjoint({path, *outer}):
        return "is not editable"
    return "is inside another edit" if outer & edits.keys() else None


def _misfit(ask: Ask, current: Proposal, path: paths.Path, value: Json) -> str | None:
    if paths.lookup(current.parts, path) is paths.MISSING:
        # A key that the schema declares may be added; any other is more likely a slip.
        declared = ask.payload_schema is not None and isinstance(paths.lookup(current.parts, path[:-1]), dict)
        return None if declared and _is_declared(ask.payload_schema, path[1:]) else "leads nowhere"
    return "must be a string" if path == PREVIEW_BODY and not isinstance(value, str) else None


def _is_declared(root: Json, path: paths.Path) -> bool:
    nodes = [root]
    for key in path:
        children = (_child(form, key) for node in nodes for form in schemas.forms(node, root))
        nodes = list({id(child): child for child in children if child is not paths.MISSING}.values())
    return bool(nodes)


def _child(schema: Mapping[str, Json], key: str) -> Json:
    found = (paths.lookup(schema, place) for place in [("properties", key), ("prefixItems", key), ("items",)])
    return next((child for child in found if child is not paths.MISSING), paths.MISSING)


def _same_at(path: paths.Path, one: Json, other: Json) -> bool:
    one, other = paths.lookup(one, path), paths.lookup(other, path)
    return one is other or (paths.MISSING not in (one, other) and exact_json.same(one, other))


def _check_size(parts: Mapping[str, Json]) -> None:
    if exact_json.is_too_deep(parts):
        raise Unacceptable.at("payload", f"may be nested {limits.NESTING} levels deep at most")
    if size_in_bytes(parts["preview"]["body"]) > limits.PREVIEW_BYTES:
        raise TooLarge.at("preview.body", "may be 1 MiB at most")
    if size_in_bytes(parts["payload"]) > limits.PAYLOAD_BYTES:
        raise TooLarge.at("payload", "may be 1 MiB at most")


def _payload_issues(
    ask: Ask,
    current: Proposal,
    parts: Mapping[str, Json],
    edits: Mapping[paths.Path, Json],
) -> Iterator[Issue]:
    if parts["payload"] is current.payload:
        return
    if ask.payload_schema is not None:
        yield from schemas.value_issues(
            parts["payload"], ask.payload_schema, at="payload", before=current.payload
        )
        return
    for path, value in edits.items():
        yield from _type_changes(paths.lookup(current.parts, path), value, path)


def _type_changes(old: Json, new: Json, path: paths.Path) -> Iterator[Issue]:
    was, now = exact_json.type_name(old), exact_json.type_name(new)
    if old is not None and was != now:
        yield Issue(paths.join(path), f"must stay {'an' if was[0] in 'ao' else 'a'} {was}, not {now}")
    elif was == "object":
        for key in (key for key in old if key in new):
            yield from _type_changes(old[key], new[key], (*path, key))
    elif was == "array" and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _type_changes(*pair, (*path, str(index)))


def _answer_issues(ask: Ask, answer: Json, source: choices.Choice | None) -> list[Issue]:
    if not ask.is_question:
        return [] if answer is None else [Issue("answer", "this action is not a question")]
    if answer is None:
        return [Issue("answer", "this is a question, so approving needs an answer")]
    answer, index = None if answer is NULL_ANSWER else answer, source.index if source else None
    return choices.answer_issues(answer, ask.answer_schema, at="answer", index=index)


def _diff(before: Proposal, after: Proposal) -> str:
    payloads = (exact_json.pretty(one.payload) + "\n" for one in (before, after))
    preview = diff.unified("preview.body", before.preview["body"], after.preview["body"])
    return preview + diff.unified("payload", *payloads)
