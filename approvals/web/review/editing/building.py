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
_MULTILINE_LENGTH = 200


@dataclass(kw_only=True)
class _FieldSpec:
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

    def fields(self, empty: Json = MISSING) -> dict[str, Any]:
        """The arguments of every control. A missing value starts as its first allowed blank."""
        blanks = options.blanks(
            self.schema, self.value, empty=empty, optional=self.optional, required=self.required
        )
        return {
            "key": self.key,
            "value": blanks[0].value if self.value is MISSING and blanks else self.value,
            **labels(self.key, self.schema),
            "required": self.required and "null" not in outline.types(self.schema),
            "blanks": blanks,
        }


class ControlBuilder:
    def __init__(self, root: Json, *, is_answer: bool = False, most_controls: int = _MOST_CONTROLS) -> None:
        self._root = root
        self._is_answer = is_answer
        self._controls_left = most_controls

    def partly_editable(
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
        members = list(self._partly_editable_members(value, schema, editable, depth))
        return containers.GroupControl(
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
        """`optional` may be left out; `required` must be filled in; `is_new` starts from its defaults."""
        self._controls_left -= 1
        schema = outline.resolve(node, self._root)
        if is_new:
            value = schema.get("default", schema.get("const", MISSING))
        spec = _FieldSpec(
            key=key,
            value=value,
            schema=schema,
            depth=depth,
            optional=optional,
            required=required,
            is_new=is_new,
        )
        if listed := options.listed(schema, self._root):
            return self._choice(spec, listed)
        match _kind(spec):
            case "boolean":
                return self._boolean(spec)
            case "number":
                return leaves.NumberControl(**spec.fields())
            case "string":
                return _string(spec)
            case "array" if depth < _DEEPEST:
                return self._array(spec)
            case "object" if depth < _DEEPEST:
                return self._object(spec)
        return leaves.JsonControl(**spec.fields())

    def _partly_editable_members(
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

        for is_open, neighbours in groupby(members, lambda key: str(key) in below):
            if is_open:
                for key in neighbours:
                    node, optional = outline.member(schema, key), _is_optional(schema, key)
                    yield self.partly_editable(
                        str(key), members[key], node, below[str(key)], depth + 1, optional=optional
                    )
            else:
                keys = list(neighbours)
                held = {str(key): members[key] for key in keys if members[key] is not MISSING}
                part = {"properties": {str(key): outline.member(schema, key) for key in keys}}
                yield containers.ReadOnlyControl(key="", value=held, schema=part, root=self._root)

    def _choice(self, spec: _FieldSpec, listed: list[Option]) -> Control:
        fields = spec.fields()
        offered = {code_of(one.value): one for one in listed}
        if not spec.is_absent and code_of(spec.value) not in offered:
            offered = {code_of(spec.value): options.option(spec.value)} | offered
        for blank in fields.pop("blanks"):
            offered.setdefault(code_of(blank.value), blank)
        as_buttons = self._is_answer and len(listed) <= _MOST_BUTTONS
        return leaves.ChoiceControl(options=list(offered.values()), as_buttons=as_buttons, **fields)

    def _boolean(self, spec: _FieldSpec) -> Control:
        if self._is_answer and not spec.depth:
            return self._choice(spec, [Option(True, "Yes"), Option(False, "No")])
        # An empty box reads as false, so it cannot stand for null or for a key that is left out.
        if "null" in outline.types(spec.schema) or (spec.is_absent and not spec.is_new):
            return self._choice(spec, [options.option(True), options.option(False)])
        fields = spec.fields()
        fields.update(value=spec.value is True, blanks=())
        return leaves.CheckboxControl(**fields)

    def _array(self, spec: _FieldSpec) -> Control:
        schema, depth, items = spec.schema, spec.depth, [] if spec.is_absent else spec.value
        if len(items) > self._controls_left:
            return leaves.JsonControl(**spec.fields())
        listed = options.listed(outline.resolve(schema.get("items"), self._root), self._root)
        held = set(map(code_of, items)) if listed else set()
        if listed and len(held) == len(items) and held <= {code_of(one.value) for one in listed}:
            return leaves.MultipleChoiceControl(options=listed, **spec.fields(empty=[]))
        members = [
            self.control(str(index), item, outline.member(schema, index), depth=depth + 1)
            for index, item in enumerate(items)
        ]
        shape = schema.get("items") or (_shape_of(items[-1], depth) if items else None)
        new_item = self.control("new", MISSING, shape, depth=depth + 1, required=True, is_new=True)
        return containers.ListControl(members=members, new_item=new_item, **spec.fields(empty=[]))

    def _object(self, spec: _FieldSpec) -> Control:
        schema, held = spec.schema, {} if spec.is_absent else spec.value
        keys = dict.fromkeys([*held, *outline.properties(schema)])
        if len(keys) > self._controls_left or not (keys or "properties" in schema):
            return leaves.JsonControl(**spec.fields())
        members = [
            self.control(
                key,
                held.get(key, MISSING),
                outline.member(schema, key),
                depth=spec.depth + 1,
                optional=_is_optional(schema, key),
                required=(spec.is_absent or self._is_answer) and outline.requires(schema, key),
                is_new=spec.is_absent,
            )
            for key in keys
        ]
        fields = spec.fields()
        if spec.value is MISSING and (spec.required or (spec.is_new and _is_prefilled(members))):
            fields["value"] = {one.key: one.value for one in members if one.value is not MISSING}
        takes_new_keys = not spec.depth and "null" not in outline.types(schema)
        return containers.GroupControl(members=members, takes_new_keys=takes_new_keys, **fields)


def labels(key: str, schema: Schema) -> dict[str, Any]:
    """A control's `title` and `description`."""
    description = schema.get("description")
    return {
        "title": _title(schema, key),
        "description": description[:1000] if isinstance(description, str) else None,
    }


def _string(spec: _FieldSpec) -> Control:
    schema = spec.schema
    is_date = schema.get("format") == "date"
    if is_date if spec.is_absent else (is_date or not schema) and leaves.DateControl.fits(spec.value):
        return leaves.DateControl(**spec.fields())
    longest = schema.get("maxLength")
    multiline = not spec.depth or (isinstance(longest, int) and longest > _MULTILINE_LENGTH)
    return leaves.TextControl(
        multiline=multiline or schema.get("format") in ("textarea", "multi-line"), **spec.fields(empty="")
    )


def _is_optional(schema: Schema, key: str | int) -> bool:
    """Only a schema can say so. A key that it does not describe cannot be left out."""
    is_described = isinstance(key, str) and isinstance(outline.member(schema, key), dict)
    return is_described and not outline.requires(schema, str(key))


def _is_prefilled(members: list[Control]) -> bool:
    """An optional group starts filled in if it has defaults to show, and needs nothing more."""
    if any(one.required and one.value is MISSING for one in members):
        return False
    return any(not one.starts_blank and one.value is not False for one in members)


def _kind(spec: _FieldSpec) -> str | None:
    """None where the schema allows several types and no value picks one, or the two disagree."""
    declared = outline.types(spec.schema) - {"null"}
    if spec.is_absent:
        return next(iter(declared)) if len(declared) == 1 else None
    kind = exact_json.type_name(spec.value)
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
