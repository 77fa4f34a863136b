"""Lets approved calls finish when a framework gives up on them because another call failed.

A call that is cut short leaves its outcome unknown, and its run could then neither end nor fail.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

T = TypeVar("T")


class UnderWay:
    """Entered around a resumed agent. Cancelling the task that entered it still cancels the calls."""

    def __init__(self) -> None:
        self._calls: list[asyncio.Task[Any]] = []
        self._leg: asyncio.Task[Any] | None = None

    async def __aenter__(self) -> Self:
        self._leg = asyncio.current_task()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and not isinstance(error, Exception):
            for call in self._calls:
                call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)

    async def to_its_end(self, work: Coroutine[Any, Any, T]) -> T:
        self._calls.append(call := asyncio.create_task(work))
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            if self._leg and self._leg.cancelling():
                call.cancel()
            await asyncio.wait([call])  # here, while the framework's connections are still open
            raise
