"""What differs between two sequences, and between two lines, in bounded time."""

import re
from collections.abc import Sequence
from difflib import Match, SequenceMatcher
from itertools import accumulate, takewhile
from typing import NamedTuple

from approvals.web.rendering.safe_renderer import Painter, Span, TooMuch

_MOST_COMPARISONS = 1_000_000  # in one of difflib's searches, which cannot be interrupted
_MOST_CHANGES_IN_A_LINE = 200
_LONGEST_LINE = 100_000
_LEAST_IN_COMMON = 0.3
# A number is one word, so that 249.50 against 24.95 is marked whole. Chinese and Japanese have no spaces.
_WORD = re.compile(r"\d++(?:[.,]\d++)++|[^\W\u3040-\u9fff]++|[ \t]++|.[\u200d\ufe0f]?", re.DOTALL)


class Change(NamedTuple):
    old: range
    new: range


class _Matcher(SequenceMatcher[str]):
    def __init__(self, painter: Painter, old: Sequence[str], new: Sequence[str]) -> None:
        self.painter = painter
        super().__init__(None, old, new, autojunk=len(old) * len(new) > _MOST_COMPARISONS)
        places: dict[str, list[int]] = self.b2j  # type: ignore[attr-defined]
        if sum(len(places.get(item, ())) for item in old) > _MOST_COMPARISONS:
            raise TooMuch

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self.painter.check_time()
        return super().find_longest_match(alo, ahi, blo, bhi)


def changes(painter: Painter, old: Sequence[str], new: Sequence[str]) -> list[Change]:
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    matcher = _Matcher(painter, old[head : len(old) - tail], new[head : len(new) - tail])
    return [
        Change(range(head + old_start, head + old_end), range(head + new_start, head + new_end))
        for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if operation != "equal"
    ]


def changed_words(painter: Painter, old: str, new: str) -> tuple[list[Span], list[Span]]:
    """The words to mark in each line: none, if the lines have too little in common for that to help."""
    if len(old) + len(new) > _LONGEST_LINE or painter.is_late() or not painter.marks_left:
        return [], []
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    try:
        found = changes(painter, old_words, new_words)
    except TooMuch:
        return [], []
    removed = _spans(old_words, [change.old for change in found], "del")
    added = _spans(new_words, [change.new for change in found], "ins")
    changed = sum(span.end - span.start for span in removed + added)
    is_rewritten = changed > (1 - _LEAST_IN_COMMON) * len(old + new) and bool(old.strip() and new.strip())
    if is_rewritten and old.split() != new.split():
        return [], []
    if len(found) > min(_MOST_CHANGES_IN_A_LINE, painter.marks_left // 2):
        return [], []
    painter.marks_left -= len(found)
    return removed, added


def _alike(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _spans(words: list[str], stretches: list[range], tag: str) -> list[Span]:
    offsets = [0, *accumulate(map(len, words))]
    spans = []
    for stretch in filter(None, stretches):
        is_blank = "".join(words[stretch.start : stretch.stop]).isspace()
        css = "r-word r-white" if is_blank else "r-word"
        spans.append(Span(offsets[stretch.start], offsets[stretch.stop], css, tag))
    return spans
