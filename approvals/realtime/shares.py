"""Shares a few threads among the senders of requests, so that none can keep the others waiting.

A free thread goes to the sender that has had the least time on them. All but the work itself runs on the
event loop, so nothing here needs a lock, and what waits its turn holds no thread.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, NamedTuple, TypeVar

from approvals import limits

T = TypeVar("T")

HEAD_START_S = 1  # for what is urgent. It is bounded, so that a flood of renewals starves nobody.
COSTLY_S = 0.015  # of processor time, on average; an ordinary request takes about a tenth of it


class Urgency(IntEnum):
    RENEWAL = 0
    URGENT = 1  # a result, or any request of a person's
    ORDINARY = 2


@dataclass(eq=False)
class Sender:
    """An agent or a person, with all their keys."""

    is_person: bool = False
    open_bytes: list[int] = field(default_factory=lambda: [0] * len(Urgency))  # of unanswered requests
    unread_bytes: int = 0  # of large answers


class Ticket(NamedTuple):
    sender: Sender
    urgency: Urgency


_OWN_WORK = Ticket(Sender(), Urgency.URGENT)
ticket: ContextVar[Ticket] = ContextVar("ticket", default=_OWN_WORK)


@dataclass
class _Account(Generic[T]):
    waiting: list[deque[T]] = field(default_factory=lambda: [deque() for _ in Urgency])
    running: int = 0
    used_s: float = 0
    mean_cpu_s: float = 0


class Turns(Generic[T]):
    """Whose turn it is. Of the `places`, one sender may take `each`, and `spare` more for what is urgent."""

    def __init__(self, *, places: int, each: int, spare: int) -> None:
        self._free, self._each, self._spare = places, each, spare
        self._accounts: dict[Sender, _Account[T]] = {}
        self._queued: dict[Sender, _Account[T]] = {}
        self._level_s = 0.0  # what the sender last served had used

    def add(self, ticket: Ticket, job: T) -> None:
        sender = ticket.sender
        account = self._accounts.get(sender) or self._accounts.setdefault(sender, _Account())
        account.used_s = max(account.used_s, self._level_s)  # time cannot be saved up
        account.waiting[ticket.urgency].append(job)
        self._queued[sender] = account

    def take(self) -> T | None:
        """The job to start now, if any. It keeps its place until `finish`."""
        if not self._free:
            return None
        offers = [
            (account.used_s - HEAD_START_S * (urgency < Urgency.ORDINARY), urgency, order, sender)
            for order, (sender, account) in enumerate(self._queued.items())
            if (urgency := self._startable(sender, account)) is not None
        ]
        if not offers:
            return None
        rank, urgency, _, sender = min(offers)
        account = self._queued.pop(sender)
        job = account.waiting[urgency].popleft()
        if any(account.waiting):
            self._queued[sender] = account
        self._level_s = max(self._level_s, rank)
        account.running += 1
        self._free -= 1
        return job

    def finish(self, sender: Sender, *, seconds: float, cpu_s: float) -> None:
        account = self._accounts[sender]
        account.running -= 1
        account.used_s += seconds
        account.mean_cpu_s += (cpu_s - account.mean_cpu_s) / 10
        self._free += 1

    def _startable(self, sender: Sender, account: _Account[T]) -> int | None:
        urgency = next(urgency for urgency, jobs in enumerate(account.waiting) if jobs)
        if sender.unread_bytes >= limits.UNREAD_BYTES and urgency != Urgency.RENEWAL:
            return None
        # More threads would not compute any faster, and would each take a turn at the interpreter.
        most = 1 if account.mean_cpu_s > COSTLY_S else self._each
        return urgency if account.running < most + self._spare * (urgency < Urgency.ORDINARY) else None


class _Job(NamedTuple):
    sender: Sender
    work: Callable[[], Any]
    outcome: asyncio.Future[Any]


class Threads:
    """A pool whose threads are given out by `Turns`."""

    def __init__(self, name: str, *, count: int, each: int, spare: int = 0) -> None:
        self._turns = Turns[_Job](places=count, each=each, spare=spare)
        self._pool = ThreadPoolExecutor(count, name)

    def run(self, work: Callable[[], T]) -> asyncio.Future[T]:
        """In the turn of the current `ticket`. Work that is cancelled before then is never started."""
        own, context = ticket.get(), copy_context()
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._turns.add(own, _Job(own.sender, lambda: context.run(work), outcome))
        self.start_what_can()
        return outcome

    def start_what_can(self) -> None:
        while job := self._turns.take():
            if job.outcome.cancelled():
                self._turns.finish(job.sender, seconds=0, cpu_s=0)
            else:
                self._pool.submit(self._work, job)

    def _work(self, job: _Job) -> None:
        began, cpu_before = time.monotonic(), time.thread_time()
        settle: Callable[[Any], None]
        try:
            settle, value = job.outcome.set_result, job.work()
        except BaseException as error:
            settle, value = job.outcome.set_exception, error
        seconds, cpu_s = time.monotonic() - began, time.thread_time() - cpu_before

        def finish() -> None:
            self._turns.finish(job.sender, seconds=seconds, cpu_s=cpu_s)
            self.start_what_can()
            if not job.outcome.cancelled():
                settle(value)

        with suppress(RuntimeError):  # the loop has closed
            job.outcome.get_loop().call_soon_threadsafe(finish)
