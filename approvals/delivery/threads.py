"""Calls that block and cannot be interrupted: the resolver, smtplib and Apprise."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_SLOW_S = 2.0
_SLOW_PEERS_REMEMBERED = 1000


class Threads:
    """A few threads, made when needed, that peers who hang cannot take all of.

    One peer gets at most half of them, and so do all the peers that were slow last time, together.
    A call keeps its place until it really returns, even if its caller has stopped waiting.
    """

    def __init__(self, name: str, limit: int) -> None:
        self._name = name
        self._limit = limit
        self._running: Counter[str] = Counter()
        self._slow: dict[str, None] = {}
        self._freed = asyncio.Event()

    async def run(self, peer: str, call: Callable[[], T]) -> T:
        while not self._has_room_for(peer):
            self._freed.clear()
            await self._freed.wait()
        future = asyncio.wrap_future(in_thread(self._name, call))
        self._running[peer] += 1
        started = time.monotonic()
        future.add_done_callback(lambda _: self._release(peer, time.monotonic() - started))
        future.add_done_callback(asyncio.Future.exception)  # or asyncio logs an error that came too late
        return await asyncio.shield(future)

    def _has_room_for(self, peer: str) -> bool:
        sharing = [one for one in self._running if one in self._slow] if peer in self._slow else [peer]
        share = sum(self._running[one] for one in sharing)
        return self._running.total() < self._limit and share < self._limit // 2

    def _release(self, peer: str, seconds: float) -> None:
        self._running -= Counter([peer])
        self._slow.pop(peer, None)
        if seconds > _SLOW_S:
            self._slow[peer] = None
        if len(self._slow) > _SLOW_PEERS_REMEMBERED:
            del self._slow[next(iter(self._slow))]
        self._freed.set()


def in_thread(name: str, call: Callable[[], T]) -> Future[T]:
    """Not on an executor's thread, which the process would wait for when it exits."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def settle() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=settle, name=name, daemon=True).start()
    return outcome
