"""Makes sure that each claim is reported, even if the graph cancels its task. A run cannot end before that.

LangGraph cancels async work in the same way for a time limit and for a sibling's failure. The first cuts an
approved call short, and the second lets it finish, as in a blocking graph.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from typing import Any, TypeVar

from hitl_client._errors import HitlError, NotRun, Unavailable
from hitl_client._io import BLOCKING, IO
from hitl_client.adapters._shield import CallShield
from hitl_client.adapters.langgraph._internals import Scratchpad

T = TypeVar("T")
Work = Callable[[], Awaitable[Any]]

_POLL_S = 0.02


class OpenClaims:
    def __init__(self) -> None:
        self._shield = CallShield()
        self._failed: list[Scratchpad] = []
        self._unclaimed: dict[str, Unavailable] = {}
        self._count, self._over = 0, False
        self._lock = threading.Lock()

    def failed(self, pad: Scratchpad) -> None:
        self._failed.append(pad)

    def raise_if_unclaimed(self, unit: str) -> None:
        """A hook may have caught the error. The graph would then leave the approved call behind for good."""
        if error := self._unclaimed.get(unit):
            raise error

    @asynccontextmanager
    async def scope(self, io: IO) -> AsyncIterator[None]:
        """Waits at its end for the claims that are still open, in tasks or in threads."""
        async with nullcontext() if io is BLOCKING else self._shield:
            try:
                yield
            except Exception:
                await self._close(io)
                raise
            await self._close(io)

    async def _close(self, io: IO) -> None:
        with self._lock:
            self._over = True
        while self._count:
            await io.sleep(_POLL_S)

    async def run(
        self, io: IO, pad: Scratchpad, claim: Callable[[Work], Coroutine[Any, Any, T]], work: Work
    ) -> T:
        """`claim` takes the claim, calls what it is given in place of `work`, and reports."""
        has_begun = False

        async def begin() -> Any:
            nonlocal has_begun
            has_begun = True
            return await work()

        try:
            return await self._run(io, pad, claim, begin)
        except Unavailable as error:
            if not has_begun:
                self._unclaimed |= dict.fromkeys(pad.units, error)
            raise

    async def _run(
        self, io: IO, pad: Scratchpad, claim: Callable[[Work], Coroutine[Any, Any, T]], work: Work
    ) -> T:
        with self._counted():
            if io is BLOCKING:
                return await claim(work)
            stoppable = _Stoppable(work)

            def on_cancel() -> None:
                if not self._sibling_failed(pad):
                    stoppable.stop()

            return await self._shield.run(claim(stoppable.run), on_cancel)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self._lock:
            if self._over:
                raise NotRun("The graph had stopped before it got to this call.")
            self._count += 1
        try:
            yield
        finally:
            with self._lock:
                self._count -= 1

    def _sibling_failed(self, pad: Scratchpad) -> bool:
        return any(pad.ns.startswith(one.graph) and one.units[-1] not in pad.units for one in self._failed)


class _Stoppable:
    def __init__(self, work: Work) -> None:
        self._work, self._stopped = work, False
        self._limit: asyncio.Timeout | None = None

    def stop(self) -> None:
        if self._limit and not self._stopped:
            self._limit.reschedule(0)
        self._stopped = True

    async def run(self) -> Any:
        if self._stopped:
            raise NotRun("The graph had given up on it before it began.")
        limit = asyncio.timeout(None)
        try:
            async with limit as self._limit:
                return await self._work()
        except TimeoutError:
            if limit.expired():
                raise HitlError(
                    "It was cut short, as by a time limit. It may have run, wholly or in part."
                ) from None
            raise
        finally:
            self._limit = None
