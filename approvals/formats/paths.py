r"""Dotted paths into JSON: `payload.items.0.qty`, with `\.` for a dot inside a key."""

import re
from collections.abc import Iterable

from approvals.formats.exact_json import Json

Path = tuple[str, ...]

MISSING = object()

_TOKEN = re.compile(r"\\[.\\]|.", re.DOTALL)
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


def split(text: str) -> Path:
    if "\\" not in text:
        return tuple(text.split("."))
    keys: list[list[str]] = [[]]
    for token in _TOKEN.findall(text):
        if token == ".":
            keys.append([])
        else:
            keys[-1].append(token[-1])
    return tuple("".join(key) for key in keys)


def join(keys: Iterable[str | int]) -> str:
    return ".".join(str(key).replace("\\", "\\\\").replace(".", "\\.") for key in keys)


def covers(outer: Path, inner: Path) -> bool:
    return inner[: len(outer)] == outer


def lookup(value: Json, path: Path) -> Json:
    """The value at `path`, or `MISSING`."""
    for key in path:
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and _INDEX.fullmatch(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            return MISSING
    return value


def replace(value: Json, path: Path, new: Json) -> Json:
    """A copy of `value` with `new` at `path`, whose parent must exist."""
    if not path:
        return new
    key, rest = path[0], path[1:]
    if isinstance(value, dict):
        return {**value, key: replace(value.get(key), rest, new)}
    items = list(value)
    items[int(key)] = replace(items[int(key)], rest, new)
    return items
