"""The keywords that replace jsonschema's own. `REPLACEMENTS` says why each is needed."""

import json
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from jsonschema import Draft4Validator, Draft202012Validator, ValidationError
from referencing.jsonschema import lookup_recursive_ref

from approvals.formats.exact_json import Json
from approvals.formats.schemas import budget, messages, patterns, private_api
from approvals.formats.schemas.formats import FORMATS
from approvals.formats.schemas.private_api import Errors, Validator

Schema = dict[str, Any]
Keyword = Callable[[Validator, Json, Json, Schema], Iterable[ValidationError]]

SKIPPED = "x-hitl-skipped"  # stands in for a keyword that had to be removed

_MOST_DIGITS = 1000


def is_whole(value: Json) -> bool:
    if isinstance(value, bool) or not isinstance(value, (int, float, Decimal)):
        return False
    return isinstance(value, int) or _scientific(value)[1] >= 0


def _scientific(number: Json) -> tuple[str, int]:
    """Signed digits with no zero at their end, and the power of ten that scales them."""
    mantissa, _, exponent = f"{Decimal(str(number)):e}".partition("e")
    digits = mantissa.replace(".", "").rstrip("0")
    if digits in ("", "-"):
        return "0", 0
    return digits, int(exponent) - len(digits.lstrip("-")) + 1


def identity(value: Json) -> str:
    """The same for values that JSON Schema calls equal: 1 is 1.0, but not true."""
    if isinstance(value, dict):
        budget.spend(len(value))
        return "{" + ",".join(json.dumps(key) + identity(value[key]) for key in sorted(value)) + "}"
    if isinstance(value, list):
        budget.spend(len(value))
        return "[" + ",".join(map(identity, value)) + "]"
    if value is None or isinstance(value, (str, bool)):
        return json.dumps(value)
    return "{}e{}".format(*_scientific(value))


def _is_among(choices: list[Json], value: Json) -> bool:
    if isinstance(value, str):
        return value in choices
    return identity(value) in map(identity, choices)


def _is_multiple(factor: Json, value: Json) -> bool:
    (digits, power), (factor_digits, factor_power) = _scientific(value), _scientific(factor)
    if max(len(digits), len(factor_digits)) > _MOST_DIGITS:
        raise budget.Exhausted
    if power < factor_power:
        return digits == "0"
    modulus = int(factor_digits)
    return int(digits) * pow(10, power - factor_power, modulus) % modulus == 0


def _is_unique(wanted: bool, items: list[Json]) -> bool:
    return not wanted or len(set(map(identity, items))) == len(items)


def _fits_format(name: str, text: str) -> bool:
    return FORMATS[name][0](text) if name in FORMATS else _pass_unchecked()


def _pass_unchecked(*_: Json) -> bool:
    budget.note_unchecked()
    return True


def _matches(validator: Validator, pattern: str, text: str) -> bool | None:
    return patterns.matches(pattern, text, unicode_words=validator.UNICODE_WORDS)


def _only_for(kind: str, keyword: Keyword) -> Keyword:
    def checked(
        validator: Validator, expected: Json, value: Json, schema: Schema
    ) -> Iterable[ValidationError]:
        return keyword(validator, expected, value, schema) if validator.is_type(value, kind) else ()

    return checked


def _assertion(holds: Callable[[Json, Json], bool]) -> Keyword:
    return lambda validator, expected, value, schema: () if holds(expected, value) else [ValidationError("")]


def _bound(name: str, flag: str) -> Keyword:
    stock: Keyword = Draft4Validator.VALIDATORS[name]
    return lambda validator, bound, value, schema: stock(
        validator, bound, value, {flag: schema.get(flag) is True}
    )


def _exclusive_bound(name: str) -> Keyword:
    stock: Keyword = Draft202012Validator.VALIDATORS[name]
    return lambda validator, bound, *rest: () if isinstance(bound, bool) else stock(validator, bound, *rest)


def _pattern(validator: Validator, pattern: str, text: str, schema: Schema) -> Errors:
    if _matches(validator, pattern, text) is False:
        yield ValidationError("")


