"""A browser's field changes line endings, NUL and lone surrogates. This restores those not edited."""

import re
from collections import Counter

from approvals.formats import diff, exact_json

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CHARACTER = re.compile(r"\r\n|.", re.DOTALL)
_MOST_COMPARED_LINES = 2000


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
    head, tail = diff.shared_ends(old, new)
    middle = lines[head : len(lines) - tail]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]

    try:
        merged = [
            _splice("".join(middle[i] for i in block.old), "".join(new[i] for i in block.new), line_end)
            for block in diff.aligned(old, new, most_items=_MOST_COMPARED_LINES)
        ]
    except diff.TooCostly:
        originals = dict(zip(old, middle, strict=True))
        merged = [originals.get(line) or line.replace("\n", line_end) for line in new]
    result = "".join([*lines[:head], *merged, *lines[len(lines) - tail :]])
    # A lone CR that ends up before an LF would read as one line end with it.
    return result if as_shown(result) == typed else typed.replace("\n", line_end)


def _splice(original: str, typed: str, line_end: str) -> str:
    characters = _CHARACTER.findall(original)
    head, tail = diff.shared_ends(as_shown(original), typed)
    between = typed[head : len(typed) - tail].replace("\n", line_end)
    return "".join([*characters[:head], between, *characters[len(characters) - tail :]])
