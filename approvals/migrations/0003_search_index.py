"""On PostgreSQL, a trigram index for search. Without it search still works, by scanning."""

from contextlib import suppress

from django.db import DatabaseError, migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def create(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "postgresql":
        return
    with suppress(DatabaseError), transaction.atomic():  # pg_trgm may be missing, or not ours to install
        editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        editor.execute(
            "CREATE INDEX content_search ON approvals_content USING gin (search_text gin_trgm_ops) "
            "WHERE search_text IS NOT NULL"
        )


def drop(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    editor.execute("DROP INDEX IF EXISTS content_search")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_guard_the_record")]
    operations = [migrations.RunPython(create, drop)]
