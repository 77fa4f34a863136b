"""What a reviewer reads beside a field that fails a keyword. The value itself is never quoted."""

from collections.abc import Sequence
from typing import Any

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
    "maxContains": "Has too many items of one kind: {} at most.",
    "maxItems": "Must have at most {} item{s}.",
    "maxLength": "Must be at most {} character{s} long.",
    "maxProperties": "Must have at most {} field{s}.",
    "maximum": "Must be at most {}.",
    "minContains": "Has too few items of the required kind: {} at least.",
    "minItems": "Must have at least {} item{s}.",
    "minLength": "Must be at least {} character{s} long.",
    "minProperties": "Must have at least {} field{s}.",
    "minimum": "Must be at least {}.",
    "multipleOf": "Must be a multiple of {}.",
    "not": "This value is not allowed.",
    "oneOf": "Must fit exactly one of the allowed forms.",
    "uniqueItems": "Must not hold the same item twice.",
}


def for_keyword(keyword: str, demand: Json, schema: dict[str, Any]) -> str:
    match keyword:
        case "type":
            return for_types([demand] if isinstance(demand, str) else demand)
        case "enum":
            return for_choices(demand)
        case "format":
            return f"Must be {FORMATS[demand][1]}."
        case "pattern":
            return f"Must match the pattern {shorten(demand)}"
        case "minLength" if demand == 1:
            return "Must not be empty."
        case "minimum" | "maximum" if schema.get(f"exclusive{keyword.title()}") is True:  # draft 4, OpenAPI
            keyword = f"exclusive{keyword.title()}"
        case "items" | "additionalItems":
            return "Has too many items."
        case "dependencies" | "dependentRequired":
            return "Lacks a field that another one needs."
    sentence = _SENTENCES.get(keyword, NOT_ALLOWED)
    return sentence.format(quote(demand), s="" if demand == 1 else "s") if "{}" in sentence else sentence


def for_types(names: Sequence[str]) -> str:
    return f"Must be {_either([_TYPES[name] for name in dict.fromkeys(names)])}."


def for_choices(choices: Sequence[Json]) -> str:
    if not 0 < len(choices) <= _MOST_CHOICES:
        return f"Must be one of the {len(choices)} allowed values."
    return f"Must be {_either([quote(choice) for choice in choices])}."


def quote(value: Json) -> str:
    return shorten(exact_json.dumps(value))


def shorten(text: str) -> str:
    return exact_json.storable(text if len(text) <= 60 else text[:59] + "…")


def _either(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
