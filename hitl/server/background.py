import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from approvals import worker
from approvals.db.transactions import OUT_OF_REACH, empty_write_ahead_log, is_postgresql
from approvals.realtime import wakeups


@contextmanager
def background_work(*, with_worker: bool) -> Iterator[None]:
    """Daphne has no ASGI lifespan, so whoever launches a process starts its threads."""
    stop = threading.Event()
    if is_postgresql():
        _require_listen()
        threading.Thread(target=wakeups.listen, args=[stop], name="listener", daemon=True).start()
    try:
        with worker.running() if with_worker else nullcontext():
            yield
    finally:
        stop.set()
        with suppress(*OUT_OF_REACH):
            empty_write_ahead_log()  # so that a stopped server's file holds everything


def _require_listen() -> None:
    """A process that got no notifications would seem to work, but never wake its long polls."""
    if not wakeups.can_listen():
        raise ImproperlyConfigured(
            "This process cannot hear of other processes' changes. Set HITL_LISTEN_URL to the same database "
            "as DATABASE_URL, reached directly: PgBouncer in transaction mode cannot carry LISTEN."
        )
    connection.close()
