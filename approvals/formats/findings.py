"""What a test of a text comes to, and why."""

from typing import NamedTuple

_LONGEST_QUOTE = 80


class Finding(NamedTuple):
    holds: bool | None  # None: it cannot be judged
    why: str | None = None  # a sentence, when it does not hold


def quoted(text: str) -> str:
    """The start of anyone's text, on one line, with what cannot be seen spelled out."""
    shown = "".join(one if one.isprintable() else repr(one)[1:-1] for one in text[: _LONGEST_QUOTE + 1])
    return f"“{shown}”" if len(shown) <= _LONGEST_QUOTE else f"“{shown[:_LONGEST_QUOTE]}…”"
