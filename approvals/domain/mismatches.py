"""A preview is the agent's account of its payload, and an edit to the payload does not rewrite it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from approvals.domain.edits import Proposal
from approvals.formats import exact_json
from approvals.formats.exact_json import Json

_FIGURE = re.compile(r"[0-9]{1,30}(?:[.,][0-9]{1,30}){0,10}")
_SHORTEST_TEXT, _LONGEST_QUOTE = 3, 80
_MOST_COMPARED = 50


def mismatch(asked: Proposal, final: Proposal) -> str | None:
    """A warning, if the preview may no longer describe the payload."""
    if final.payload is asked.payload or exact_json.same(asked.payload, final.payload):
        return None
    body = final.preview["body"]
    figures = {value: figure for figure in set(_FIGURE.findall(body)) for value in _possible_values(figure)}
    for key, old, new in islice(_replaced("the payload", asked.payload, final.payload), _MOST_COMPARED):
        if exact_json.type_name(old) == "number":
            stated = figures.get(old) if old != new else None
        else:
            is_distinctive = isinstance(old, str) and len(old) >= _SHORTEST_TEXT
            stated = (
                old
                if is_distinctive and old in (body.replace(new, "") if _extends(new, old) else body)
                else None
            )
        if stated:
            return (
                f"The preview and the payload now differ: the preview still says {_quoted(stated)}, "
                f"but {key[:_LONGEST_QUOTE]} is {_quoted(new)}."
            )
    if body == asked.preview["body"]:
        return "The payload is edited and the preview is not, so they may now differ."
    return None


def _possible_values(figure: str) -> Iterator[Decimal]:
    """Either mark may be the decimal one. This also finds 1250 cents in 12.50."""
    for thousands, point in (",.", ".,"):
        if (plain := figure.replace(thousands, "")).count(point) <= 1:
            yield Decimal(plain.replace(point, "."))


def _replaced(key: str, old: Json, new: Json) -> Iterator[tuple[str, Json, Json]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in (name for name in old if name in new):
            yield from _replaced(name, old[name], new[name])
    elif isinstance(old, list) and isinstance(new, list):
        for pair in zip(old, new, strict=True) if len(old) == len(new) else ():
            yield from _replaced(key, *pair)
    elif old != new:
        yield key, old, new


def _extends(new: Json, old: str) -> bool:
    return isinstance(new, str) and old in new


def _quoted(value: Json) -> str:
    text = value if isinstance(value, str) else exact_json.dumps(value)
    return f"“{text[:_LONGEST_QUOTE]}{'…' * (len(text) > _LONGEST_QUOTE)}”"
