from collections.abc import Mapping

from django import template

from approvals.formats import exact_json, schemas
from approvals.formats.exact_json import Json

register = template.Library()

_MOST_LISTED = 20
_LONGEST_DEMAND = 200


@register.inclusion_tag("review/parts/unchecked.html")
def unchecked_rules(ask: Mapping[str, Json]) -> dict[str, object]:
    """The rules of an action's schemas that an edit or an answer is not held to."""
    parts = ["payload"] * bool(ask.get("editable")) + ["answer"]
    rules = [
        (part, rule)
        for part in parts
        if f"{part}_schema" in ask
        for rule in schemas.unchecked(ask[f"{part}_schema"])
    ]
    listed = [
        {"field": rule.field or f"The {part}", "keyword": rule.keyword, "demand": _in_short(rule.demand)}
        for part, rule in rules[:_MOST_LISTED]
    ]
    return {"rules": listed, "count": len(rules), "more": len(rules) - len(listed)}


def _in_short(demand: Json) -> str:
    text = demand if isinstance(demand, str) else exact_json.dumps(demand)
    return text if len(text) <= _LONGEST_DEMAND else f"{text[:_LONGEST_DEMAND]}…"
