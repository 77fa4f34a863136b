"""Durations as people type them: `30m`, `30 min`, `1h30m`, `2 days`."""

import re
from decimal import Decimal

from approvals import limits

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_NAMES = {"d": "day", "h": "hour", "m": "minute", "s": "second"}
_PART = re.compile(
    r"(\d{1,9}(?:\.\d{1,9})?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)(?![a-z])[\s,]*"
)


def parse(text: str) -> int:
    """Seconds. Raises `ValueError` with a message fit to show."""
    typed = text.strip().lower()
    if not typed or _PART.sub("", typed):
        raise ValueError(f"{text[:40]!r} is not a duration; write a number and a unit, as in 30m, 2h or 1d")
    seconds = sum(Decimal(amount) * _UNITS[unit[0]] for amount, unit in _PART.findall(typed))
    if not 1 <= seconds <= limits.LONGEST_DURATION_S or seconds != int(seconds):
        raise ValueError("a duration must be a whole number of seconds, from 1s to 366d")
    return int(seconds)


def brief(seconds: int) -> str:
    """The form that `parse` reads back: `1h30m`."""
    return "".join(f"{amount}{unit}" for amount, unit in _parts(seconds))


def in_words(seconds: int) -> str:
    return " ".join(f"{amount} {_NAMES[unit]}{'s' * (amount != 1)}" for amount, unit in _parts(seconds))


def _parts(seconds: int) -> list[tuple[int, str]]:
    parts = []
    for unit, size in _UNITS.items():
        amount, seconds = divmod(seconds, size)
        if amount:
            parts.append((amount, unit))
    return parts or [(0, "s")]
