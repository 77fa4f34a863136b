"""Keywords that jsonschema checks with `re`, in quadratic time, inexactly, or at the parent's path."""

import json
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from jsonschema import ValidationError
from referencing.jsonschema import lookup_recursive_ref

from approvals.rules.exact_json import Json
from approvals.rules.schemas import budget, messages, patterns
from approvals.rules.schemas.formats import FORMATS

Validator = Any  # jsonschema makes its classes at run time
Schema = dict[str, Any]
Errors = Iterator[ValidationError]
Keyword = Callable[[Validator, Json, Json, Schema], Iterable[ValidationError]]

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


def _identity(value: Json) -> str:
    """Alike for values that JSON Schema calls equal: 1 is 1.0, but not true."""
    if isinstance(value, dict):
        budget.spend(len(value))
        return "{" + ",".join(json.dumps(key) + _identity(value[key]) for key in sorted(value)) + "}"
    if isinstance(value, list):
        budget.spend(len(value))
        return "[" + ",".join(map(_identity, value)) + "]"
    if value is None or isinstance(value, (str, bool)):
        return json.dumps(value)
    return "{}e{}".format(*_scientific(value))


def _is_among(choices: list[Json], value: Json) -> bool:
    if isinstance(value, str):
        return value in choices
    return _identity(value) in map(_identity, choices)


def _is_multiple(factor: Json, value: Json) -> bool:
    (digits, power), (factor_digits, factor_power) = _scientific(value), _scientific(factor)
    if max(len(digits), len(factor_digits)) > _MOST_DIGITS:
        raise budget.Exhausted
    if power < factor_power:
        return digits == "0"
    modulus = int(factor_digits)
    return int(digits) * pow(10, power - factor_power, modulus) % modulus == 0


def _is_unique(wanted: bool, items: list[Json]) -> bool:
    return not wanted or len(set(map(_identity, items))) == len(items)


def _fits_format(name: str, text: str) -> bool:
    return name not in FORMATS or FORMATS[name][0](text)


def _assertion(holds: Callable[[Json, Json], bool], of: str | None = None) -> Keyword:
    def keyword(validator: Validator, demand: Json, value: Json, schema: Schema) -> Errors:
        if (of is None or validator.is_type(value, of)) and not holds(demand, value):
            yield ValidationError("")

    return keyword


def _required(validator: Validator, names: list[str], value: Json, schema: Schema) -> Errors:
    if isinstance(value, dict):
        for name in names:
            if name not in value:
                yield ValidationError(messages.REQUIRED, validator="required", path=[name])


def _dependent_required(validator: Validator, needs: Schema, value: Json, schema: Schema) -> Errors:
    if isinstance(value, dict):
        for name, names in needs.items():
            if name in value:
                yield from _required(validator, names, value, schema)


def _property_names(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    if isinstance(value, dict):
        for name in value:
            if not _fits(validator, name, subschema):
                yield ValidationError("This name is not allowed.", validator="propertyNames", path=[name])


def _pattern_properties(validator: Validator, subschemas: Schema, value: Json, schema: Schema) -> Errors:
    if isinstance(value, dict):
        for pattern, subschema in subschemas.items():
            for name in value:
                if patterns.matches(pattern, name):
                    yield from validator.descend(value[name], subschema, path=name)


def _additional_properties(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    if isinstance(value, dict):
        for name in value:
            if not _declares(schema, name):
                yield from validator.descend(value[name], subschema, path=name)


def _unevaluated_properties(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    if not isinstance(value, dict):
        return
    left = list(value)
    for each in _applied(validator, value):
        if "additionalProperties" in each.schema:
            return
        if each is not validator and "unevaluatedProperties" in each.schema:
            return
        left = [name for name in left if not _declares(each.schema, name)]
    for name in left:
        yield from validator.descend(value[name], subschema, path=name)


def _unevaluated_items(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    if not isinstance(value, list):
        return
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


def _declares(schema: Schema, name: str) -> bool:
    return name in schema.get("properties", ()) or any(
        patterns.matches(pattern, name) for pattern in schema.get("patternProperties", ())
    )


def _fits(validator: Validator, value: Json, schema: Json) -> bool:
    return next(validator.descend(value, schema), None) is None


def _applied(validator: Validator, value: Json) -> Iterator[Validator]:
    """A validator for this schema, and for each other that it applies to the same value."""
    waiting = [validator]
    while waiting:
        current = waiting.pop()
        schema, resolver = current.schema, current._resolver
        if isinstance(schema, bool):
            continue
        yield current

        targets = [resolver.lookup(schema[key]) for key in ("$ref", "$dynamicRef") if key in schema]
        if "$recursiveRef" in schema:
            targets.append(lookup_recursive_ref(resolver))
        waiting += [current.evolve(schema=to.contents, _resolver=to.resolver) for to in targets]

        options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        subschemas = [*schema.get("allOf", ()), *(one for one in options if _fits(current, value, one))]
        if isinstance(value, dict):
            subschemas += [one for name, one in schema.get("dependentSchemas", {}).items() if name in value]
        if "if" in schema:
            taken = ("if", "then") if _fits(current, value, schema["if"]) else ("else",)
            subschemas += [schema[key] for key in taken if key in schema]
        waiting += [current.evolve(schema=one) for one in subschemas]


REPLACEMENTS: dict[str, Keyword] = {
    "additionalProperties": _additional_properties,
    "const": _assertion(lambda constant, value: _is_among([constant], value)),
    "dependentRequired": _dependent_required,
    "enum": _assertion(_is_among),
    "format": _assertion(_fits_format, of="string"),
    "multipleOf": _assertion(_is_multiple, of="number"),
    "pattern": _assertion(patterns.matches, of="string"),
    "patternProperties": _pattern_properties,
    "propertyNames": _property_names,
    "required": _required,
    "unevaluatedItems": _unevaluated_items,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _assertion(_is_unique, of="array"),
}
