"""The words that differ between a removed line and the line that replaces it."""

import re
from itertools import accumulate

from approvals.formats import diff
from approvals.web.rendering.safe_renderer import SafeRenderer, Span

_MOST_CHANGES_IN_A_LINE = 200
_LONGEST_LINE = 100_000
_LEAST_IN_COMMON = 0.3
# A number is one word, so that 249.50 against 24.95 is marked whole. Chinese and Japanese have no spaces.
_WORD = re.compile(r"\d++(?:[.,]\d++)++|[^\W\u3040-\u9fff]++|[ \t]++|.[\u200d\ufe0f]?", re.DOTALL)


def changed_words(renderer: SafeRenderer, old: str, new: str) -> tuple[list[Span], list[Span]]:
    """The words to mark in each line: none, if the lines have too little in common for that to help."""
    if len(old) + len(new) > _LONGEST_LINE or renderer.is_out_of_time() or not renderer.marks_left:
        return [], []
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    try:
        found = diff.changes(old_words, new_words, is_out_of_time=renderer.is_out_of_time)
    except diff.TooCostly:
        return [], []
    removed = _spans(old_words, [change.old for change in found], "del")
    added = _spans(new_words, [change.new for change in found], "ins")
    changed = sum(span.end - span.start for span in removed + added)
    is_rewritten = changed > (1 - _LEAST_IN_COMMON) * len(old + new) and bool(old.strip() and new.strip())
    if is_rewritten and old.split() != new.split():
        return [], []
    if len(found) > min(_MOST_CHANGES_IN_A_LINE, renderer.marks_left // 2):
        return [], []
    renderer.marks_left -= len(found)
    return removed, added


def _spans(words: list[str], ranges: list[range], tag: str) -> list[Span]:
    offsets = [0, *accumulate(map(len, words))]
    spans = []
    for indexes in filter(None, ranges):
        is_blank = "".join(words[indexes.start : indexes.stop]).isspace()
        css = "r-word r-white" if is_blank else "r-word"
        spans.append(Span(offsets[indexes.start], offsets[indexes.stop], css, tag))
    return spans
