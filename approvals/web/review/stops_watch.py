"""On SQLite no hint comes from another process, so open desks would miss `hitl agent pause`. This looks."""

import asyncio
from collections.abc import Sized
from contextlib import suppress
from contextvars import Context

from approvals.config import pauses
from approvals.db import transactions
from approvals.errors import Unavailable
from approvals.models import Agent, PolicyState
from approvals.realtime import long_poll
from approvals.realtime.wakeups import Hint, publish

_EVERY_S = 2


class StopsWatch:
    def __init__(self, desks: Sized) -> None:
        self._desks = desks
        self._seen: list[tuple[object, ...]] = []
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """It ends by itself when no desk is open."""
        if not transactions.is_postgresql() and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._run(), context=Context())

    async def _run(self) -> None:
        while self._desks:
            with suppress(Unavailable):
                await long_poll.in_pool(transactions.unit_of_work()(self._look))
            await asyncio.sleep(_EVERY_S)

    def _look(self) -> None:
        ever_paused = Agent.objects.exclude(paused_at=None, resumed_at=None)
        found: list[tuple[object, ...]] = [
            *ever_paused.values_list("name", "paused_at", "resumed_at"),
            *PolicyState.objects.exclude(suspended_at=None).order_by("id").values_list("id", "suspended_at"),
        ]
        if found != self._seen:
            self._seen = found
            publish([Hint(pauses.TOPIC)])  # which has every desk read both again