def _not(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    if _surely_fits(validator, value, subschema):
        yield ValidationError("")


def _if(validator: Validator, condition: Json, value: Json, schema: Schema) -> Errors:
    fits = _surely_fits(validator, value, condition)
    if fits is None and _fits(validator, value, schema.get("else", True)):
        return
    branch = "else" if fits is False else "then"
    yield from validator.descend(value, schema.get(branch, True), schema_path=branch)


def _one_of(validator: Validator, forms: list[Json], value: Json, schema: Schema) -> Errors:
    failures, fitting = [], []
    for index, form in enumerate(forms):
        unchecked = budget.unchecked_so_far()
        if errors := list(validator.descend(value, form, schema_path=index)):
            failures += errors
        else:
            fitting.append(budget.unchecked_so_far() == unchecked)
    if not fitting:
        yield ValidationError("", context=failures)
    elif sum(fitting) > 1:
        yield ValidationError("")


def _required(validator: Validator, names: list[str], value: Json, schema: Schema) -> Errors:
    for name in names:
        if name not in value:
            yield ValidationError(messages.REQUIRED, validator="required", path=[name])


def _dependent_required(validator: Validator, needs: Schema, value: Json, schema: Schema) -> Errors:
    for name, names in needs.items():
        if name in value:
            yield from _required(validator, names, value, schema)


def _property_names(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    for name in value:
        if not _fits(validator, name, subschema):
            yield ValidationError("This name is not allowed.", validator="propertyNames", path=[name])


def _pattern_properties(validator: Validator, subschemas: Schema, value: Json, schema: Schema) -> Errors:
    for pattern, subschema in subschemas.items():
        for name in value:
            if _matches(validator, pattern, name):
                yield from validator.descend(value[name], subschema, path=name)


def _additional_properties(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    for name in value:
        if not _declares(validator, schema, name):
            yield from validator.descend(value[name], subschema, path=name)


def _unevaluated_properties(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    left = list(value)
    for each in _applied(validator, value):
        if "additionalProperties" in each.schema:
            return
        if each is not validator and "unevaluatedProperties" in each.schema:
            return
        left = [name for name in left if not _declares(each, each.schema, name)]
    for name in left:
        yield from validator.descend(value[name], subschema, path=name)


def _unevaluated_items(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    left = list(range(len(value)))
    for each in _applied(validator, value):
        items = each.schema.get("items", [])
        if not isinstance(items, list) or (items and "additionalItems" in each.schema):
            return
        if each is not validator and "unevaluatedItems" in each.schema:
            return
        prefix = len(each.schema.get("prefixItems", items))
        left = [index for index in left if index >= prefix]
        if "contains" in each.schema:
            left = [index for index in left if not _fits(each, value[index], each.schema["contains"])]
    for index in left:
        yield from validator.descend(value[index], subschema, path=index)


def _declares(validator: Validator, schema: Schema, name: str) -> bool:
    return name in schema.get("properties", ()) or any(
        _matches(validator, pattern, name) is not False for pattern in schema.get("patternProperties", ())
    )


def _fits(validator: Validator, value: Json, schema: Json) -> bool:
    return next(validator.descend(value, schema), None) is None


def _surely_fits(validator: Validator, value: Json, schema: Json) -> bool | None:
    """None if the value fits as far as it could be checked. Negating that would refuse good values."""
    unchecked = budget.unchecked_so_far()
    return _fits(validator, value, schema) and (budget.unchecked_so_far() == unchecked or None)


def _applied(validator: Validator, value: Json) -> Iterator[Validator]:
    """A validator for this schema, and for each other that it applies to the same value."""
    waiting = [validator]
    while waiting:
        current = waiting.pop()
        schema, resolver = current.schema, private_api.resolver_of(current)
        if isinstance(schema, bool):
            continue
        yield current

        targets = [resolver.lookup(schema[key]) for key in ("$ref", "$dynamicRef") if key in schema]
        if "$recursiveRef" in schema:
            targets.append(lookup_recursive_ref(resolver))
        waiting += [private_api.follow(current, target) for target in targets]

        options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        subschemas = [*schema.get("allOf", ()), *(one for one in options if _fits(current, value, one))]
        if isinstance(value, dict):
            subschemas += [one for name, one in schema.get("dependentSchemas", {}).items() if name in value]
        if "if" in schema:
            taken = ("if", "then") if _fits(current, value, schema["if"]) else ("else",)
            subschemas += [schema[key] for key in taken if key in schema]
        waiting += [current.evolve(schema=one) for one in subschemas]


REPLACEMENTS: dict[str, Keyword] = {
    # The stock ones match patterns with `re`, which can take exponential time.
    "pattern": _only_for("string", _pattern),
    "patternProperties": _only_for("object", _pattern_properties),
    "additionalProperties": _only_for("object", _additional_properties),
    "unevaluatedProperties": _only_for("object", _unevaluated_properties),
    # The stock ones round, or compare values outside the budget.
    "const": _assertion(lambda constant, value: _is_among([constant], value)),
    "enum": _assertion(_is_among),
    "multipleOf": _only_for("number", _assertion(_is_multiple)),
    "uniqueItems": _only_for("array", _assertion(_is_unique)),
    # The stock ones report the error at the parent, and not at the field or item.
    "required": _only_for("object", _required),
    "dependentRequired": _only_for("object", _dependent_required),
    "propertyNames": _only_for("object", _property_names),
    "unevaluatedItems": _only_for("array", _unevaluated_items),
    # What cannot be checked passes, and must not be counted as a match by `not`, `if` or `oneOf`.
    SKIPPED: _assertion(_pass_unchecked),
    "format": _only_for("string", _assertion(_fits_format)),
    "not": _not,
    "if": _if,
    "oneOf": _one_of,
    # OpenAPI 3.0 names no draft and writes an exclusive bound as draft 4 does: as a flag beside the bound.
    "minimum": _bound("minimum", flag="exclusiveMinimum"),
    "maximum": _bound("maximum", flag="exclusiveMaximum"),
    "exclusiveMinimum": _exclusive_bound("exclusiveMinimum"),
    "exclusiveMaximum": _exclusive_bound("exclusiveMaximum"),
}
