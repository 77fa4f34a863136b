"""Sends what the outbox holds.

The dispatcher's thread reads each message from the database, and hands it to an event loop that never touches
the database. So a receiver that hangs holds no connection to it. The worker's own thread feeds the outbox
with notifications, and prunes it.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TypeVar

from django.db import connection
from django.utils import timezone

from approvals.db.transactions import OUT_OF_REACH, unit_of_work
from approvals.delivery import notices, outbox
from approvals.delivery.concurrency import Traffic
from approvals.delivery.outbox import Ended, Taken
from approvals.delivery.transports.base import NotNeeded, Outcome, Send, failure
from approvals.delivery.transports.notifier import Notifier
from approvals.delivery.transports.webhook import transport as webhooks
from approvals.delivery.transports.webhook.http import GuardedHttp
from approvals.errors import Unavailable
from approvals.models import Delivery
from approvals.realtime import wakeups

logger = logging.getLogger(__name__)

T = TypeVar("T")

_POLL_S = 1.0
_CONTENDED_S = 0.05
_RENEW_S = outbox.LEASE.total_seconds() / 4
_PRUNE_S = 3600.0
_GRACE_S = 2.0
_OUR_FAULT = failure("An error in hitl itself; its log has the cause")


def run(stop: threading.Event) -> None:
    with _event_loop() as loop, Dispatcher(loop).running():
        prune_at = time.monotonic() + 60
        while not stop.wait(_POLL_S):
            while not stop.is_set() and _survive(notices.distribute, otherwise=False):
                continue
            if time.monotonic() >= prune_at and not _survive(outbox.prune, otherwise=False):
                prune_at = time.monotonic() + _PRUNE_S
    connection.close()


class Dispatcher:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._http = GuardedHttp()
        self._notifier = Notifier()
        self._open: set[Taken] = set()
        self._ended: deque[Ended] = deque()
        self._wanted = threading.Event()
        self._is_stopping = False
        self._renew_at = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._work, name="outbox", daemon=True)
        with wakeups.Subscription(lambda hint: self._wanted.set(), "deliveries"):
            thread.start()
            try:
                yield
            finally:
                self._is_stopping = True
                self._wanted.set()
                thread.join(_GRACE_S + 2)

    def _work(self) -> None:
        while not self._is_stopping:
            pause = _survive(self._step, otherwise=_POLL_S)
            self._wanted.wait(pause)
            self._wanted.clear()
        _survive(self._hand_back, otherwise=None)
        connection.close()

    def _step(self) -> float:
        """Returns the seconds until the next is wanted."""
        self._record_endings()
        if self._open and time.monotonic() >= self._renew_at:
            outbox.renew(self._open)
            self._renew_at = time.monotonic() + _RENEW_S
        traffic = Traffic([one.lane for one in self._open])
        due_at = outbox.next_due(traffic)
        pause = (due_at - timezone.now()).total_seconds() if due_at else _POLL_S
        if pause > 0:
            return min(pause, _POLL_S)
        if (batch := outbox.take(traffic)) is None:
            return _CONTENDED_S
        if not self._open:
            self._renew_at = time.monotonic() + _RENEW_S
        self._start(batch)
        return 0

    def _start(self, batch: list[Taken]) -> None:
        rows = Delivery.objects.select_related("action__agent", "run__agent")
        deliveries = rows.in_bulk([taken.id for taken in batch])
        for taken in batch:
            try:
                send = self._prepare(deliveries.get(taken.id))
            except OUT_OF_REACH:
                raise  # the leases of the rest will lapse
            except NotNeeded as reason:
                self._end(taken, reason)
            except Exception:
                logger.exception("Delivery %s could not be prepared", taken.id)
                self._end(taken, _OUR_FAULT)
            else:
                self._open.add(taken)
                asyncio.run_coroutine_threadsafe(self._attempt(taken, send), self._loop)

    def _prepare(self, delivery: Delivery | None) -> Send:
        if not delivery:
            raise NotNeeded("Its recipient was deleted.")
        if delivery.medium == Delivery.Medium.WEBHOOK:
            return webhooks.prepare(delivery, self._http)
        return self._notifier.prepare(delivery)

    async def _attempt(self, taken: Taken, send: Send) -> None:
        try:
            self._end(taken, await send())
        except Exception:
            logger.exception("Delivery %s could not be sent", taken.id)
            self._end(taken, _OUR_FAULT)

    def _end(self, taken: Taken, outcome: Outcome | NotNeeded) -> None:
        self._ended.append(Ended(taken, outcome, timezone.now()))
        self._wanted.set()

    def _record_endings(self) -> None:
        if not (batch := [self._ended.popleft() for _ in range(len(self._ended))]):
            return
        # If they cannot be recorded at all, their leases lapse and they are tried again.
        self._open -= {one.taken for one in batch}
        try:
            outbox.record(batch)
        except OUT_OF_REACH:
            self._ended.extend(batch)
            raise

    def _hand_back(self) -> None:
        """Lets open attempts end if they are about to, and makes the rest due for whoever runs next."""
        deadline = time.monotonic() + _GRACE_S
        self._record_endings()
        while self._open and self._wanted.wait(deadline - time.monotonic()):
            self._wanted.clear()
            self._record_endings()
        if self._open:
            outbox.renew(self._open, lasting=timedelta(0))


def _survive(work: Callable[[], T], *, otherwise: T) -> T:
    try:
        with suppress(Unavailable), unit_of_work():
            return work()
    except Exception:
        logger.exception("The outbox failed, and will go on")
    return otherwise


@contextmanager
def _event_loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    finished = asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:  # cancels what is left
            runner.run(finished.wait())

    thread = threading.Thread(target=serve, name="outbox-network", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(finished.set)
        thread.join(1)
