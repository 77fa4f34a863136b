"""What the engine asks of each medium: prepare a delivery from the database, then send it without."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple


class Outcome(NamedTuple):
    succeeded: bool
    summary: str  # in our own words
    detail: str = ""  # may quote the receiver or name its address
    address: str = ""  # the person's email, or the channel's name


Send = Callable[[], Awaitable[Outcome]]


class NotNeeded(Exception):
    """There is no longer any point in sending this. The message says why."""


def failure(summary: str, detail: object = "") -> Outcome:
    return Outcome(False, summary, str(detail))
