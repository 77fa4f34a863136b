"""Ends a call to PostgreSQL that gets no answer.

The database's own limits do not reach a statement outside a transaction through PgBouncer. TCP's do not
notice a proxy that takes bytes and passes none on.
"""

import logging
import os
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psycopg import Connection

logger = logging.getLogger(__name__)

_INTERVAL_S = 1
_CANCELLING_S = 2

_lock = threading.RLock()  # the collector may end an abandoned call at any moment
_calls: set["Watched"] = set()


class Watched:
    """Past `seconds`, the statement is cancelled. If that gets no answer either, the socket is shut."""

    def __init__(self, connection: "Connection[Any]", seconds: float, *, cancels: bool = True) -> None:
        self.connection = connection
        self.cancels = cancels
        self.deadline = time.monotonic() + seconds

    def __enter__(self) -> None:
        _start()
        _calls.add(self)

    def __exit__(self, *exception: object) -> None:
        with _lock:
            _calls.discard(self)


@cache
def _start() -> None:
    threading.Thread(target=_watch, name="watchdog", daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(_INTERVAL_S)
        now = time.monotonic()
        with _lock:
            for call in list(_calls):
                if call.deadline < now:
                    call.deadline = now + 2 * _CANCELLING_S
                    # A thread for each, since cancelling needs a new connection, which may hang too.
                    threading.Thread(target=_end, args=[call], name="cancelling", daemon=True).start()


def _end(call: Watched) -> None:
    import psycopg

    def is_waiting() -> bool:
        return (
            call in _calls and call.connection.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE
        )

    with suppress(psycopg.Error):
        with _lock:
            if not is_waiting():
                return
        give_up_at = time.monotonic() + _CANCELLING_S
        if call.cancels:
            with suppress(psycopg.Error):
                call.connection.cancel_safe(timeout=_CANCELLING_S)
        time.sleep(max(give_up_at - time.monotonic(), 0))
        # While the lock is held the call cannot end, so its descriptor cannot become another socket's.
        with _lock, suppress(OSError):
            if is_waiting():
                logger.warning("A connection to the database has gone silent, and is dropped.")
                with socket.socket(fileno=os.dup(call.connection.fileno())) as copy:
                    copy.shutdown(socket.SHUT_RDWR)
