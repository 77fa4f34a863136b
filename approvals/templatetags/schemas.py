from collections.abc import Mapping

from django import template

from approvals.formats import exact_json, schemas
from approvals.formats.exact_json import Json

register = template.Library()

_MOST_LISTED = 20
_LONGEST_VALUE = 200


@register.inclusion_tag("review/parts/unchecked.html")
def unchecked_rules(ask: Mapping[str, Json]) -> dict[str, object]:
    """The keywords of an action's schemas that an edit or an answer is not checked against."""
    parts = ["payload"] * bool(ask.get("editable")) + ["answer"]
    found = [
        (part, one)
        for part in parts
        if f"{part}_schema" in ask
        for one in schemas.unchecked(ask[f"{part}_schema"])
    ]
    listed = [
        {"field": one.field or f"The {part}", "keyword": one.keyword, "demand": _shorten(one.value)}
        for part, one in found[:_MOST_LISTED]
    ]
    return {"rules": listed, "count": len(found), "more": len(found) - len(listed)}


def _shorten(value: Json) -> str:
    text = value if isinstance(value, str) else exact_json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
