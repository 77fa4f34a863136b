"""The one place where an agent's characters become HTML."""

import re
import time
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from html import escape
from itertools import islice
from typing import NamedTuple

from approvals.formats import characters, marks
from approvals.formats.marks import Mark

MOST_MARKS = 5000
MOST_PARTS = 5000
CPU_SECONDS = 1.0

_LONGEST_RUN = 2000
_LONG_LINE = 20_000
_escape = partial(escape, quote=False)  # never used in an attribute


class Span(NamedTuple):
    """Styles a range of the source. It cannot change the text, so lexers and diffs need no trust."""

    start: int
    end: int
    css: str
    tag: str = "span"


class TooComplex(Exception):
    """Laying this out would take too long, so it is shown as plain text."""


class SafeRenderer:
    """Escapes and marks text, within one rendering's budget of marks, parts (fields, messages) and time."""

    def __init__(self) -> None:
        self.marks_left = MOST_MARKS
        self.parts_left = MOST_PARTS
        self._deadline = time.thread_time() + CPU_SECONDS

    def is_out_of_time(self) -> bool:
        return time.thread_time() > self._deadline

    def check_time(self) -> None:
        if self.is_out_of_time():
            raise TooComplex

    def line(self, text: str, css: str = "r-text") -> str:
        html = re.sub(r"(?:\r?\n)+", tag("↵"), self.inline(text))
        return f'<bdi class="{css}">{html}</bdi>'

    def block(self, text: str, css: str = "r-block", spans: Sequence[Span] = ()) -> str:
        css += " r-long-lines" * has_long_line(text)
        return f'<div class="{css}">{self.inline(text, spans)}</div>'

    def inline(self, text: str, spans: Sequence[Span] = ()) -> str:
        """`text` escaped, with `spans` styled and anything hidden or deceptive marked."""
        found = list(islice(marks.suspicious(text), self.marks_left + 1))
        if len(found) > self.marks_left or any(map(_is_too_long_to_describe, found)):
            return _as_escapes(text)
        found += islice(marks.odd_spaces(text), (self.marks_left - len(found)) // 2)
        self.marks_left -= len(found)

        html, position = [], 0
        for mark in sorted(found, key=lambda mark: (mark.start, -mark.end)):
            if mark.start >= position:
                html += [_styled(text, position, mark.start, spans), _marked(text, mark, spans)]
                position = mark.end
            elif mark.end > position:  # overlaps the one before
                html.append(_marked(text, mark._replace(start=position), spans))
                position = mark.end
        return "".join([*html, _styled(text, position, len(text), spans)])


def has_long_line(text: str) -> bool:
    """Such text keeps the page's direction, since Chromium takes quadratic time to find a line's own."""
    return max(map(len, text.split("\n"))) > _LONG_LINE


def tag(words: str) -> str:
    """A short label from the server, in a style that the agent's text cannot imitate."""
    return f'<span class="r-tag">{_escape(words)}</span>'


def note(sentence: str) -> str:
    return f'<p class="r-note">{_escape(sentence)}</p>'


def _marked(text: str, mark: Mark, spans: Sequence[Span]) -> str:
    source = text[mark.start : mark.end]
    match mark.kind:
        case "odd-space":
            inner = _styled(text, mark.start, mark.end, spans)
            return f'<span class="r-odd-space" title="{_name(source[0])}">{inner}</span>'
        case "host":
            inner = _styled(text, mark.start, mark.end, spans)
            return f'<span class="r-suspect">{inner}</span><span class="r-mark">{_escape(mark.label)}</span>'
        case "lines" | "spaces":
            return f'<span class="r-mark r-gap">{mark.label}</span>'
    return f'<span class="r-mark" title="{_name(source[0])}">{_escape(characters.describe(source))}</span>'


def _styled(text: str, start: int, end: int, spans: Sequence[Span]) -> str:
    html = []
    index = bisect_right(spans, start, key=lambda span: span.end)
    while start < end and index < len(spans) and spans[index].start < end:
        span = spans[index]
        first, last = max(start, span.start), min(end, span.end)
        inner = _escape(text[first:last])
        html.append(f'{_escape(text[start:first])}<{span.tag} class="{span.css}">{inner}</{span.tag}>')
        start, index = last, index + 1
    return "".join([*html, _escape(text[start:end])])


def _name(character: str) -> str:
    return unicodedata.name(character, "control or unnamed character").capitalize()


def _is_too_long_to_describe(mark: Mark) -> bool:
    return mark.kind in ("direction", "hidden") and mark.end - mark.start > _LONGEST_RUN


def _as_escapes(text: str) -> str:
    """Printable ASCII alone, in which nothing can hide."""
    escaped = text.encode("unicode_escape").decode()
    escaped = re.sub("  +", lambda run: run[0].replace("  ", r" \x20"), escaped)
    return f'<span class="r-mark">too much to mark, so written with escapes</span>{_escape(escaped)}'
