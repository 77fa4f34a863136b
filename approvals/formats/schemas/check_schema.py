"""Whether a schema can be used, found out when the agent sends it and not when a reviewer edits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import islice, takewhile
from typing import Any

from jsonschema_specifications import REGISTRY as METASCHEMAS  # type: ignore[import-untyped]
from referencing import Specification
from referencing.jsonschema import DRAFT201909, DRAFT202012

from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json
from approvals.formats.paths import Path
from approvals.formats.schemas import budget, formats, messages, patterns, references, trimming, validation
from approvals.formats.schemas.keywords import SKIPPED, Schema
from approvals.formats.schemas.private_api import Validator
from approvals.formats.schemas.validation import Fault

LENIENT = "x-hitl-lenient"

# Tried in turn on a lenient schema that is too large: how many keywords to keep, and the share of time.
_TRIM_LEVELS = ((5000, 0.6), (200, 0.2), (0, 0.2))
_NAME_MAPS = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}


@dataclass(frozen=True)
class CheckedSchema:
    schema: Json  # as it is applied
    draft: Specification[Any]
    faults: list[Fault]
    unchecked: list[Path]  # of keywords


def check(schema: Json) -> CheckedSchema:
    encoded = exact_json.encode(schema)
    is_lenient = isinstance(schema, dict) and schema.get(LENIENT) is True
    if len(encoded) > trimming.LARGEST_BYTES:
        too_large = f"A schema may take {trimming.LARGEST_BYTES // 1024} KiB at most."
        return _check_trimmed(encoded) if is_lenient else _refused(schema, too_large)
    checked = _check_whole(encoded, is_lenient)
    return _check_trimmed(encoded) if is_lenient and checked.faults else checked


@lru_cache(maxsize=128)  # an agent sends the same few schemas again and again
def _check_whole(encoded: bytes, is_lenient: bool) -> CheckedSchema:
    return _within_budget(exact_json.loads(encoded.decode()), is_lenient)


@lru_cache(maxsize=16)
def _check_trimmed(encoded: bytes) -> CheckedSchema:
    for most, share in _TRIM_LEVELS:
        schema = exact_json.loads(encoded.decode())
        part, lost = trimming.trimmed(schema, references.draft_of(schema), most=most)
        if not (checked := _within_budget(part, is_lenient=True, share=share)).faults:
            return replace(checked, unchecked=list(dict.fromkeys(lost + checked.unchecked)))
    return checked


def _within_budget(schema: Json, is_lenient: bool, share: float = 1) -> CheckedSchema:
    try:
        with budget.limited(share):
            return _check(schema, is_lenient)
    except (budget.Exhausted, RecursionError):
        return _refused(schema, "The schema is too large or complex to check.")
    except references.LEADS_NOWHERE:
        return _refused(schema, "The schema has a malformed `$id`, `$schema` or subschema.")


def _refused(schema: Json, fault: str) -> CheckedSchema:
    return CheckedSchema(schema, references.draft_of(schema), [((), fault)], [])


def _check(schema: Json, is_lenient: bool) -> CheckedSchema:
    draft = references.draft_of(schema)
    skipped: list[Path] = []
    while True:  # until no fault can be skipped, or the budget ends
        inspection = _Inspection(schema, draft)
        faults = list(islice(inspection.faults(), validation.MOST_FAULTS))
        if draft is DRAFT202012 and any(_is_old_tuple(schema, path) for path, _ in faults):
            draft = DRAFT201909
        elif is_lenient and faults and all(path for path, _ in faults):
            skipped += filter(None, [_skip(schema, path) for path, _ in faults])
        else:
            return CheckedSchema(schema, draft, faults, list(dict.fromkeys(skipped + inspection.unchecked)))


def _is_old_tuple(root: Json, path: Path) -> bool:
    """`items` as a list, which pydantic 1 and Zod 3 write without naming a draft that has it."""
    is_list = path[-1:] == ("items",) and isinstance(paths.lookup(root, path), list)
    return is_list and references.declared_draft(root) is None


def _skip(root: Schema, path: Path) -> Path | None:
    """Removes the keyword that holds a fault, and returns its path. None if it is already gone."""
    if paths.lookup(root, path) is paths.MISSING:
        return None
    while not isinstance(holder := paths.lookup(root, path[:-1]), dict):
        path = path[:-1]
    # In `properties.properties.type`, the second word is a field's name.
    if len(list(takewhile(_NAME_MAPS.__contains__, reversed(path[:-1])))) % 2:
        holder[path[-1]] = {SKIPPED: True}
    else:
        del holder[path[-1]]
        holder[SKIPPED] = True
    return path


class _Inspection:
    """One pass over a schema: its form, then its patterns and references, then its cycles."""

    def __init__(self, root: Json, draft: Specification[Any]) -> None:
        self.root = root
        self.draft = draft
        self.places = dict(_places(root, ())) if isinstance(root, (dict, list)) else {}
        self.applies: dict[int, list[int]] = {}  # the schemas that each one applies to the same value
        self.unchecked: list[Path] = []

    def faults(self) -> Iterator[Fault]:
        if malformed := self._malformed(self.root):
            yield from malformed
            return
        referred = [(self.root, references.resolver_for(self.root, self.draft))]
        for schema, resolver in referred:  # grows as references are found
            if id(schema) in self.applies:
                continue
            # A reference may lead to a place that the metaschema does not take for a schema.
            if schema is not self.root and (malformed := self._malformed(schema)):
                self.applies[id(schema)] = []
                yield from malformed
            else:
                yield from self._walk(schema, resolver, referred)
        try:
            TopologicalSorter(self.applies).prepare()
        except CycleError as error:
            yield self.places[error.args[1][0]], "Refers to itself without end."

    def _malformed(self, schema: Json) -> list[Fault]:
        place = self.places.get(id(schema), ())
        faults = validation.check(_metaschema_validator(self.draft), schema)
        return [(place + path, message) for path, message in faults]

    def _walk(self, schema: Json, resolver: references.Resolver, referred: list[Any]) -> Iterator[Fault]:
        if not isinstance(schema, dict) or id(schema) in self.applies:
            return
        budget.spend()
        place = self.places[id(schema)]
        applies = self.applies[id(schema)] = [id(one) for one in _applied_in_place(schema)]
        if "$schema" in schema and not references.declared_draft(schema):
            yield (*place, "$schema"), "Must name draft 4, 6, 7, 2019-09 or 2020-12 of JSON Schema."
        yield from self._pattern_faults(schema, place)
        if _has_unchecked_format(schema):
            self.unchecked.append((*place, "format"))

        for keyword in ("$ref", "$dynamicRef"):
            if keyword not in schema:
                continue
            if (target := _lookup(schema[keyword], resolver)) is None:
                reference = messages.quote(schema[keyword])
                yield (*place, keyword), f"{reference} is not a part of this schema, and nothing is fetched."
            else:
                applies.append(id(target.contents))
                referred.append((target.contents, target.resolver))

        for child in self.draft.subresources_of(schema):
            if isinstance(child, dict):
                yield from self._walk(
                    child, resolver.in_subresource(self.draft.create_resource(child)), referred
                )

    def _pattern_faults(self, schema: Schema, place: Path) -> Iterator[Fault]:
        found = [("patternProperties", pattern) for pattern in schema.get("patternProperties", ())]
        if "pattern" in schema:
            found.append(("pattern", schema["pattern"]))
        for keyword, pattern in found:
            try:
                if patterns.compiled(pattern, validation.has_unicode_words(self.root)) is None:
                    self.unchecked.append((*place, keyword))
            except patterns.MalformedPattern as error:
                yield (*place, keyword), f"Not a regular expression: {error}."


def _places(value: Json, path: Path) -> Iterator[tuple[int, Path]]:
    if isinstance(value, dict):
        yield id(value), path
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, (dict, list)):
            budget.spend()
            yield from _places(item, (*path, str(key)))


def _lookup(reference: Json, resolver: references.Resolver) -> Any:
    try:
        target = resolver.lookup(reference)
    except references.LEADS_NOWHERE:
        return None
    return target if isinstance(target.contents, (dict, bool)) else None


def _applied_in_place(schema: Schema) -> Iterator[Json]:
    yield from (schema[keyword] for keyword in ("not", "if", "then", "else") if keyword in schema)
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from schema.get(keyword, ())


def _has_unchecked_format(schema: Schema) -> bool:
    """Zod names a format beside the pattern that defines it, and OpenAPI gives formats to numbers."""
    is_unknown = "format" in schema and schema["format"] not in {*formats.FORMATS, *formats.HINTS}
    return is_unknown and schema.keys().isdisjoint({"pattern", "allOf"}) and schema.get("type") == "string"


@cache
def _metaschema_validator(draft: Specification[Any]) -> Validator:
    """The draft's metaschema with its vocabularies merged into one, which checks several times faster."""
    meta = dict(validation.STOCK[draft.name].META_SCHEMA)
    for part in meta.pop("allOf", ()):
        vocabulary = METASCHEMAS.resolver(meta["$id"]).lookup(part["$ref"]).contents
        for keyword in ("properties", "$defs"):
            meta[keyword] = meta.get(keyword, {}) | vocabulary.get(keyword, {})
    if "$id" in meta:  # after draft 4, whose flags OpenAPI 3.0 has kept
        either = {"type": ["number", "boolean"]}
        meta["properties"] = meta["properties"] | {"exclusiveMinimum": either, "exclusiveMaximum": either}
    text = exact_json.dumps(meta)
    text = re.sub(r'"\$(?:dynamic|recursive)Ref":"#\w*"', '"$ref":"#"', text)
    text = re.sub(r'"\$ref":"meta/[\w-]+#', '"$ref":"#', text)
    return validation.validator_for(exact_json.loads(text), draft)
