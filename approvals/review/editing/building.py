"""Chooses a control for each value: from its JSON Schema where there is one, else from the value."""

from collections.abc import Set
from itertools import groupby
from typing import Any

from approvals.review.editing import containers, leaves
from approvals.review.editing.controls import Control
from approvals.review.editing.leaves import Option
from approvals.rules import exact_json, schemas
from approvals.rules.exact_json import Json
from approvals.rules.paths import MISSING, Path

Schema = dict[str, Any]

_MOST_CONTROLS = 250  # past this, objects and lists are edited as JSON
_DEEPEST = 6  # also what ends a schema that refers to itself
_MOST_OPTIONS = 500
_MOST_BUTTONS = 12
_ROOMY_LENGTH = 200


class Builder:
    def __init__(self, root: Json, *, is_answer: bool = False) -> None:
        self._root = root
        self._is_answer = is_answer
        self._left = _MOST_CONTROLS

    def around(self, key: str, value: Json, node: Json, editable: Set[Path], depth: int = 0) -> Control:
        """Controls for the `editable` paths below `value`, with the rest of it in place around them."""
        if () in editable:
            return self.control(key, value, node, depth=depth)
        schema = self._resolve(node)
        below: dict[str, set[Path]] = {}
        for path in editable:
            below.setdefault(path[0], set()).add(path[1:])
        members: list[Control] = []
        for is_open, stretch in groupby(_members(value).items(), lambda member: member[0] in below):
            if not is_open:
                rest = dict(stretch)
                titles = {name: {"title": self._resolve(_child(schema, name)).get("title")} for name in rest}
                members.append(containers.Fixed(key="", value=rest, schema={"properties": titles}))
                continue
            for name, item in stretch:
                inner = below[name] if depth < _DEEPEST * 2 else {()}
                members.append(self.around(name, item, _child(schema, name), inner, depth + 1))
        return containers.Group(key=key, value=value, members=members, title=_title(schema, key))

    def control(
        self,
        key: str,
        value: Json,
        node: Json,
        *,
        depth: int = 0,
        is_new: bool = False,
        required: bool = False,
    ) -> Control:
        """`is_new` is for what the reviewer writes from nothing, where defaults and `required` apply."""
        self._left -= 1
        schema = self._resolve(node)
        kinds = _kinds(schema)
        if is_new and value is MISSING:
            value = schema.get("default", schema.get("const", MISSING))
        description = schema.get("description")
        common: dict[str, Any] = {
            "key": key,
            "value": value,
            "title": _title(schema, key),
            "description": description[:1000] if isinstance(description, str) else None,
            "required": required,
            "nullable": "null" in kinds,
        }
        is_absent = value is MISSING or value is None
        kind = _kind(value, kinds - {"null"})
        options = self._options(schema)
        if kind == "boolean" and self._is_answer and not depth:
            options = [Option(True, "Yes"), Option(False, "No")]
        elif kind == "boolean" and (value is None or (is_absent and not is_new)):
            options = [Option(True, "true"), Option(False, "false")]  # an empty box would read as false
        if options:
            if not is_absent and not any(exact_json.same(value, one.value) for one in options):
                options.insert(0, Option(value, _label(value)))
            as_buttons = self._is_answer and len(options) <= _MOST_BUTTONS
            return leaves.Choice(options=options, as_buttons=as_buttons, **common)

        match kind:
            case "boolean":
                common["value"] = value is True
                return leaves.Switch(**common)
            case "number":
                return leaves.Number(**common)
            case "string":
                return self._string(schema, common, is_absent=is_absent, is_whole=not depth)
            case "array" if depth < _DEEPEST:
                return self._array(schema, common, [] if is_absent else value, depth)
            case "object" if depth < _DEEPEST:
                return self._object(schema, common, {} if is_absent else value, depth, is_new=is_new)
        return leaves.Source(**common)

    def _string(self, schema: Schema, common: dict[str, Any], *, is_absent: bool, is_whole: bool) -> Control:
        is_date = schema.get("format") == "date"
        if is_date if is_absent else (is_date or not schema) and leaves.Date.fits(common["value"]):
            return leaves.Date(**common)
        longest = schema.get("maxLength")
        roomy = is_whole or (isinstance(longest, int) and longest > _ROOMY_LENGTH)
        return leaves.Text(roomy=roomy or schema.get("format") in ("textarea", "multi-line"), **common)

    def _array(self, schema: Schema, common: dict[str, Any], items: list[Json], depth: int) -> Control:
        if len(items) > self._left:
            return leaves.Source(**common)
        options = self._options(self._resolve(schema.get("items")))
        held = set(map(exact_json.fingerprint, items))
        offered = {exact_json.fingerprint(one.value) for one in options}
        if options and len(held) == len(items) and held <= offered:
            if common["required"] and common["value"] is MISSING:
                common["value"] = []
            return leaves.Choices(options=options, **common)
        members = [
            self.control(key, item, _child(schema, key), depth=depth + 1)
            for key, item in _members(items).items()
        ]
        shape = schema.get("items") or (_shape_of(items[-1], depth) if items else None)
        blank = self.control("new", MISSING, shape, depth=depth + 1, is_new=True, required=True)
        return containers.Items(members=members, blank=blank, **common)

    def _object(
        self, schema: Schema, common: dict[str, Any], held: dict[str, Json], depth: int, *, is_new: bool
    ) -> Control:
        declared, required = schema.get("properties"), schema.get("required")
        keys = dict.fromkeys([*held, *(declared if isinstance(declared, dict) else ())])
        if len(keys) > self._left or not (keys or isinstance(declared, dict)):
            return leaves.Source(**common)
        members = [
            self.control(
                key,
                held.get(key, MISSING),
                _child(schema, key),
                depth=depth + 1,
                is_new=is_new and not held,
                required=is_new and isinstance(required, list) and key in required,
            )
            for key in keys
        ]
        return containers.Group(members=members, takes_new_keys=not (depth or common["nullable"]), **common)

    def _resolve(self, node: Json) -> Schema:
        schema = schemas.resolve(node, self._root)
        match schema.get("anyOf") or schema.get("oneOf"):
            case [form, {"type": "null"}] | [{"type": "null"}, form]:  # how an optional value is written
                inner = schemas.resolve(form, self._root)
                outer = {word: value for word, value in schema.items() if word not in ("anyOf", "oneOf")}
                return inner | outer | {"type": [*_kinds(inner), "null"]}
        return schema

    def _options(self, schema: Schema) -> list[Option]:
        listed, forms = schema.get("enum"), schema.get("oneOf") or schema.get("anyOf")
        if isinstance(listed, list) and len(listed) <= _MOST_OPTIONS:
            names = schema.get("enumNames")
            named = names if isinstance(names, list) and len(names) == len(listed) else [None] * len(listed)
            return [Option(one, _label(one, name)) for one, name in zip(listed, named, strict=True)]
        if isinstance(forms, list) and len(forms) <= _MOST_OPTIONS:
            resolved = [schemas.resolve(form, self._root) for form in forms]
            if all("const" in form for form in resolved):
                return [Option(form["const"], _label(form["const"], form.get("title"))) for form in resolved]
        return []


