"""The interface that every way of sending implements."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime, timedelta
from typing import ClassVar, NamedTuple

from approvals.delivery.thread_pool import ThreadPool
from approvals.models import Delivery

RETRY_PERIOD = timedelta(days=4)  # no delivery is retried for longer

_BLOCKING_S = 60
_LONGEST_RETRY_AFTER_S = 3600


class SendResult(NamedTuple):
    succeeded: bool
    summary: str  # in our own words
    detail: str = ""  # may quote the receiver or name its address
    is_partial: bool = False  # some have the message, and would get it again from another attempt
    code: int | str | None = None  # the receiver's name for a failure: an HTTP status, or Slack's error
    retry_after_s: int = 0  # the wait that the receiver asked for
    sent: object = None  # what its transport's `after_attempt` must know of a success


def failure(summary: str, detail: object = "") -> SendResult:
    return SendResult(False, summary, str(detail))


def read_retry_after(header: str) -> int:
    """The seconds that a `Retry-After` asks for, up to an hour. 0 unless it is a number."""
    return int(min(float(header), _LONGEST_RETRY_AFTER_S)) if header.strip().isdecimal() else 0


# Runs on the event loop, and must not use the database. The pool is for calls that block.
Send = Callable[[ThreadPool], Awaitable[SendResult]]


def in_thread(delivery: Delivery, call: Callable[[], SendResult]) -> Send:
    """For a way of sending that blocks."""

    async def send(pool: ThreadPool) -> SendResult:
        try:
            return await asyncio.wait_for(pool.run(delivery.receiver, call), _BLOCKING_S)
        except TimeoutError:
            return failure(f"No answer within {_BLOCKING_S} seconds")

    return send


class NotNeeded(Exception):
    """The delivery should be dropped. The message tells admins why."""


class Problem(NamedTuple):
    """A warning on the admin's index."""

    text: str
    about: Delivery | dict[str, str]  # one delivery, or filters for the list of them


class Transport(ABC):
    """One instance serves every thread, so it keeps no state."""

    medium: ClassVar[Delivery.Medium]
    max_open: ClassVar[int]  # attempts that a process may have open to one receiver

    @abstractmethod
    def receiver_and_endpoint(self, delivery: Delivery) -> tuple[str, str]:
        """What open attempts are counted by: a server, and a part of it. Both are stored, so no secrets."""

    @abstractmethod
    def prepare(self, delivery: Delivery) -> Send:
        """Reads from the database all that one attempt needs. Raises `NotNeeded`."""

    def check_needed(self, delivery: Delivery) -> None:
        """Raises `NotNeeded` if `prepare` would."""
        self.prepare(delivery)

    def address(self, delivery: Delivery) -> str:
        """Where it would go today. Each attempt stores this for admins to read, so no secrets."""
        return ""

    def pause_after(self, result: SendResult, usual_s: float) -> float | None:
        """The seconds until a failed delivery is tried again. None gives it up."""
        return usual_s

    def after_attempt(self, delivery: Delivery, result: SendResult, at: datetime) -> None:  # noqa: B027
        """Called in the transaction that records the attempt."""

    def problems(self) -> Iterable[Problem]:
        return ()
