"""Waiting for a change while holding no thread and no database connection."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from django.utils import timezone

from approvals import limits
from approvals.errors import TooMany
from approvals.realtime import revocations
from approvals.realtime.wakeups import Hint, Subscription
from approvals.security import access

T = TypeVar("T")

# Agents' calls share these threads, which bounds the connections that they can take from reviewers.
_pool = ThreadPoolExecutor(max_workers=4, thread_name_prefix="agents")
_open: set["Watch"] = set()
_closing = False


class Watch:
    """Lets an attempt, which runs on a pool thread, ask to be made again when something changes."""

    def __init__(self) -> None:
        self.is_first_attempt = True
        self.holding = False
        self._loop = asyncio.get_running_loop()
        self._woken = asyncio.Event()
        self._subscription = Subscription(self._wake)
        self._started = self._until = time.monotonic()

    def follow(self, caller: access.Caller, topic: str, *, seconds: float) -> None:
        """Call before reading, so that no change can fall between the read and the wait."""
        if seconds <= 0:
            return
        self._until = self._started + seconds
        if caller.key_expires_at:
            key_lasts = (caller.key_expires_at - timezone.now()).total_seconds()
            self._until = min(self._until, time.monotonic() + key_lasts)
        self._subscription.add(topic, revocations.rights_topic(caller.actor))

    def hold(self) -> bool:
        """Call when the answer is not in yet. If True, what this attempt returns is thrown away."""
        if _closing or time.monotonic() >= self._until:
            return False
        if self not in _open and len(_open) >= limits.OPEN_WAITS:
            raise TooMany("Too many requests are waiting already.", code="too_many_waits", retry_after=5)
        _open.add(self)
        self.holding = True
        return True

    def _wake(self, hint: Hint | None = None) -> None:
        self._loop.call_soon_threadsafe(self._woken.set)

    async def _sleep(self) -> None:
        timer = self._loop.call_later(self._until - time.monotonic(), self._woken.set)
        try:
            await self._woken.wait()
        finally:
            timer.cancel()


class CallerLeft(Exception):
    pass


def in_pool(work: Callable[[], T]) -> Awaitable[T]:
    return asyncio.get_running_loop().run_in_executor(_pool, copy_context().run, work)


async def until_answered(
    attempt: Callable[[Watch], T], *, left: Callable[[], Awaitable[object]] | None = None
) -> T:
    """Makes `attempt` until it no longer holds. Raises `CallerLeft` if `left()` completes first."""
    watch = Watch()
    departure: asyncio.Future[object] | None = None
    try:
        while True:
            watch.holding = False
            watch._woken.clear()
            answer = await in_pool(lambda: attempt(watch))
            if not watch.holding:
                return answer
            del answer
            watch.is_first_attempt = False
            if left and not departure:
                departure = asyncio.ensure_future(left())
                departure.add_done_callback(lambda _: watch._woken.set())
            if not (_closing or (departure and departure.done())):
                await watch._sleep()
            # Trying again for a caller that has gone could claim work that nobody will do.
            if departure and departure.done():
                raise CallerLeft
    finally:
        _open.discard(watch)
        watch._subscription.close()
        if departure:
            departure.cancel()


def open_waits() -> int:
    return len(_open)


def is_closing() -> bool:
    return _closing


def answer_all() -> None:
    """For shutting down: every wait, now and later, is answered as things stand."""
    global _closing
    _closing = True
    for watch in _open.copy():
        watch._wake()
