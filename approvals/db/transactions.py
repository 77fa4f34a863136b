"""Write transactions, and what to do when the database is out of reach."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from typing import TypeVar

from django.db import InterfaceError, OperationalError, close_old_connections, connection, transaction
from django.db.models import Model, QuerySet

from approvals.errors import Unavailable

M = TypeVar("M", bound=Model)

logger = logging.getLogger(__name__)

OUT_OF_REACH = (OperationalError, InterfaceError)

# PostgreSQL's error codes.
_CONNECTION_LOST = ("08", "57P")
_DISK_FULL = "53100"

# SQLite has one writer, and makes the others sleep and poll. A lock hands over at once.
_sqlite_writer = threading.Lock()


@cache
def is_postgresql() -> bool:
    return connection.vendor == "postgresql"


@contextmanager
def write_transaction() -> Iterator[None]:
    # Inside another transaction SQLite's own lock is already held, and waiting for ours could deadlock.
    queue = nullcontext() if is_postgresql() or connection.in_atomic_block else _sqlite_writer
    with queue, transaction.atomic():
        yield


def for_update(rows: QuerySet[M], *, skip_locked: bool = False) -> QuerySet[M]:
    # No key changes, so others can still insert rows that point at these.
    return rows.select_for_update(no_key=True, skip_locked=skip_locked)


@contextmanager
def unit_of_work() -> Iterator[None]:
    """Database work outside a request: returns the connection after, and reports an outage as such."""
    try:
        yield
    except OUT_OF_REACH as error:
        raise outage(error) from error
    finally:
        close_old_connections()


def empty_write_ahead_log() -> None:
    """Moves SQLite's log into the database's file. Gives way to a long reader rather than hold up writers."""
    if is_postgresql():
        return
    with connection.cursor() as cursor:
        [timeout] = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 100")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {timeout}")


def outage(error: Exception) -> Unavailable:
    """The refusal for a database error. Also drops pooled connections that died with this one."""
    cause = str(error).partition("\n")[0]
    _warn(cause, int(time.monotonic()))
    state = getattr(error.__cause__, "sqlstate", None)
    if not state or state.startswith(_CONNECTION_LOST):
        replace_pooled_connections()
    if state == _DISK_FULL or "disk is full" in cause:
        return Unavailable("The server's disk is full. Try again later.", code="disk_full", retry_after=30)
    if "disk I/O error" in cause:  # how SQLite reports a quota, or a limit on a file's size
        message = "The server cannot write to its disk, which may be full. Try again later."
        return Unavailable(message, code="disk_full", retry_after=30)
    return Unavailable("The database is out of reach. Try again shortly.")


def replace_pooled_connections() -> None:
    if pool := getattr(connection, "pool", None):
        pool.drain()


@lru_cache(maxsize=16)
def _warn(cause: str, second: int) -> None:
    """Once a second for each cause, however many requests meet it."""
    logger.warning("The database is out of reach: %s", cause)
