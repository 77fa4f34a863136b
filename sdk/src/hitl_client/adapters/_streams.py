"""Turns an invocation of an agent into a stream of its framework's events, and then its outcome.

It runs in its own thread or task, so a reader that leaves, as a closed browser tab does, cannot cut an
approved call short or leave an agent paused with no run. Closing a stream early waits for it to end.
"""

import asyncio
import contextvars
import queue
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from hitl_client._io import ASYNC, BLOCKING, IO, block

_END = object()
_running: set[asyncio.Task[Any]] = set()  # the event loop holds its tasks only weakly


@dataclass(frozen=True)
class Stream:
    """`emit` takes each event, from any thread. `options` are the caller's keywords for the framework."""

    emit: Callable[[Any], object]
    options: Mapping[str, Any]


Invoke = Callable[[IO, Stream], Coroutine[Any, Any, Any]]


def streamed(invoke: Invoke, options: Mapping[str, Any]) -> Generator[Any, None, None]:
    events = queue.SimpleQueue[Any]()
    with ThreadPoolExecutor(1, "hitl-stream") as thread:
        work = invoke(BLOCKING, Stream(events.put, options))
        outcome = thread.submit(contextvars.copy_context().run, block, work)
        outcome.add_done_callback(lambda _: events.put(_END))
        while (event := events.get()) is not _END:
            yield event
    yield outcome.result()


async def astreamed(invoke: Invoke, options: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
    events = asyncio.Queue[Any]()
    loop = asyncio.get_running_loop()

    def emit(event: Any) -> None:
        loop.call_soon_threadsafe(events.put_nowait, event)

    outcome = asyncio.create_task(invoke(ASYNC, Stream(emit, options)))
    _running.add(outcome)
    outcome.add_done_callback(_running.discard)
    outcome.add_done_callback(lambda _: emit(_END))
    try:
        while (event := await events.get()) is not _END:
            yield event
    finally:
        await asyncio.wait([outcome])
    yield outcome.result()
