"""A browser's field changes line endings, NUL and lone surrogates. This restores those not edited."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

from approvals.formats import exact_json

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CHARACTER = re.compile(r"\r\n|.", re.DOTALL)
_MOST_COMPARED_LINES = 2000  # difflib is quadratic


def as_shown(text: str) -> str:
    """What a field holds when it is given `text`."""
    return _LINE_END.sub("\n", exact_json.storable(text))


def restore_line_endings(original: str, typed: str) -> str:
    """`typed`, with the original's own characters wherever it was left alone."""
    typed = as_shown(typed)
    if as_shown(original) == original:
        return typed
    [(line_end, _)] = Counter(_LINE_END.findall(original) or ["\n"]).most_common(1)
    lines, new = _LINE.findall(original), _LINE.findall(typed)
    old = list(map(as_shown, lines))
    head, tail = _shared_ends(old, new)
    middle = lines[head : len(lines) - tail]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]

    if max(len(old), len(new)) <= _MOST_COMPARED_LINES:
        blocks = SequenceMatcher(None, old, new).get_opcodes()
        merged = [_splice("".join(middle[a:b]), "".join(new[c:d]), line_end) for _, a, b, c, d in blocks]
    else:
        originals = dict(zip(old, middle, strict=True))
        merged = [originals.get(line) or line.replace("\n", line_end) for line in new]
    result = "".join([*lines[:head], *merged, *lines[len(lines) - tail :]])
    # A lone CR that ends up before an LF would read as one line end with it.
    return result if as_shown(result) == typed else typed.replace("\n", line_end)


def _splice(original: str, typed: str, line_end: str) -> str:
    characters = _CHARACTER.findall(original)
    head, tail = _shared_ends(list(as_shown(original)), list(typed))
    between = typed[head : len(typed) - tail].replace("\n", line_end)
    return "".join([*characters[:head], between, *characters[len(characters) - tail :]])


def _shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    head = _common_prefix_length(old, new)
    return head, _common_prefix_length(old[head:][::-1], new[head:][::-1])


def _common_prefix_length(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
