from typing import Any


def execute(database: Any, sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
    """The rows of a statement that has a %s for each parameter."""
    if database.connection is None:
        database.ensure_connection()
    with database.wrap_database_errors:
        if database.vendor == "sqlite":
            with database.make_cursor(database.create_cursor()) as cursor:
                return list(cursor.execute(sql, parameters).fetchall())

        from approvals.statements.postgresql import Session  # psycopg is slow to import

        # Django's wrapper refuses to go on in a broken transaction, and lets tests count statements.
        return list(database.make_cursor(Session.of(database.connection)).execute(sql, parameters))
