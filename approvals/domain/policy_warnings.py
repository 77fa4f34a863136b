"""Conditions that are allowed, but unlikely to do what their author meant."""

import re

from approvals.domain.conditions import TEXT_TESTS, Condition, Op
from approvals.formats import exact_json, paths
from approvals.formats.command_lists import CommandList
from approvals.formats.findings import quoted

# What the API holds each part of an action to. None is anything; an object's likeliest field comes first.
_Shape = str | dict[str, "_Shape"] | None
_ACTION: _Shape = {
    "payload": None,
    "preview": {"body": "string", "format": "string", "language": "string"},
    "context": {"summary": "string", "transcript": "array", "links": "array", "data": None},
    "recommendation": {"verdict": "string", "reason": "string", "answer": None},
    **dict.fromkeys(("kind", "title", "priority", "undo", "target_url"), "string"),
    **dict.fromkeys(("idempotent", "dispatch"), "boolean"),
}
TYPE_WORDS = {
    "string": "text",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_SUBSCRIPT = re.compile(r"""\.?\[(?:(\d+)|"([^"]+)"|'([^']+)')\]""")
_FROM_THE_END = re.compile(r"\[-\d+\]|\.-\d+(?=\.|$)")
_EVERY_ITEM = re.compile(r"\[\*?\]|\.\*(?=\.|$)")


def about(condition: Condition) -> str | None:
    """What is probably wrong with a condition, and what to write instead."""
    return _about_path(condition) or _about_value(condition)


def about_brackets(path: str) -> str | None:
    """For a path that is not a condition's, where a `*` may stand for every item."""
    if (dotted := _dotted(re.sub(r"\.?\[\*?\]", ".*", path))) != path:
        return f"{path} looks for a key with brackets in its name. Write {dotted}."
    return None


def _about_value(condition: Condition) -> str | None:
    if wrong := condition.op in TEXT_TESTS and condition.mistake():
        return f"The condition on {condition.path} can never be judged, because of its value: {wrong[1]}."
    if condition.op == Op.UNDER and "*" in condition.value:
        return f"The * in {quoted(condition.value)} is not a wildcard. Name one folder, or use matches."
    if condition.op == Op.RUNS_ONLY:
        for narrow, argument, wide in CommandList.read(condition.value).undercut():
            forbids = f"The entry {quoted(narrow.text)} forbids {quoted(argument)} in vain"
            return f"{forbids}, since {quoted(wide.text)} allows it. Forbid it in both, or keep one entry."
    return None


def _about_path(condition: Condition) -> str | None:
    path = condition.path
    if _EVERY_ITEM.search(path):
        first = _dotted(_EVERY_ITEM.sub(".0", path))
        return f"{path} cannot stand for every item of a list. Name one, as in {first}."
    if _FROM_THE_END.search(path):
        first = _dotted(_FROM_THE_END.sub(".0", path))
        return f"{path} cannot count from the end of a list. Count from its start, as in {first}."
    if _SUBSCRIPT.search(path):
        return about_brackets(path)
    if "" in (keys := paths.split(path)):
        return f"{path} has a dot too many. Write {paths.join(filter(None, keys))}."
    if path == "payload" and not _can_compare(condition, {}):
        return "payload is usually an object, and then this cannot be judged. Name a field: payload.NAME."

    shape = _ACTION
    for depth, key in enumerate(keys):
        if shape is None or (shape == "array" and key.isdecimal()):
            return None
        if not isinstance(shape, dict) or key not in shape:
            return f"No action has {path}. {_advice(keys[:depth], shape)}"
        shape = shape[key]
    if shape is None or _can_compare(condition, shape):
        return None
    advice = _advice(keys, shape) if isinstance(shape, dict) else "Change the test or the value."
    return f"{path} is {TYPE_WORDS[_type_of(shape)]}, so this condition can never be judged. {advice}"


def _dotted(path: str) -> str:
    return _SUBSCRIPT.sub(lambda found: "." + paths.join([found[1] or found[2] or found[3]]), path)


def _type_of(shape: _Shape) -> str:
    return shape if isinstance(shape, str) else "object"


def _advice(keys: paths.Path, shape: _Shape) -> str:
    if isinstance(shape, dict):
        likeliest, *others = (paths.join([*keys, key]) for key in shape)
        return f"Write {likeliest} (or {', '.join(others)})."
    return f"Write {paths.join([*keys, 0] if shape == 'array' else keys)}."


def _can_compare(condition: Condition, shape: _Shape) -> bool:
    found = _type_of(shape)
    if condition.op == Op.EXISTS:
        return True
    if condition.op in TEXT_TESTS:
        return found == "string"
    if condition.op == Op.CONTAINS:
        return found == "array" or (found == "string" and isinstance(condition.value, str))
    values = condition.value if condition.op == Op.IN else [condition.value]
    return found in map(exact_json.type_name, values)
