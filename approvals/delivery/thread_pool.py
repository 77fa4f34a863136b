"""Threads for calls that block and cannot be interrupted: the resolver, smtplib and Apprise."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_MAX_THREADS = 32
_PER_PEER = 2
_PROMPT_CALLS = 4  # at a time; a call that lasts longer than `_PROMPT_S` lets the next one start
_PROMPT_S = 0.25
_SLOW_S = 2.0
_SLOW_PEERS_REMEMBERED = 1000


class DaemonExecutor(Executor):
    """A thread for each call. Python would wait at exit for a `ThreadPoolExecutor`'s call that hangs."""

    def __init__(self, name: str) -> None:
        self._name = name

    def submit(self, call: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(call(*args, **kwargs))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name=self._name, daemon=True).start()
        return future


class ThreadPool:
    """Peers that were slow last time share half of the threads, so the others always have some."""

    def __init__(self, name: str) -> None:
        self._executor = DaemonExecutor(name)
        self._per_peer: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._slow_share = asyncio.Semaphore(_MAX_THREADS // 2)
        self._threads = asyncio.Semaphore(_MAX_THREADS)
        self._prompt_calls = asyncio.Semaphore(_PROMPT_CALLS)
        self._slow_peers: dict[str, None] = {}  # oldest first

    async def run(self, peer: str, call: Callable[[], T]) -> T:
        """A call counts against the limits until it returns, even if its caller has stopped waiting."""
        with ExitStack() as held:
            await _acquire(self._per_peer.setdefault(peer, asyncio.Semaphore(_PER_PEER)), held)
            if peer in self._slow_peers:
                await _acquire(self._slow_share, held)
            await _acquire(self._threads, held)
            async with self._prompt_calls:
                future = asyncio.wrap_future(self._executor.submit(call))
                held.callback(self._note_speed, peer, time.monotonic())
                release = held.pop_all().close
                future.add_done_callback(lambda _: release())
                future.add_done_callback(asyncio.Future.exception)  # or asyncio logs a late error
                await asyncio.wait([future], timeout=_PROMPT_S)
        return await asyncio.shield(future)

    def _note_speed(self, peer: str, started: float) -> None:
        self._slow_peers.pop(peer, None)
        if time.monotonic() - started > _SLOW_S:
            self._slow_peers[peer] = None
        if len(self._slow_peers) > _SLOW_PEERS_REMEMBERED:
            del self._slow_peers[next(iter(self._slow_peers))]


async def _acquire(semaphore: asyncio.Semaphore, held: ExitStack) -> None:
    await semaphore.acquire()
    held.callback(semaphore.release)
