"""All timed work. Each job has a thread, so that a slow one delays no other."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from django.utils import timezone

from approvals import lifecycle
from approvals.audit import seals
from approvals.db.transactions import unit_of_work, write_transaction
from approvals.delivery import engine
from approvals.errors import Unavailable
from approvals.models import Heartbeat

logger = logging.getLogger(__name__)

# No deadline or lease is shorter than this, so each is seen before it is due, with no wake-up needed.
_LONGEST_SLEEP_S = 1.0
_HOUSEKEEPING_S = 5.0
HEARTBEAT_INTERVAL = timedelta(seconds=15)


class _Sweeper:
    def __init__(self) -> None:
        self._next_heartbeat = timezone.now()

    def __call__(self) -> float:
        next_due = lifecycle.sweep_due()
        now = timezone.now()
        if now >= self._next_heartbeat:
            with write_transaction():
                Heartbeat.objects.update_or_create(id=1, defaults={"at": now})
            self._next_heartbeat = now + HEARTBEAT_INTERVAL
        return min((next_due - now).total_seconds(), _LONGEST_SLEEP_S) if next_due else _LONGEST_SLEEP_S


def _in_batches(batch: Callable[[], bool]) -> Callable[[], float]:
    return lambda: 0 if batch() else _HOUSEKEEPING_S


def _repeat(job: Callable[[], float], stop: threading.Event) -> None:
    """`job` returns the seconds until its next run."""
    pause = 0.0
    while not stop.wait(max(pause, 0)):
        pause = _LONGEST_SLEEP_S
        try:
            with unit_of_work():
                pause = job()
        except Unavailable:
            continue
        except Exception:
            logger.exception("Timed work failed, and will be tried again")


@contextmanager
def running() -> Iterator[None]:
    stop = threading.Event()
    jobs: dict[str, Callable[[threading.Event], None]] = {
        "deadlines": partial(_repeat, _Sweeper()),
        "seals": partial(_repeat, _in_batches(seals.seal_new_events)),
        "retention": partial(_repeat, _in_batches(lifecycle.apply_retention)),
        "deliveries": engine.run,
    }
    threads = [
        threading.Thread(target=job, args=[stop], name=name, daemon=True) for name, job in jobs.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(timeout=5)
