"""A condition's value as it is typed. Its type is chosen apart, so "500" is never taken for 500."""

from contextlib import suppress

from django.core.exceptions import ValidationError

from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.web.admin.fields import read_json

TYPES = {"number": "Number", "text": "Text", "boolean": "True or false", "json": "JSON"}


def read(typed: str, type_name: str, *, many: bool) -> Json:
    """With `many`, a list of values with commas between them."""
    if type_name == "json":
        return read_json(typed)
    if many:
        return [_read_one(part.strip(), type_name) for part in typed.split(",")]
    return _read_one(typed.strip(), type_name)


def write(value: Json, *, many: bool) -> tuple[str, str]:
    """What to type for `value`, and its type. JSON only where nothing plainer would be read back alike."""
    items = value if many and isinstance(value, list) else [value]
    typed = ", ".join(item if isinstance(item, str) else exact_json.dumps(item) for item in items)
    for type_name in ("number", "boolean", "text") if typed.isprintable() else ():
        with suppress(ValidationError):
            if exact_json.same(read(typed, type_name, many=many), value):
                return typed, type_name
    return exact_json.dumps(value), "json"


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
