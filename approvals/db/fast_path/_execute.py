from typing import Any


def execute(database: Any, sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
    """The rows of a statement that has a %s for each parameter."""
    if database.connection is None:
        database.ensure_connection()
    with database.wrap_database_errors:
        if database.vendor == "sqlite":
            runner, sql = database.connection, sql.replace("%s", "?")
        else:
            from approvals.db.fast_path._libpq import Session  # psycopg is slow to import

            runner = Session.of(database.connection)
        # Django's wrapper refuses to go on in a broken transaction, and lets tests count statements.
        return list(database.make_cursor(runner).execute(sql, parameters))
