"""Calls that block and cannot be interrupted: the resolver, smtplib and Apprise."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_MOST = 32
_PER_PEER = 2
_PROMPT_CALLS = 4
_PROMPT_S = 0.25
_SLOW_S = 2.0
_SLOW_PEERS_REMEMBERED = 1000


class Threads:
    """Threads made when needed: four while peers answer promptly, and more only beside calls that hang.

    The peers that were slow last time share half of the most that there can be, so the rest always have room.
    A call keeps its thread until it really returns, even if its caller has stopped waiting.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._prompt_calls = asyncio.Semaphore(_PROMPT_CALLS)
        self._running: Counter[str] = Counter()
        self._slow: dict[str, None] = {}
        self._freed = asyncio.Event()

    async def run(self, peer: str, call: Callable[[], T]) -> T:
        while True:
            while not self._has_room_for(peer):
                self._freed.clear()
                await self._freed.wait()
            async with self._prompt_calls:
                if self._has_room_for(peer):  # another call may have taken it meanwhile
                    future = self._start(peer, call)
                    await asyncio.wait([future], timeout=_PROMPT_S)
                    break
        return await asyncio.shield(future)

    def _start(self, peer: str, call: Callable[[], T]) -> asyncio.Future[T]:
        future = asyncio.wrap_future(in_thread(self._name, call))
        self._running[peer] += 1
        started = time.monotonic()
        future.add_done_callback(lambda _: self._release(peer, time.monotonic() - started))
        future.add_done_callback(asyncio.Future.exception)  # or asyncio logs an error that came too late
        return future

    def _has_room_for(self, peer: str) -> bool:
        if self._running.total() >= _MOST or self._running[peer] >= _PER_PEER:
            return False
        held_by_slow = sum(count for one, count in self._running.items() if one in self._slow)
        return peer not in self._slow or held_by_slow < _MOST // 2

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
