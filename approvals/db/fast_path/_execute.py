from functools import cache
from typing import TYPE_CHECKING, Any

from django.db import DEFAULT_DB_ALIAS, connections

if TYPE_CHECKING:
    from approvals.db.fast_path._libpq import Session


def execute(sql: str, parameters: list[Any], database: Any = None) -> list[tuple[Any, ...]]:
    """The rows of a statement that has a %s for each parameter."""
    database = database or connections[DEFAULT_DB_ALIAS]
    if database.connection is None:
        database.ensure_connection()
    # Django's wrapper refuses to go on in a broken transaction, and lets tests count statements.
    if database.vendor == "sqlite":
        with database.wrap_database_errors:
            return list(database.make_cursor(database.connection).execute(sql.replace("%s", "?"), parameters))

    return list(database.make_cursor(_sessions().of(database.connection)).execute(sql, parameters))


def script(connection: Any, sql: str) -> list[tuple[Any, ...]]:
    """Several statements in one round trip on a psycopg connection, and the rows of the last."""
    return _sessions().of(connection).script(sql)


@cache
def _sessions() -> type["Session"]:
    from approvals.db.fast_path._libpq import Session  # psycopg is slow to import

    return Session
