"""Whether a schema can be used, found out when the agent sends it and not when a reviewer edits."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from jsonschema_specifications import REGISTRY as METASCHEMAS  # type: ignore[import-untyped]
from referencing import Specification

from approvals.rules import exact_json
from approvals.rules.exact_json import Json
from approvals.rules.paths import Path
from approvals.rules.schemas import budget, messages, patterns, references, validation
from approvals.rules.schemas.keywords import Schema, Validator
from approvals.rules.schemas.validation import Fault


@lru_cache(maxsize=128)  # an agent sends the same few schemas again and again
def faults(encoded: bytes) -> list[Fault]:
    try:
        with budget.limited():
            return list(islice(_Vetting(exact_json.loads(encoded.decode())).faults(), validation.MOST_FAULTS))
    except (budget.Exhausted, RecursionError):
        return [((), "The schema is too large or complex to check.")]
    except references.LEADS_NOWHERE:
        return [((), "The schema has a malformed `$id`, `$schema` or subschema.")]


class _Vetting:
    def __init__(self, root: Json) -> None:
        self.root = root
        self.draft = references.draft_of(root)
        self.places = dict(_places(root, ()))
        self.applies: dict[int, list[int]] = {}  # the schemas that each one applies to the same value

    def faults(self) -> Iterator[Fault]:
        if malformed := self._malformed(self.root):
            yield from malformed
            return
        referred = [(self.root, references.resolver_for(self.root))]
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
        return [(place + path, message) for path, message in validation.check(_meta(self.draft), schema)]

    def _walk(self, schema: Json, resolver: references.Resolver, referred: list[Any]) -> Iterator[Fault]:
        if not isinstance(schema, dict) or id(schema) in self.applies:
            return
        budget.spend()
        place = self.places[id(schema)]
        applies = self.applies[id(schema)] = [id(one) for one in _applied_in_place(schema)]
        if "$schema" in schema and not references.declared_draft(schema):
            yield (*place, "$schema"), "Must name draft 4, 6, 7, 2019-09 or 2020-12 of JSON Schema."
        yield from _pattern_faults(schema, place)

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


def _places(value: Json, path: Path) -> Iterator[tuple[int, Path]]:
    if isinstance(value, dict):
        yield id(value), path
    for key, item in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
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


def _pattern_faults(schema: Schema, place: Path) -> Iterator[Fault]:
    found = [("patternProperties", pattern) for pattern in schema.get("patternProperties", ())]
    if "pattern" in schema:
        found.append(("pattern", schema["pattern"]))
    for keyword, pattern in found:
        try:
            patterns.compiled(pattern)
        except patterns.Unsupported as error:
            advice = "Patterns run on RE2: no back-references, and look-ahead only right after a leading ^."
            yield (*place, keyword), f"Cannot use this pattern ({error}). {advice}"


@cache
def _meta(draft: Specification[Any]) -> Validator:
    """The draft's metaschema with its vocabularies merged into one, which checks several times faster."""
    meta = dict(validation.STOCK[draft.name].META_SCHEMA)
    for part in meta.pop("allOf", ()):
        vocabulary = METASCHEMAS.resolver(meta["$id"]).lookup(part["$ref"]).contents
        for keyword in ("properties", "$defs"):
            meta[keyword] = meta.get(keyword, {}) | vocabulary.get(keyword, {})
    text = exact_json.dumps(meta)
    text = re.sub(r'"\$(?:dynamic|recursive)Ref":"#\w*"', '"$ref":"#"', text)
    text = re.sub(r'"\$ref":"meta/[\w-]+#', '"$ref":"#', text)
    return validation.validator_for(exact_json.loads(text))
