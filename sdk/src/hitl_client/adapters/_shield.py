"""Shields approved calls from the cancellation that a framework sends when another call fails.

A call that is cut short leaves its outcome unknown, and its run could then neither end nor fail.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Self, TypeVar

T = TypeVar("T")


class CallShield:
    """Entered around a resumed agent. Cancelling the task that entered it still cancels the calls."""

    def __init__(self) -> None:
        self._calls: list[asyncio.Task[Any]] = []
        self._owner: asyncio.Task[Any] | None = None

    async def __aenter__(self) -> Self:
        self._owner = asyncio.current_task()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Blocking code inside the agent may have an event loop of its own.
        calls = [call for call in self._calls if call.get_loop() is asyncio.get_running_loop()]
        if error and not isinstance(error, Exception):
            for call in calls:
                call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    async def run(self, work: Coroutine[Any, Any, T], on_cancel: Callable[[], object] | None = None) -> T:
        """`on_cancel` is called if the framework cancels it."""
        self._calls.append(call := asyncio.create_task(work))
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            if self._owner and self._owner.cancelling():
                call.cancel()
            elif on_cancel:
                on_cancel()
            await asyncio.wait([call])  # here, while the framework's connections are still open
            raise
