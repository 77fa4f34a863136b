"""Write transactions, and what to do when the database is out of reach."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import InterfaceError, OperationalError, close_old_connections, connection, transaction

from approvals.rules.errors import Unavailable

logger = logging.getLogger(__name__)

OUT_OF_REACH = (OperationalError, InterfaceError)

# SQLite has one writer, and makes the others sleep and poll. A lock hands over at once.
_sqlite_writer = threading.Lock()


def is_postgresql() -> bool:
    return connection.vendor == "postgresql"


@contextmanager
def write_transaction() -> Iterator[None]:
    # Inside another transaction SQLite's own lock is already held, and waiting for ours could deadlock.
    queue = nullcontext() if connection.in_atomic_block or is_postgresql() else _sqlite_writer
    with queue, transaction.atomic():
        yield


@contextmanager
def unit_of_work() -> Iterator[None]:
    """Database work outside a request: returns the connection after, and reports an outage as such."""
    try:
        yield
    except OUT_OF_REACH as error:
        raise outage(error) from error
    finally:
        close_old_connections()


def outage(error: Exception) -> Unavailable:
    """The refusal for a database error. Also drops pooled connections that died with this one."""
    cause = str(error).partition("\n")[0]
    logger.warning("The database is out of reach: %s", cause)
    if pool := getattr(connection, "pool", None):
        pool.drain()
    if "disk is full" in cause or "No space left" in cause:
        return Unavailable("The server's disk is full. Try again later.", code="disk_full", retry_after=30)
    return Unavailable("The database is out of reach. Try again shortly.")
