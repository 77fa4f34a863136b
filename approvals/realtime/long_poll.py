"""Waiting for a change while holding no thread and no database connection.

A request is attempted on a pool thread. If `Poll.read` finds no answer yet, the attempt is abandoned, and
the event loop makes it again from the start after a wake-up, so the key is checked each time.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from approvals import clock, limits
from approvals.db import timeouts
from approvals.errors import TooMany
from approvals.realtime import revocations, shares
from approvals.realtime.wakeups import Hint, Subscription
from approvals.security.access import Caller

T = TypeVar("T")

# Agents' calls share these threads, which bounds the connections that they can take from reviewers.
threads = shares.Threads("agents", count=6, each=4, spare=1)
_waiting: set["LongPoll"] = set()
_waits_of: Counter[shares.Sender] = Counter()
_closing = False
_never_waits = False

_LONGEST_LOCK_PAUSE_S = 1


class ClientDisconnected(Exception):
    pass


class _NoAnswerYet(BaseException):
    """Abandons an attempt. Not an `Exception`, so that no error handler on the way out takes it."""


class Poll:
    """Reads once and never waits, for a request that has no event loop to wait on."""

    is_first_attempt = True

    def read(
        self, find: Callable[[], T], *, until: Callable[[T], bool], topic: str, caller: Caller, seconds: float
    ) -> T:
        """What `find` returns once it satisfies `until`, or when the request has lasted `seconds`."""
        return find()


class LongPoll(Poll):
    """One request's wait. Make it on the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._sender = shares.ticket.get().sender
        self._woken = asyncio.Event()
        self._subscription = Subscription(self.wake)
        self._started = self._deadline = time.monotonic()
        self._blocked_since: float | None = None  # by a lock

    async def run(
        self, attempt: Callable[[Poll], T], *, disconnected: Callable[[], Awaitable[object]] | None = None
    ) -> T:
        """Repeats `attempt` until it returns. Raises `ClientDisconnected` if `disconnected()` ends first."""
        if _never_waits:
            return await in_pool(partial(attempt, Poll()))
        disconnect: asyncio.Future[object] | None = None
        try:
            while True:
                self._woken.clear()
                if answers := await in_pool(partial(self._try, attempt)):
                    return answers[0]
                _waits_of[self._sender] += self.is_first_attempt
                self.is_first_attempt = False
                if disconnected and not disconnect:
                    disconnect = asyncio.ensure_future(disconnected())
                    disconnect.add_done_callback(lambda _: self._woken.set())
                if not (_closing or (disconnect and disconnect.done())):
                    await self._sleep()
                # Trying again for a client that has gone could claim work that nobody will do.
                if disconnect and disconnect.done():
                    raise ClientDisconnected
        finally:
            _waits_of[self._sender] -= not self.is_first_attempt
            _waiting.discard(self)
            self._subscription.close()
            if disconnect:
                disconnect.cancel()

    def read(
        self, find: Callable[[], T], *, until: Callable[[T], bool], topic: str, caller: Caller, seconds: float
    ) -> T:
        if seconds <= 0:
            return find()
        self._deadline = self._started + seconds
        if caller.key_expires_at:
            key_lasts = (caller.key_expires_at - clock.now()).total_seconds()
            self._deadline = min(self._deadline, time.monotonic() + key_lasts)
        # Subscribe first, so that no change can fall between the read and the wait.
        self._subscription.add(topic, revocations.rights_topic(caller.actor))
        found = find()
        if until(found) or _closing or time.monotonic() >= self._deadline:
            return found
        # A sender with few waits may pass the limit, or one with many could leave it none.
        has_many = _waits_of[self._sender] >= limits.OPEN_WAITS // 100
        if self not in _waiting and len(_waiting) >= limits.OPEN_WAITS and has_many:
            raise TooMany("Too many requests are waiting already.", code="too_many_waits", retry_after=5)
        _waiting.add(self)
        raise _NoAnswerYet

    def wake(self, hint: Hint | None = None) -> None:
        """Safe to call from any thread."""
        self._loop.call_soon_threadsafe(self._woken.set)

    def _try(self, attempt: Callable[[Poll], T]) -> list[T]:
        """The answer, if any. Caught here, since a future would keep the traceback and its rows alive."""
        self._blocked_since, blocked_since = None, self._blocked_since or time.monotonic()

        def give_way() -> None:
            """Waits for a lock on the event loop, and in the end lets the 503 through."""
            self._blocked_since = blocked_since
            if not _closing and time.monotonic() - self._blocked_since < timeouts.longest_lock_wait_s():
                raise _NoAnswerYet

        try:
            with timeouts.short_lock_waits(give_way):
                return [attempt(self)]
        except _NoAnswerYet:
            return []

    async def _sleep(self) -> None:
        now = time.monotonic()
        pause = (
            min(now - self._blocked_since, _LONGEST_LOCK_PAUSE_S)
            if self._blocked_since
            else self._deadline - now
        )
        timer = self._loop.call_later(pause, self._woken.set)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()


def in_pool(work: Callable[[], T]) -> Awaitable[T]:
    return threads.run(work)


def open_waits() -> int:
    return len(_waiting)


def is_closing() -> bool:
    return _closing


def can_wait() -> bool:
    return not _never_waits


def never_wait() -> None:
    """For a process that answers one request at a time, and gets no wake-ups."""
    global _never_waits
    _never_waits = True
    answer_all()


def answer_all() -> None:
    """For shutting down: every wait, open or still to come, is answered as things stand."""
    global _closing
    _closing = True
    for poll in _waiting.copy():
        poll.wake()
