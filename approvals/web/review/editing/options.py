"""What a control offers, by its schema: the values to choose from, and what it may stand for when blank."""

from approvals.formats import exact_json, schemas
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING
from approvals.formats.schemas import outline
from approvals.formats.schemas.outline import Schema
from approvals.web.rendering.values import needs_quotes
from approvals.web.review.editing.controls import Option, blank_name, blank_option, code_of

_MOST_OPTIONS = 500
_KEYWORDS_REFUSING_EMPTY = ("format", "pattern", "minLength", "minItems")


def listed(schema: Schema, root: Json) -> list[Option]:
    values, forms = schema.get("enum"), schema.get("oneOf") or schema.get("anyOf")
    if isinstance(values, list) and len(values) <= _MOST_OPTIONS:
        names = schema.get("enumNames")
        named = names if isinstance(names, list) and len(names) == len(values) else [None] * len(values)
        return [option(one, name) for one, name in zip(values, named, strict=True)]
    if isinstance(forms, list) and len(forms) <= _MOST_OPTIONS:
        resolved = [schemas.resolve(form, root) for form in forms]
        if all("const" in form for form in resolved):
            return [option(form["const"], form.get("title")) for form in resolved]
    return []


def option(value: Json, title: Json = None) -> Option:
    """The agent writes the titles too, so one never replaces the value that would be sent."""
    is_plain = isinstance(value, str) and value and not needs_quotes(value)
    text = value if is_plain and not value.startswith("left out") else exact_json.dumps(value)
    if not isinstance(title, str) or not title.strip():
        return Option(value, text)
    says_the_same = title.casefold() == text.casefold().replace("_", " ")
    return Option(value, title if says_the_same else f"{title} ({text})")


def blanks(schema: Schema, value: Json, *, empty: Json, optional: bool, required: bool) -> list[Option]:
    """The likeliest meaning comes first, but a control that starts blank stands for what it holds.

    `empty` is the control's own empty value, or MISSING if it has none.
    """
    null = [None] if "null" in outline.types(schema) else []
    left_out = [MISSING] if optional else []
    nothing = [] if empty is MISSING or (required and empty == "") else [empty]
    if any(map(schema.get, _KEYWORDS_REFUSING_EMPTY)):
        allowed = [*null, *left_out] or nothing  # so that the schema says what is wrong with it
    elif empty == []:
        allowed = [*nothing, *null, *left_out]  # removing the last item must not lift a restriction
    else:
        allowed = [*null, *nothing, *left_out]
    is_held = not required if value is MISSING else value is None or (value == empty and blank_name(value))
    distinct = {code_of(one): one for one in ([value] if is_held else []) + allowed}
    return [blank_option(one, schema.get("default", MISSING)) for one in distinct.values()]
