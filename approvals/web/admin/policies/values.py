"""A condition's value as it is typed. Its type is chosen apart, so "500" is never taken for 500."""

import re
from contextlib import suppress

from django.core.exceptions import ValidationError

from approvals.domain.conditions import Op
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.web.admin.fields import read_json

TYPES = {"number": "Number", "text": "Text", "boolean": "True or false", "json": "JSON"}
# For the tests that take one type alone, so that it need not be chosen.
IMPLIED_TYPES = {
    **dict.fromkeys((Op.LT, Op.LTE, Op.GT, Op.GTE), "number"),
    **dict.fromkeys((Op.MATCHES, Op.UNDER, Op.RUNS_ONLY), "text"),
}


def read(typed: str, type_name: str, *, op: Op) -> Json:
    if type_name == "json":
        return read_json(typed)
    if op == Op.RUNS_ONLY:  # a command may hold a comma
        return [_read_one(line, type_name) for line in lines(typed) or [""]]
    if op == Op.IN:
        return [_read_one(part.strip(), type_name) for part in re.split(r",\s*\n|[,\n]", typed)]
    if "\n" in typed:
        raise ValidationError(r"This test takes one value. For a line break in it, choose JSON and type \n.")
    return _read_one(typed.strip(), type_name)


def write(value: Json, *, op: Op) -> tuple[str, str]:
    """What to type for `value`, and its type. JSON only where nothing plainer would be read back alike."""
    items = value if op in {Op.IN, Op.RUNS_ONLY} and isinstance(value, list) else [value]
    texts = [item if isinstance(item, str) else exact_json.dumps(item) for item in items]
    typed = ("\n" if op == Op.RUNS_ONLY else ", ").join(texts)
    for type_name in ("number", "boolean", "text") if all(map(str.isprintable, texts)) else ():
        with suppress(ValidationError):
            if exact_json.same(read(typed, type_name, op=op), value):
                return typed, type_name
    return exact_json.dumps(value), "json"


def lines(typed: str) -> list[str]:
    return list(filter(None, map(str.strip, typed.split("\n"))))


def _read_one(typed: str, type_name: str) -> Json:
    if not typed:
        raise ValidationError('A value is missing. For empty text, choose JSON and type "".')
    if type_name == "text":
        return typed
    with suppress(ValidationError):
        value = read_json(typed.lower() if type_name == "boolean" else typed)
        if exact_json.type_name(value) == type_name:
            return value
    expected = "a number, written as in 500 or 12.5" if type_name == "number" else "true or false"
    raise ValidationError(f"“{typed[:40]}” is not {expected}.")
