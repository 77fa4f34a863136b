"""PostgreSQL's trigram index for search, where the migration that adds it could not."""

import logging

from django.db import DatabaseError, connection

from approvals.db import timeouts
from approvals.db.transactions import is_postgresql, write_transaction

logger = logging.getLogger(__name__)

_ADVISORY_LOCK_ID = int.from_bytes(b"hitl-idx")


def add_if_missing() -> None:
    """Logs the cause if it cannot, since search works without the index."""
    if not is_postgresql():
        return
    try:
        with timeouts.lifted(), write_transaction():
            _add()
    except DatabaseError as error:
        logger.warning(
            "Search will scan every action, because its index could not be made: %s. "
            "It needs the extension pg_trgm, in a schema that hitl may use. The next start tries again.",
            str(error).partition("\n")[0],
        )
    finally:
        connection.close()


def _add() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT to_regclass('content_search') IS NULL AND pg_try_advisory_xact_lock(%s)",
            [_ADVISORY_LOCK_ID],
        )
        if not cursor.fetchone()[0]:  # it is there, or another process is making it
            return
        cursor.execute("SET LOCAL lock_timeout = '2s'")  # other servers' writes queue behind this wait
        cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        # Hosts such as Supabase keep extensions in a schema of their own. The cast quotes its name.
        cursor.execute("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'pg_trgm'")
        [schema] = cursor.fetchone()
        cursor.execute(
            f"CREATE INDEX content_search ON approvals_content USING gin (search_text {schema}.gin_trgm_ops) "
            "WHERE search_text IS NOT NULL"
        )
