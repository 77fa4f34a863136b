"""Prepared statements through psycopg's libpq layer.

A cursor polls its socket from Python, and hands the interpreter to another thread at each step. One blocking
call for each statement saves about a sixth of a server's CPU.
"""

import re
from itertools import count
from typing import Any, Self

from django.utils.functional import cached_property
from psycopg import Connection, OperationalError, errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.datetime import TimestamptzLoader

MOST_PREPARED = 200

_NEEDS_A_NEW_CONNECTION = {
    None,  # libpq's own error: the server has gone
    b"0A000",  # a migration has changed a column under a prepared statement
}


class Session:
    """What one connection has prepared. Like its connection, it serves one thread at a time."""

    def __init__(self, connection: Connection[Any]) -> None:
        self._connection = connection
        context = connection.cursor()
        context.adapters.register_loader("timestamptz", TimestamptzLoader)  # in C, unlike Django's
        self._adapter = Transformer(context)
        self._names: dict[tuple[str, tuple[int, ...] | None], bytes] = {}

    @cached_property
    def prepares(self) -> bool:
        # Through a pooler, a statement's name could reach a session where it means another statement.
        # A pooler is detected by the process id that it reports, which is not the server's.
        process = self._connection.execute("SELECT pg_backend_pid()").fetchone()
        return process == (self._connection.info.backend_pid,)

    @classmethod
    def of(cls, connection: Connection[Any]) -> Self:
        if "hitl_session" not in vars(connection):
            vars(connection)["hitl_session"] = cls(connection)
        session: Self = vars(connection)["hitl_session"]
        return session

    def execute(self, sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
        libpq, adapter = self._connection.pgconn, self._adapter
        values: Any = adapter.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
        if self.prepares:
            result = libpq.exec_prepared(self._name_of(sql, adapter.types), values, adapter.formats)
        else:
            result = libpq.exec_params(_numbered(sql), values, adapter.types, adapter.formats)
        return self._rows(result)

    def script(self, sql: str) -> list[tuple[Any, ...]]:
        return self._rows(self._connection.pgconn.exec_(sql.encode()))

    def _rows(self, result: PGresult) -> list[tuple[Any, ...]]:
        if not _checked(result).ntuples:
            return []
        self._adapter.set_pgresult(result)
        rows = self._adapter.load_rows(0, result.ntuples, tuple)
        result.clear()  # it may hold a checkpoint
        return rows

    def _name_of(self, sql: str, types: tuple[int, ...] | None) -> bytes:
        if name := self._names.get((sql, types)):
            return name
        libpq = self._connection.pgconn
        if len(self._names) >= MOST_PREPARED:
            _checked(libpq.exec_(b"DEALLOCATE ALL"))
            self._names.clear()
        name = b"hitl_%d" % len(self._names)
        _checked(libpq.prepare(name, _numbered(sql), types))
        self._names[sql, types] = name
        return name


def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return re.sub("%s", lambda _: f"${next(numbers)}", sql).encode()


def _checked(result: PGresult) -> PGresult:
    if result.status in {ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK}:
        return result
    if result.error_field(DiagnosticField.SQLSTATE) in _NEEDS_A_NEW_CONNECTION:
        raise OperationalError(result.get_error_message())
    raise errors.error_from_result(result)
