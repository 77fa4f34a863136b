"""The interface that every way of sending implements."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime, timedelta
from typing import ClassVar, NamedTuple

from approvals.delivery.thread_pool import ThreadPool
from approvals.models import Delivery

RETRY_PERIOD = timedelta(days=4)  # no delivery is retried for longer


class SendResult(NamedTuple):
    succeeded: bool
    summary: str  # in our own words
    detail: str = ""  # may quote the receiver or name its address
    is_partial: bool = False  # some have the message, and would get it again from another attempt
    is_too_large: bool = False
    status: int | None = None  # of an HTTP reply that was no success
    is_final: bool = False  # another attempt would be refused too
    reply: object = None  # for its own transport's `pause_after` and `after_attempt`


def failure(summary: str, detail: object = "") -> SendResult:
    return SendResult(False, summary, str(detail))


# Runs on the event loop, and must not use the database. The pool is for calls that block.
Send = Callable[[ThreadPool], Awaitable[SendResult]]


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

    def pause_after(self, result: SendResult, usual_s: float) -> float:
        """The seconds until a failed delivery is tried again."""
        return usual_s

    def after_attempt(self, delivery: Delivery, result: SendResult, at: datetime) -> None:  # noqa: B027
        """Called in the transaction that records the attempt."""

    def problems(self) -> Iterable[Problem]:
        return ()
