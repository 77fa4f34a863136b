"""How long anything may wait for the database, and the database for us. All follow HITL_DATABASE_TIMEOUT."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.conf import settings

_SHORT_LOCK_WAIT_S = 0.1
# For a transaction alone, since a session's settings would not survive PgBouncer.
_SET = (
    "SET LOCAL lock_timeout = {lock}; SET LOCAL statement_timeout = {other}; "
    # These two free the locks of a process that has stopped, between statements or during an answer.
    "SET LOCAL idle_in_transaction_session_timeout = {other}; SET LOCAL tcp_user_timeout = {other}"
)

NONE = _SET.format(lock=0, other=0)

_are_lifted = ContextVar("timeouts_lifted", default=False)
_on_lock_timeout: ContextVar[Callable[[], None] | None] = ContextVar("on_lock_timeout", default=None)


def statement_s() -> int | None:
    """Also for a transaction that has gone idle. None while lifted."""
    return None if _are_lifted.get() else settings.HITL_DATABASE_TIMEOUT


def longest_lock_wait_s() -> float:
    """Shorter than a statement's, so that the error names the cause."""
    return float(settings.HITL_DATABASE_TIMEOUT / 2)


def lock_s() -> float:
    return _SHORT_LOCK_WAIT_S if _on_lock_timeout.get() else longest_lock_wait_s()


def sqlite_writer_s() -> float:
    """Longer, since every writer wants this one lock, and one that gives way loses its place in the queue."""
    return max(lock_s(), min(1, longest_lock_wait_s()))


def as_sql() -> str:
    """Sets them on PostgreSQL, for the transaction that has just begun."""
    seconds = statement_s()
    return _SET.format(lock=int(lock_s() * 1000), other=seconds * 1000) if seconds else NONE


@contextmanager
def lifted() -> Iterator[None]:
    """For migrations, backups and the like, which take as long as the data is large."""
    token = _are_lifted.set(True)
    try:
        yield
    finally:
        _are_lifted.reset(token)


@contextmanager
def short_lock_waits(on_timeout: Callable[[], None] = lambda: None) -> Iterator[None]:
    """For a thread that others need. `on_timeout` runs after the rollback, and may raise instead."""
    token = _on_lock_timeout.set(on_timeout)
    try:
        yield
    finally:
        _on_lock_timeout.reset(token)


def lock_timed_out() -> None:
    if on_timeout := _on_lock_timeout.get():
        on_timeout()
