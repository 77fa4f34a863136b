"""What a reviewer reads beside a field that fails a keyword. The value itself is never quoted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jsonschema import ValidationError

from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.schemas.formats import FORMATS

REQUIRED = "Required."
NOT_ALLOWED = "Not allowed here."

_MOST_CHOICES = 8
_TYPES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "text",
}
_SENTENCES = {
    "anyOf": "Fits none of the allowed forms.",
    "const": "Must be {}.",
    "contains": "Lacks a required item, or has too many of them.",
    "exclusiveMaximum": "Must be less than {}.",
    "exclusiveMinimum": "Must be more than {}.",
    "maxItems": "Must have at most {} item{s}.",
    "maxLength": "Must be at most {} character{s} long.",
    "maxProperties": "Must have at most {} field{s}.",
    "maximum": "Must be at most {}.",
    "minItems": "Must have at least {} item{s}.",
    "minLength": "Must be at least {} character{s} long.",
    "minProperties": "Must have at least {} field{s}.",
    "minimum": "Must be at least {}.",
    "multipleOf": "Must be a multiple of {}.",
    "not": "This value is not allowed.",
    "oneOf": "Must fit exactly one of the allowed forms.",
    "uniqueItems": "Must not hold the same item twice.",
}


def explain(errors: Iterable[ValidationError]) -> Iterator[tuple[ValidationError, str]]:
    """Each error with its message. Where no form of a union fits, the errors of the one that was meant."""
    for error in errors:
        meant = forms_meant(error)
        constants = [cause for form in meant for cause in _failures(form, "const")]
        types: list[Json] = [cause.validator_value for cause in _failures(error.context, "type")]

        if len(meant) == 1:
            yield from explain(meant[0])
        elif meant and len(constants) == len(meant):
            yield error, _for_choices([cause.validator_value for cause in constants])
        elif types and not meant:
            names = [name for one in types for name in ([one] if isinstance(one, str) else one)]
            yield error, _for_types(names)
        else:
            yield error, error.message


def forms_meant(error: ValidationError) -> list[list[ValidationError]]:
    """The errors of each form of an `anyOf` or `oneOf` that has the value's type and, if any has, its tag."""
    forms: dict[str | int, list[ValidationError]] = defaultdict(list)
    for cause in error.context:
        # The error of a `false` form has no place in the schema.
        if cause.relative_schema_path:
            forms[cause.relative_schema_path[0]].append(cause)
    meant = [form for form in forms.values() if not _failures(form, "type")]
    return [form for form in meant if not _failures(form, "const", depth=1)] or meant


def _failures(errors: Iterable[ValidationError], keyword: str, depth: int = 0) -> list[ValidationError]:
    return [error for error in errors if error.validator == keyword and len(error.path) == depth]


def for_keyword(keyword: str, expected: Json, schema: dict[str, Any]) -> str:
    match keyword:
        case "type":
            return _for_types([expected] if isinstance(expected, str) else expected)
        case "enum":
            return _for_choices(expected)
        case "format":
            return f"Must be {FORMATS[expected][1]}."
        case "pattern":
            return f"Must match the pattern {_shorten(expected)}"
        case "minLength" if expected == 1:
            return "Must not be empty."
        case "minimum" | "maximum" if schema.get(f"exclusive{keyword.title()}") is True:  # draft 4, OpenAPI
            keyword = f"exclusive{keyword.title()}"
        case "items" | "additionalItems":
            return "Has too many items."
        case "dependencies":
            return "Lacks a field that another one needs."
    sentence = _SENTENCES.get(keyword, NOT_ALLOWED)
    return sentence.format(quote(expected), s="" if expected == 1 else "s") if "{}" in sentence else sentence


def _for_types(names: Sequence[str]) -> str:
    return f"Must be {_either([_TYPES[name] for name in dict.fromkeys(names)])}."


def _for_choices(choices: Sequence[Json]) -> str:
    if not 0 < len(choices) <= _MOST_CHOICES:
        return f"Must be one of the {len(choices)} allowed values."
    return f"Must be {_either([quote(choice) for choice in choices])}."


def quote(value: Json) -> str:
    return _shorten(exact_json.dumps(value))


def _shorten(text: str) -> str:
    return exact_json.storable(text if len(text) <= 60 else text[:59] + "…")


def _either(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
