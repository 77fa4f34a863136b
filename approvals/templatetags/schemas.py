from django import template

from approvals.domain.asks import Ask
from approvals.formats import exact_json, schemas
from approvals.formats.exact_json import Json

register = template.Library()

_MOST_LISTED = 20
_LONGEST_VALUE = 200


@register.inclusion_tag("review/parts/unchecked.html")
def unchecked_keywords(ask: Ask) -> dict[str, object]:
    """The keywords of an action's schemas that an edit or an answer is not checked against."""
    used = {"payload": ask.payload_schema if ask.editable else None, "answer": ask.answer_schema}
    found = [(part, one) for part in used if used[part] is not None for one in schemas.unchecked(used[part])]
    listed = [
        {"field": one.field or f"The {part}", "keyword": one.keyword, "demand": _shorten(one.value)}
        for part, one in found[:_MOST_LISTED]
    ]
    return {"keywords": listed, "count": len(found), "more": len(found) - len(listed)}


def _shorten(value: Json) -> str:
    text = value if isinstance(value, str) else exact_json.dumps(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
