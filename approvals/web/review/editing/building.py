"""Chooses a control for each value: from its JSON Schema where there is one, else from the value."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING, Path
from approvals.formats.schemas import outline
from approvals.formats.schemas.outline import Schema
from approvals.web.review.editing import containers, leaves, options
from approvals.web.review.editing.controls import Control, Option, code_of

_MOST_CONTROLS = 250  # past this, objects and lists are edited as JSON
_DEEPEST = 6  # also what ends a schema that refers to itself
_MOST_BUTTONS = 12
_ROOMY_LENGTH = 200


@dataclass(kw_only=True)
class _Place:
    """One value in the form, and what its schema and its parent allow it to be."""

    key: str
    value: Json
    schema: Schema
    depth: int
    optional: bool
    required: bool
    is_new: bool

    @property
    def is_absent(self) -> bool:
        return self.value is MISSING or self.value is None

    def blanks(self, empty: Json = MISSING) -> list[Option]:
        return options.blanks(
            self.schema, self.value, empty=empty, optional=self.optional, required=self.required
        )

    def fields(self, empty: Json = MISSING) -> dict[str, Any]:
        """What every control is made with. One that must be written starts as the blank that it may be."""
        description, blanks = self.schema.get("description"), self.blanks(empty)
        return {
            "key": self.key,
            "value": blanks[0].value if self.value is MISSING and blanks else self.value,
            "title": _title(self.schema, self.key),
            "description": description[:1000] if isinstance(description, str) else None,
            "required": self.required and "null" not in outline.types(self.schema),
            "blanks": blanks,
        }


class Builder:
    def __init__(self, root: Json, *, is_answer: bool = False) -> None:
        self._root = root
        self._is_answer = is_answer
        self._left = _MOST_CONTROLS

    def around(
        self,
        key: str,
        value: Json,
        node: Json,
        editable: Set[Path],
        depth: int = 0,
        *,
        optional: bool = False,
    ) -> Control:
        """Controls for the `editable` paths below `value`, with the rest of it in place around them."""
        if () in editable or depth > _DEEPEST * 2:
            return self.control(key, value, node, depth=depth, optional=optional)
        schema = outline.resolve(node, self._root)
        members = list(self._members_around(value, schema, editable, depth))
        return containers.Group(
            key=key, value=value, members=members, title=_title(schema, key), takes_new_keys=True
        )

    def control(
        self,
        key: str,
        value: Json,
        node: Json,
        *,
        depth: int = 0,
        optional: bool = False,
        required: bool = False,
        is_new: bool = False,
    ) -> Control:
        """`optional` may be left out; `required` must be written; `is_new` starts from its defaults."""
        self._left -= 1
        schema = outline.resolve(node, self._root)
        if is_new:
            value = schema.get("default", schema.get("const", MISSING))
        place = _Place(
            key=key,
            value=value,
            schema=schema,
            depth=depth,
            optional=optional,
            required=required,
            is_new=is_new,
        )
        if listed := options.listed(schema, self._root):
            return self._choice(place, listed)
        match _kind(place):
            case "boolean":
                return self._boolean(place)
            case "number":
                return leaves.Number(**place.fields())
            case "string":
                return _string(place)
            case "array" if depth < _DEEPEST:
                return self._array(place)
            case "object" if depth < _DEEPEST:
                return self._object(place)
        return leaves.Source(**place.fields())

    def _members_around(
        self, value: Json, schema: Schema, editable: Set[Path], depth: int
    ) -> Iterator[Control]:
        below: dict[str, set[Path]] = {}
        for path in editable:
            below.setdefault(path[0], set()).add(path[1:])
        members: dict[str | int, Json] = dict(enumerate(value)) if isinstance(value, list) else {}
        if isinstance(value, dict):
            # An editable key that a colleague left out can be put back.
            removed = [key for key in outline.properties(schema) if () in below.get(key, ())]
            absent = [
                key for key in (*removed, *outline.defaults(schema, self._root, value)) if key not in value
            ]
            members = {**value, **dict.fromkeys(absent, MISSING)}

        for is_open, stretch in groupby(members, lambda key: str(key) in below):
            if is_open:
                for key in stretch:
                    node, optional = outline.member(schema, key), _is_optional(schema, key)
                    yield self.around(
                        str(key), members[key], node, below[str(key)], depth + 1, optional=optional
                    )
            else:
                keys = list(stretch)
                held = {str(key): members[key] for key in keys if members[key] is not MISSING}
                part = {"properties": {str(key): outline.member(schema, key) for key in keys}}
                yield containers.Fixed(key="", value=held, schema=part, root=self._root)

    def _choice(self, place: _Place, listed: list[Option]) -> Control:
        fields = place.fields()
        offered = {code_of(one.value): one for one in listed}
        if not place.is_absent and code_of(place.value) not in offered:
            offered = {code_of(place.value): options.option(place.value)} | offered
        for blank in fields.pop("blanks"):
            offered.setdefault(code_of(blank.value), blank)
        as_buttons = self._is_answer and len(listed) <= _MOST_BUTTONS
        return leaves.Choice(options=list(offered.values()), as_buttons=as_buttons, **fields)

    def _boolean(self, place: _Place) -> Control:
        if self._is_answer and not place.depth:
            return self._choice(place, [Option(True, "Yes"), Option(False, "No")])
        # An empty box reads as false, so it cannot stand for null or for a key that is left out.
        if "null" in outline.types(place.schema) or (place.is_absent and not place.is_new):
            return self._choice(place, [options.option(True), options.option(False)])
        fields = place.fields()
        fields.update(value=place.value is True, blanks=())
        return leaves.Switch(**fields)

    def _array(self, place: _Place) -> Control:
        schema, depth, items = place.schema, place.depth, [] if place.is_absent else place.value
        if len(items) > self._left:
            return leaves.Source(**place.fields())
        listed = options.listed(outline.resolve(schema.get("items"), self._root), self._root)
        held = set(map(code_of, items)) if listed else set()
        if listed and len(held) == len(items) and held <= {code_of(one.value) for one in listed}:
            return leaves.Choices(options=listed, **place.fields(empty=[]))
        members = [
            self.control(str(index), item, outline.member(schema, index), depth=depth + 1)
            for index, item in enumerate(items)
        ]
        shape = schema.get("items") or (_shape_of(items[-1], depth) if items else None)
        new_item = self.control("new", MISSING, shape, depth=depth + 1, required=True, is_new=True)
        return containers.Items(members=members, new_item=new_item, **place.fields(empty=[]))

    def _object(self, place: _Place) -> Control:
        schema, held = place.schema, {} if place.is_absent else place.value
        keys = dict.fromkeys([*held, *outline.properties(schema)])
        if len(keys) > self._left or not (keys or "properties" in schema):
            return leaves.Source(**place.fields())
        members = [
            self.control(
                key,
                held.get(key, MISSING),
                outline.member(schema, key),
                depth=place.depth + 1,
                optional=_is_optional(schema, key),
                required=(place.is_absent or self._is_answer) and outline.requires(schema, key),
                is_new=place.is_absent,
            )
            for key in keys
        ]
        fields = place.fields()
        if place.value is MISSING and (place.required or (place.is_new and _is_prefilled(members))):
            fields["value"] = {one.key: one.value for one in members if one.value is not MISSING}
        takes_new_keys = not place.depth and "null" not in outline.types(schema)
        return containers.Group(members=members, takes_new_keys=takes_new_keys, **fields)


def _string(place: _Place) -> Control:
    schema = place.schema
    is_date = schema.get("format") == "date"
    if is_date if place.is_absent else (is_date or not schema) and leaves.Date.fits(place.value):
        return leaves.Date(**place.fields())
    longest = schema.get("maxLength")
    roomy = not place.depth or (isinstance(longest, int) and longest > _ROOMY_LENGTH)
    return leaves.Text(
        roomy=roomy or schema.get("format") in ("textarea", "multi-line"), **place.fields(empty="")
    )


def _is_optional(schema: Schema, key: str | int) -> bool:
    """Only a schema can say so. A key that it does not speak of stays."""
    is_described = isinstance(key, str) and isinstance(outline.member(schema, key), dict)
    return is_described and not outline.requires(schema, str(key))


def _is_prefilled(members: list[Control]) -> bool:
    """An optional group starts filled in if it has defaults to show, and needs nothing more."""
    if any(one.required and one.value is MISSING for one in members):
        return False
    return any(not one.starts_blank and one.value is not False for one in members)


def _kind(place: _Place) -> str | None:
    """None where the schema allows several types and no value picks one, or the two disagree."""
    declared = outline.types(place.schema) - {"null"}
    if place.is_absent:
        return next(iter(declared)) if len(declared) == 1 else None
    kind = exact_json.type_name(place.value)
    return kind if kind in declared or not declared else None


def _title(schema: Schema, key: str) -> str | None:
    title = schema.get("title")
    return title[:200] if isinstance(title, str) and title.strip() and title != key else None


def _shape_of(sample: Json, depth: int) -> Schema:
    """A schema for another item like this one."""
    if sample is None or depth > _DEEPEST:
        return {}
    if isinstance(sample, dict):
        properties = {key: _shape_of(item, depth + 1) for key, item in sample.items()}
        filled = [key for key, item in sample.items() if item not in (None, "")]
        return {"type": "object", "properties": properties, "required": filled}
    if isinstance(sample, list) and sample:
        return {"type": "array", "items": _shape_of(sample[-1], depth + 1)}
    return {"type": exact_json.type_name(sample)}
