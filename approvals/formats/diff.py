"""Comparing texts and sequences. difflib takes quadratic time or more, so each comparison has a limit."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import Match, SequenceMatcher, get_close_matches
from itertools import takewhile
from operator import eq
from typing import NamedTuple

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CONTEXT_LINES = 3
_MOST_COMPARED_LINES = 5000  # in a unified diff; a longer change is written as one replacement
_MOST_COMPARISONS = 1_000_000  # in one of difflib's searches, which cannot be interrupted


class TooCostly(Exception):
    """The comparison would take too long."""


class Block(NamedTuple):
    """Indexes of the old sequence, and those of the new one that take their place."""

    old: range
    new: range


def lines_of(text: str) -> list[str]:
    """With their line ends. Unlike `splitlines`, breaks only where a patch does."""
    return _LINE.findall(text)


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items are equal at the start, and how many of the rest at the end."""
    head = sum(takewhile(bool, map(eq, old, new)))
    return head, sum(takewhile(bool, map(eq, old[head:][::-1], new[head:][::-1])))


def closest(word: str, known: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    return next(iter(get_close_matches(word, known, n=1, cutoff=cutoff)), None)


def aligned(old: Sequence[str], new: Sequence[str], *, most_items: int) -> list[Block]:
    """Both sequences whole, as equal and changed blocks. Raises `TooCostly` if either is too long."""
    if max(len(old), len(new)) > most_items:
        raise TooCostly
    return [
        Block(range(a, b), range(c, d)) for _, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
    ]


def changes(old: Sequence[str], new: Sequence[str], *, is_out_of_time: Callable[[], bool]) -> list[Block]:
    """The blocks that differ. Raises `TooCostly` when time is out, or if one search would take too long."""
    head, tail = shared_ends(old, new)
    matcher = _TimedMatcher(old[head : len(old) - tail], new[head : len(new) - tail], is_out_of_time)
    return [
        Block(range(head + old_start, head + old_end), range(head + new_start, head + new_end))
        for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        if operation != "equal"
    ]


class _TimedMatcher(SequenceMatcher[str]):
    def __init__(self, old: Sequence[str], new: Sequence[str], is_out_of_time: Callable[[], bool]) -> None:
        self.is_out_of_time = is_out_of_time
        super().__init__(None, old, new, autojunk=len(old) * len(new) > _MOST_COMPARISONS)
        places: dict[str, list[int]] = self.b2j  # type: ignore[attr-defined]
        if sum(len(places.get(item, ())) for item in old) > _MOST_COMPARISONS:
            raise TooCostly

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self.is_out_of_time():
            raise TooCostly
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified(name: str, old: str, new: str) -> str:
    """A patch that turns `old` into `new`; empty if they are equal. It is stored, so no clock limits it."""
    if old == new:
        return ""
    return f"--- a/{name}\n+++ b/{name}\n" + "".join(_hunks(lines_of(old), lines_of(new)))


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    head, tail = (max(shared - _CONTEXT_LINES, 0) for shared in shared_ends(old, new))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]

    groups: Iterable[Sequence[tuple[str, int, int, int, int]]] = [[("replace", 0, len(old), 0, len(new))]]
    if max(len(old), len(new)) <= _MOST_COMPARED_LINES:
        groups = SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)
    for group in groups:
        first, last = group[0], group[-1]
        yield f"@@ -{_range(head, first[1], last[2])} +{_range(head, first[3], last[4])} @@\n"
        for operation, old_start, old_end, new_start, new_end in group:
            yield from _signed(" " if operation == "equal" else "-", old[old_start:old_end])
            yield from _signed("+", [] if operation == "equal" else new[new_start:new_end])


def _range(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (end > start)},{end - start}"


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")
