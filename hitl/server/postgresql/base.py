"""Django's PostgreSQL backend, in which every wait has an end and an outage is quickly refused."""

import threading
import time
from typing import Any

import psycopg
from django.db import OperationalError
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from psycopg import errors
from psycopg_pool import PoolTimeout

from approvals import clock
from approvals.db import fast_path, timeouts
from approvals.db.watchdog import Watched

_LONGEST_WAIT_S = 5
_PROBE_INTERVAL_S = 0.25
# The database's state is to blame for these, though psycopg files them with a program's mistakes.
_OUTAGES = (errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout, errors.TransactionTimeout)


class _Availability:
    """Whether the database takes connections.

    The pool cannot tell an outage from heavy load, so each request would wait for its full time-out.
    """

    def __init__(self) -> None:
        self.failure: str | None = None
        self._probing = threading.Lock()
        self._next_probe = 0.0

    def require(self, parameters: dict[str, Any]) -> None:
        if time.monotonic() >= self._next_probe and self._probing.acquire(blocking=False):
            try:
                psycopg.connect(**parameters).close()
                self.failure = None
            except psycopg.OperationalError as error:
                self.failure = str(error)
            finally:
                self._next_probe = time.monotonic() + _PROBE_INTERVAL_S
                self._probing.release()
        if failure := self.failure:
            raise psycopg.OperationalError(failure)


_availability = _Availability()


class _WatchedCall(DatabaseErrorWrapper):
    """Django puts its error wrapper around each call to the driver, so this is where all can be timed."""

    wrapper: "DatabaseWrapper"
    _watched: Watched | None = None
    _cancels = True

    def __enter__(self) -> None:
        if self.wrapper.connection is not None and (seconds := timeouts.statement_s()):
            self._watched = Watched(self.wrapper.connection, seconds, cancels=self._cancels)
            self._watched.__enter__()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if self._watched:
            self._watched.__exit__()
        if isinstance(error, _OUTAGES):
            raise OperationalError(*error.args) from error
        super().__exit__(kind, error, traceback)


class _WatchedCommit(_WatchedCall):
    """Cancelled while it waits for a synchronous standby, a commit would report success without one."""

    _cancels = False


class DatabaseWrapper(base.DatabaseWrapper):
    @property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _WatchedCall(self)

    def _set_autocommit(self, autocommit: bool) -> None:
        """Begins each transaction itself, to set its limits and read the clock in the same round trip."""
        if not self.connection.autocommit:  # the driver always stays in it, and so sends no BEGIN of its own
            super()._set_autocommit(True)  # type: ignore[misc]
        if autocommit:
            return
        # Whatever the database's default: a statement that waited for a lock must see what was committed.
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {timeouts.as_sql()}; SELECT clock_timestamp()"
        asked = time.monotonic()
        with self.wrap_database_errors:
            [[now]] = fast_path.script(self.connection, begin)
        clock.observe(now, asked=asked)

    def _commit(self) -> None:
        with _WatchedCommit(self):
            fast_path.script(self.connection, "COMMIT")

    def is_usable(self) -> bool:
        with self.wrap_database_errors:
            return super().is_usable()

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pool: Any = self.pool
        deadline = time.monotonic() + _LONGEST_WAIT_S
        # A database that is full refuses new connections, but still serves those that the pool has.
        in_doubt = pool and _availability.failure and not pool.get_stats()["pool_available"]
        while True:
            if in_doubt:
                _availability.require(conn_params)
            try:
                return super().get_new_connection(conn_params)
            except PoolTimeout:
                if time.monotonic() > deadline:
                    raise
                in_doubt = True

    def _configure_connection(self, connection: psycopg.Connection[Any]) -> bool:
        _availability.failure = None
        with Watched(connection, _LONGEST_WAIT_S):
            return bool(super()._configure_connection(connection))  # type: ignore[misc]
