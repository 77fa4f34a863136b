"""The parts of a text that a reader would miss or misread."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from approvals.formats import characters, hosts
from approvals.formats.exact_json import Json

MANY_BLANK_LINES = 6
_MANY_COLUMNS = 80
_WHITE_SPACE = re.compile(rf"(?:[ \t\n{characters.ODD_SPACES}]|\r\n){{{MANY_BLANK_LINES + 1},}}+")
_ODD_SPACE = re.compile(rf"[{characters.ODD_SPACES}]+")

MarkKind = Literal["direction", "hidden", "host", "lines", "spaces", "odd-space"]

_CONCERNS: dict[MarkKind, str] = {
    "direction": "characters that change the direction of text",
    "hidden": "hidden characters",
    "host": "a look-alike host name or address",
    "lines": "a long run of blank lines",
    "spaces": "a long run of spaces",
}


class Mark(NamedTuple):
    start: int
    end: int
    kind: MarkKind
    label: str = ""


def suspicious(text: str) -> Iterator[Mark]:
    for run in characters.hidden_runs(text):
        yield Mark(*run.span(), "direction" if characters.DIRECTIONAL.search(run[0]) else "hidden")
    for name, reason in hosts.look_alikes(text):
        yield Mark(*name.span(), "host", reason)
    for run in _WHITE_SPACE.finditer(text):
        yield from _gaps(run[0], run.start())


def odd_spaces(text: str) -> Iterator[Mark]:
    """Marked because a shell does not split words at them, but common in prose, so not a concern."""
    return (Mark(*run.span(), "odd-space") for run in _ODD_SPACE.finditer(text))


def concerns(value: Json) -> list[str]:
    """What a banner should warn of, in any key or string of `value`."""
    found = {mark.kind for mark in suspicious("|".join(_strings(value)))}
    return [phrase for kind, phrase in _CONCERNS.items() if kind in found]


def _gaps(white: str, start: int) -> Iterator[Mark]:
    lines = white.split("\n")
    if len(lines) - 2 >= MANY_BLANK_LINES:
        label = f"{len(lines) - 2:,} blank lines"
        yield Mark(start + len(lines[0]) + 1, start + len(white) - len(lines[-1]) - 1, "lines", label)
        ranges = [(start, lines[0]), (start + len(white) - len(lines[-1]), lines[-1])]
    else:
        ranges = [(start + line.start(), line[0]) for line in re.finditer(".+", white)]
    for position, line in ranges:
        spaces = line.removesuffix("\r")
        if len(spaces.expandtabs(4)) >= _MANY_COLUMNS:
            what = "spaces and tabs" if "\t" in spaces else "spaces"
            yield Mark(position, position + len(spaces), "spaces", f"{len(spaces):,} {what}")


def _strings(value: Json) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            waiting += [*item, *item.values()]
        elif isinstance(item, (list, tuple)):
            waiting += item
