import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from approvals import worker
from approvals.config.secret_key import fit
from approvals.db.transactions import OUT_OF_REACH, empty_write_ahead_log, is_postgresql
from approvals.errors import WrongKey
from approvals.realtime import wakeups

_EXITING_S = 8
_KEY_CHECK_S = 1


@contextmanager
def background_work(*, with_worker: bool) -> Iterator[None]:
    """Daphne has no ASGI lifespan, so whoever launches a process starts its threads."""
    stop = threading.Event()
    if is_postgresql():
        _require_listen()
        for name, loop in {"listener": wakeups.listen, "wake-ups": wakeups.keep_sending}.items():
            threading.Thread(target=loop, args=[stop], name=name, daemon=True).start()
    try:
        with _stopping_if_key_changes(stop), worker.running() if with_worker else nullcontext():
            try:
                yield
            finally:
                _exit_within(_EXITING_S)
    finally:
        stop.set()
        with suppress(*OUT_OF_REACH):
            empty_write_ahead_log()  # so that a stopped server's file holds everything


@contextmanager
def _stopping_if_key_changes(stop: threading.Event) -> Iterator[None]:
    refusal: WrongKey | None = None

    def watch() -> None:
        nonlocal refusal
        while not stop.wait(_KEY_CHECK_S):
            if refusal := fit.refusal_while_running():
                os.kill(os.getpid(), signal.SIGTERM)
                return

    threading.Thread(target=watch, name="key", daemon=True).start()
    yield
    if refusal:
        raise refusal


def _exit_within(seconds: float) -> None:
    """Python waits for a pool's threads as it exits, and one may be waiting for the database."""

    def give_up() -> None:
        print(f"hitl: Background work was still unfinished after {seconds} s.", file=sys.stderr, flush=True)
        os._exit(1)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()


def _require_listen() -> None:
    """A process that got no notifications would seem to work, but never wake its long polls."""
    if not wakeups.can_listen():
        raise ImproperlyConfigured(
            "This process cannot hear of other processes' changes. Set HITL_LISTEN_URL to the same database "
            "as DATABASE_URL, reached directly: PgBouncer in transaction mode cannot carry LISTEN."
        )
    connection.close()
