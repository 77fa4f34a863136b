"""Keywords that jsonschema checks with `re`, in quadratic time, inexactly, or at the parent's path, and those
that OpenAPI spells in its own way."""

import json
import operator
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from jsonschema import ValidationError
from referencing.jsonschema import lookup_recursive_ref

from approvals.formats.exact_json import Json
from approvals.formats.schemas import budget, messages, patterns
from approvals.formats.schemas.formats import FORMATS

Validator = Any  # jsonschema makes its classes at run time
Schema = dict[str, Any]
Errors = Iterator[ValidationError]
Keyword = Callable[[Validator, Json, Json, Schema], Iterable[ValidationError]]

SKIPPED = "x-hitl-skipped"  # stands in for a keyword that had to be taken out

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
    """Alike for values that JSON Schema calls equal: 1 is 1.0, but not true."""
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


def _assertion(holds: Callable[[Json, Json], bool], of: str | None = None) -> Keyword:
    def keyword(validator: Validator, demand: Json, value: Json, schema: Schema) -> Errors:
        if (of is None or validator.is_type(value, of)) and not holds(demand, value):
            yield ValidationError("")

    return keyword


def _bound(is_beyond: Callable[[Json, Json], bool], exclusive: str) -> Keyword:
    """`minimum` or `maximum`. In draft 4 and OpenAPI 3.0, a flag beside it rules out the bound itself."""

    def keyword(validator: Validator, bound: Json, value: Json, schema: Schema) -> Errors:
        if validator.is_type(value, "number") and (
            is_beyond(value, bound) or (value == bound and schema.get(exclusive) is True)
        ):
            yield ValidationError("")

    return keyword


def _exclusive_bound(is_within: Callable[[Json, Json], bool]) -> Keyword:
    return _assertion(lambda bound, value: isinstance(bound, bool) or is_within(value, bound), of="number")


def _pattern(validator: Validator, pattern: str, value: Json, schema: Schema) -> Errors:
    if isinstance(value, str) and _matches(validator, pattern, value) is False:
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
                if _matches(validator, pattern, name):
                    yield from validator.descend(value[name], subschema, path=name)


def _additional_properties(validator: Validator, subschema: Json, value: Json, schema: Schema) -> Errors:
    if isinstance(value, dict):
        for name in value:
            if not _declares(validator, schema, name):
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
        left = [name for name in left if not _declares(each, each.schema, name)]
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
    "exclusiveMaximum": _exclusive_bound(operator.lt),
    "exclusiveMinimum": _exclusive_bound(operator.gt),
    "format": _assertion(_fits_format, of="string"),
    "if": _if,
    "maximum": _bound(operator.gt, "exclusiveMaximum"),
    "minimum": _bound(operator.lt, "exclusiveMinimum"),
    "multipleOf": _assertion(_is_multiple, of="number"),
    "not": _not,
    "oneOf": _one_of,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "propertyNames": _property_names,
    "required": _required,
    "unevaluatedItems": _unevaluated_items,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _assertion(_is_unique, of="array"),
}
ADDITIONS: dict[str, Keyword] = {SKIPPED: _assertion(_pass_unchecked)}
