"""Sends what the outbox holds.

The dispatcher's thread reads each message from the database, and hands it to an event loop that never touches
the database. So a receiver that hangs holds no connection to it. The worker's own thread turns notices
into deliveries, and prunes the outbox.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import connection

from approvals import clock
from approvals.db.transactions import OUT_OF_REACH, background_pass
from approvals.delivery import notices, outbox
from approvals.delivery.concurrency import Limiter
from approvals.delivery.outbox import EndedAttempt, OpenAttempt
from approvals.delivery.thread_pool import ThreadPool
from approvals.delivery.transports.base import NotNeeded, Send, SendResult, failure
from approvals.delivery.transports.registry import TRANSPORTS
from approvals.models import Delivery
from approvals.realtime import wakeups

logger = logging.getLogger(__name__)

_POLL_S = 1.0
_CONTENDED_S = 0.05
_RENEW_S = outbox.LEASE.total_seconds() / 4
_PRUNE_S = 3600.0
_GRACE_S = 2.0
_INTERNAL_ERROR = failure("An error in hitl itself; its log has the cause")


def run(stop: threading.Event) -> None:
    with _event_loop() as loop, Dispatcher(loop, stop).running():
        prune_at = time.monotonic() + 60
        pause = _POLL_S
        while not stop.wait(pause):
            pause = _POLL_S
            with background_pass("notices"):
                if notices.distribute():
                    pause = 0
                elif time.monotonic() >= prune_at and not outbox.prune():
                    prune_at = time.monotonic() + _PRUNE_S
    connection.close()


class Dispatcher:
    def __init__(self, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        self._loop = loop
        self._stop = stop
        # One for each transport, so that dead channels cannot hold up mail.
        self._pools = {medium: ThreadPool(medium) for medium in TRANSPORTS}
        self._open: set[OpenAttempt] = set()
        self._ended: deque[EndedAttempt] = deque()
        self._wakeup = threading.Event()
        self._renew_at = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._work, name="outbox", daemon=True)
        with wakeups.Subscription(lambda hint: self._wakeup.set(), "deliveries"):
            thread.start()
            try:
                yield
            finally:
                self._stop.set()
                self._wakeup.set()
                thread.join(_GRACE_S + 2)

    def _work(self) -> None:
        while not self._stop.is_set():
            pause = _POLL_S
            with background_pass("deliveries"):
                pause = self._step()
            self._wakeup.wait(pause)
            self._wakeup.clear()
        with background_pass("deliveries"):
            self._release_leases()
        connection.close()

    def _step(self) -> float:
        """Returns the seconds until the next step."""
        self._record_results()
        if self._open and time.monotonic() >= self._renew_at:
            outbox.renew(self._open)
            self._renew_at = time.monotonic() + _RENEW_S
        limiter = Limiter([one.destination for one in self._open])
        due_at = outbox.next_due(limiter)
        pause = (due_at - clock.now()).total_seconds() if due_at else _POLL_S
        if pause > 0:
            return min(pause, _POLL_S)
        if (batch := outbox.take(limiter)) is None:
            return _CONTENDED_S
        if not self._open:
            self._renew_at = time.monotonic() + _RENEW_S
        self._start(batch)
        return 0

    def _start(self, batch: list[OpenAttempt]) -> None:
        rows = Delivery.objects.select_related("action__agent", "run__agent")
        deliveries = rows.in_bulk([taken.id for taken in batch])
        for taken in batch:
            try:
                if not (delivery := deliveries.get(taken.id)):
                    raise NotNeeded("Its recipient was deleted.")
                transport = TRANSPORTS[delivery.medium]
                send, address = transport.prepare(delivery), transport.address(delivery)
            except OUT_OF_REACH:
                raise  # the leases of the rest will lapse
            except NotNeeded as reason:
                self._end(taken, reason)
            except Exception:
                logger.exception("Delivery %s could not be prepared", taken.id)
                self._end(taken, _INTERNAL_ERROR)
            else:
                self._open.add(taken)
                asyncio.run_coroutine_threadsafe(self._attempt(taken, send, address), self._loop)

    async def _attempt(self, taken: OpenAttempt, send: Send, address: str) -> None:
        try:
            self._end(taken, await send(self._pools[taken.destination.medium]), address)
        except Exception:
            logger.exception("Delivery %s could not be sent", taken.id)
            self._end(taken, _INTERNAL_ERROR)

    def _end(self, taken: OpenAttempt, result: SendResult | NotNeeded, address: str = "") -> None:
        self._ended.append(EndedAttempt(taken, result, clock.estimate(), address))
        self._wakeup.set()

    def _record_results(self) -> None:
        if not (batch := [self._ended.popleft() for _ in range(len(self._ended))]):
            return
        # If they cannot be recorded at all, their leases lapse and they are tried again.
        self._open -= {one.taken for one in batch}
        try:
            outbox.record(batch)
        except OUT_OF_REACH:
            self._ended.extend(batch)
            raise

    def _release_leases(self) -> None:
        """Waits briefly for open attempts, then makes the rest due at once for the next process."""
        deadline = time.monotonic() + _GRACE_S
        self._record_results()
        while self._open and (left := deadline - time.monotonic()) > 0 and self._wakeup.wait(left):
            self._wakeup.clear()
            self._record_results()
        if self._open:
            outbox.renew(self._open, lasting=timedelta(0))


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
