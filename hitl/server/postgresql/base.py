"""Django's PostgreSQL backend, made quick to refuse during an outage."""

import threading
import time
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import PoolTimeout

_LONGEST_WAIT_S = 5
_PROBE_INTERVAL_S = 0.25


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


class DatabaseWrapper(base.DatabaseWrapper):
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
        return bool(super()._configure_connection(connection))  # type: ignore[misc]
