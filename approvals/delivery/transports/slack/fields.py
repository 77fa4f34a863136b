"""The edits and answers that are simple enough for a modal: text, numbers and choices."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from approvals.delivery.transports.slack import blocks
from approvals.domain.asks import PREVIEW_BODY
from approvals.formats import exact_json, marks, paths
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING, Path
from approvals.formats.schemas import outline
from approvals.formats.schemas.outline import Schema
from approvals.models import Action

ANSWER: Path = ("answer",)

_MOST_FIELDS = 15
_MOST_CHOICES = 100
_LONGEST_DESCRIPTION = 500
_ENTITY = re.compile("&(?:amp|lt|gt);")


@dataclass(frozen=True)
class Field:
    path: Path
    value: Json  # what it starts with; MISSING if that is nothing
    is_number: bool = False
    choices: tuple[tuple[str, Json], ...] = ()  # each one's label and value
    description: str = ""
    is_optional: bool = False  # left empty, it is left out

    @property
    def name(self) -> str:
        return paths.join(self.path)


def of(action: Action) -> list[Field]:
    """Empty if there is nothing to fill in, or if it needs the desk. What has no field stays as it is."""
    answer = _answer_fields(action) if action.is_question else []
    if answer is None:
        return []
    edits = list(islice(_edit_fields(action), _MOST_FIELDS + 1))
    return answer + (edits if len(edits) <= _MOST_FIELDS else [])


def _edit_fields(action: Action) -> Iterator[Field]:
    ask, current = action.asked, action.current
    editable, root = set(map(paths.split, ask.editable or ())), ask.payload_schema
    preview: tuple[Path, Json, Schema] = (PREVIEW_BODY, current.preview["body"], {})
    for path, value, schema in [preview, *_leaves(("payload",), current.payload, root, root)]:
        is_editable = any(path[:length] in editable for length in range(1, len(path) + 1))
        if is_editable and value is not None and (field := _field(path, value, schema, root)):
            yield field


def _leaves(path: Path, value: Json, node: Json, root: Json) -> Iterator[tuple[Path, Json, Schema]]:
    schema = outline.resolve(node, root)
    if not isinstance(value, (dict, list)):
        yield path, value, schema
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves((*path, str(key)), item, outline.member(schema, key), root)


def _answer_fields(action: Action) -> list[Field] | None:
    """None unless every part of the answer has a field."""
    root, given = action.asked.answer_schema, action.current.answer
    schema = outline.resolve(root, root)
    nodes = {(*ANSWER, key): node for key, node in outline.properties(schema).items()} or {ANSWER: root}
    has_alternatives = (schema.get("oneOf") or schema.get("anyOf")) and not _choices(schema, root)
    if len(nodes) > _MOST_FIELDS or has_alternatives:  # such as drafts, which a lone field would not show
        return None
    found = []
    for path, node in nodes.items():
        own = outline.resolve(node, root)
        value = own.get("default", MISSING) if given is None else paths.lookup(given, path[1:])
        is_optional = path != ANSWER and not outline.requires(schema, path[-1])
        if not (field := _field(path, MISSING if value is None else value, own, root, is_optional)):
            return None
        found.append(field)
    return found


def _field(path: Path, value: Json, schema: Schema, root: Json, is_optional: bool = False) -> Field | None:
    kinds = outline.types(schema) - {"null"} if value is MISSING else {exact_json.type_name(value)}
    choices = _choices(schema, root) or ([("true", True), ("false", False)] if kinds == {"boolean"} else [])
    name, title, description = paths.join(path), schema.get("title"), schema.get("description")
    words = "\n".join(one for one in (title, description) if isinstance(one, str) and one.strip())
    if not blocks.fits_a_label(name) or blocks.length(words) > _LONGEST_DESCRIPTION or marks.concerns(words):
        return None
    if choices:
        is_among = value is MISSING or any(exact_json.same(value, one) for _, one in choices)
        fits = is_among and len(choices) <= _MOST_CHOICES and all(blocks.fits_a_label(c) for c, _ in choices)
    else:
        fits = kinds in ({"string"}, {"number"}) and (value is MISSING or _survives_a_field(value))
    return Field(path, value, kinds == {"number"}, tuple(choices), words, is_optional) if fits else None


def _choices(schema: Schema, root: Json) -> list[tuple[str, Json]]:
    """A label is the value's JSON. The agent writes the titles too, so one never replaces it."""
    forms = schema.get("oneOf") or schema.get("anyOf")
    if isinstance(listed := schema.get("enum"), list):
        forms = [{"const": one} for one in listed]
    resolved = [outline.resolve(one, root) for one in (forms if isinstance(forms, list) else [schema])]
    if not all("const" in one for one in resolved):
        return []
    titled = ((one.get("title"), one["const"]) for one in resolved if one["const"] is not None)
    return [(exact_json.dumps(value) + (f" ({title})" if title else ""), value) for title, value in titled]


def _survives_a_field(value: Json) -> bool:
    """Slack may hand back an emoji by its name, and an entity as its character."""
    text = value if isinstance(value, str) else exact_json.dumps(value)
    has_emoji = any(ord(one) > 0xFFFF or unicodedata.category(one) == "So" or one == "\ufe0f" for one in text)
    is_altered = has_emoji or _ENTITY.search(text) or marks.concerns(text)
    return blocks.length(text) <= blocks.LONGEST_TEXT and not is_altered