def _members(value: Json) -> dict[str, Json]:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _child(schema: Schema, key: str) -> Json:
    properties, prefix = schema.get("properties"), schema.get("prefixItems")
    if isinstance(properties, dict):
        return properties.get(key)
    if isinstance(prefix, list):
        return _members(prefix).get(key, schema.get("items"))
    return schema.get("items") or schema.get("additionalProperties")


def _kinds(schema: Schema) -> set[str]:
    declared = schema.get("type") or ("object" if "properties" in schema else [])
    named = declared if isinstance(declared, list) else [declared]
    return {"number" if kind == "integer" else kind for kind in named if isinstance(kind, str)}


def _kind(value: Json, declared: set[str]) -> str | None:
    """None where the schema allows several types and no value picks one, or the two disagree."""
    if value is MISSING or value is None:
        return next(iter(declared)) if len(declared) == 1 else None
    kind = exact_json.type_name(value)
    return kind if kind in declared or not declared else None


def _title(schema: Schema, key: str) -> str | None:
    title = schema.get("title")
    return title[:200] if isinstance(title, str) and title.strip() and title != key else None


def _label(value: Json, title: Json = None) -> str:
    """The agent writes the titles too, so one never stands in for the value that would be sent."""
    spelled = value if isinstance(value, str) and value.strip() else exact_json.dumps(value)
    if not isinstance(title, str) or not title.strip():
        return spelled
    return title if title.casefold() == spelled.casefold().replace("_", " ") else f"{title} ({spelled})"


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
