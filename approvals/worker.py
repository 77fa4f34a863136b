"""All timed work. Each job has a thread, so that a slow one delays no other."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from django.conf import settings

from approvals import clock, lifecycle
from approvals.audit import seals
from approvals.db import timeouts
from approvals.db.transactions import background_pass, write_transaction
from approvals.delivery import engine
from approvals.models import Heartbeat

# No deadline or lease is shorter than this, so each is seen before it is due, with no wake-up needed.
_LONGEST_SLEEP_S = 1.0
_HOUSEKEEPING_S = 5.0
_HEARTBEAT_S = 15
_RECOUNT_S = 30
_STOPPING_S = 5


class _Sweeper:
    def __init__(self) -> None:
        self._next_heartbeat = 0.0

    def __call__(self) -> float:
        next_due = lifecycle.sweep_due()
        now = clock.now()
        if time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + _HEARTBEAT_S
            # A worker that stopped while it held this row must not hold up the others' sweeps.
            with timeouts.short_lock_waits(), write_transaction():
                Heartbeat.objects.update_or_create(id=1, defaults={"at": now})
        return min((next_due - now).total_seconds(), _LONGEST_SLEEP_S) if next_due else _LONGEST_SLEEP_S


def _recount() -> float:
    """Whoever removes a person recounts at once, but may have died first."""
    lifecycle.recount_all()
    return _RECOUNT_S


def _in_batches(batch: Callable[[], bool]) -> Callable[[], float]:
    return lambda: 0 if batch() else _HOUSEKEEPING_S


def _repeat(name: str, job: Callable[[], float], stop: threading.Event) -> None:
    """`job` returns the seconds until its next run."""
    pause = 0.0
    while not stop.wait(max(pause, 0)):
        pause = _LONGEST_SLEEP_S
        with background_pass(name):
            pause = job()


@contextmanager
def running() -> Iterator[None]:
    stop = threading.Event()
    jobs: dict[str, Callable[[], float]] = {
        "deadlines": _Sweeper(),
        "seals": _in_batches(seals.seal_new_events),
        "recounts": _recount,
        "retention": _in_batches(lifecycle.apply_retention),
        "files": _in_batches(lifecycle.remove_unattached_files),
    }
    loops = {name: partial(_repeat, name, job) for name, job in jobs.items()} | {"deliveries": engine.run}
    if settings.HITL_SLACK_ENABLED:
        from approvals.delivery.transports.slack import follower
        from approvals.web.slack import listener

        loops |= {"slack": follower.run, "slack-listener": listener.run}
    threads = [
        threading.Thread(target=loop, args=[stop], name=name, daemon=True) for name, loop in loops.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + _STOPPING_S
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
