"""Triggers: the database itself keeps the record from changing, and notes each event that awaits a seal.

On SQLite, a later migration that rebuilds one of these tables drops its triggers, and must create them again.
"""

from collections.abc import Iterator

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

REFUSAL = "The audit record cannot be changed."
ERASES = (
    "NEW.id = OLD.id AND NEW.salt IS NULL AND NEW.body IS NULL"
    " AND NEW.search_text IS NULL AND NEW.context IS NULL"
)
AWAIT_SEAL = "INSERT INTO approvals_unsealedevent (event_id) VALUES (NEW.id);"

# For each table, the rows that SQLite's INSERT OR REPLACE would delete without firing a delete trigger.
CLASHES = {
    "event": "id = NEW.id OR (chain = NEW.chain AND position = NEW.position)",
    "seal": "rowid = NEW.rowid OR number = NEW.number",
    "content": "rowid = NEW.rowid OR id = NEW.id",
}


def sqlite_statements() -> Iterator[str]:
    for table, clash in CLASHES.items():
        on, refuse = f"ON approvals_{table}", f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        unless_erased = f"WHEN NOT ({ERASES} AND NEW.rowid = OLD.rowid)" if table == "content" else ""
        if_clash = f"WHEN EXISTS (SELECT 1 FROM approvals_{table} WHERE {clash})"
        yield f"CREATE TRIGGER hitl_{table}_no_update BEFORE UPDATE {on} {unless_erased} {refuse}"
        yield f"CREATE TRIGGER hitl_{table}_no_delete BEFORE DELETE {on} {refuse}"
        yield f"CREATE TRIGGER hitl_{table}_no_replace BEFORE INSERT {on} {if_clash} {refuse}"
    yield f"CREATE TRIGGER hitl_event_awaits_seal AFTER INSERT ON approvals_event BEGIN {AWAIT_SEAL} END"


def postgresql_statements() -> Iterator[str]:
    function = "CREATE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {} END $$"
    yield function.format("hitl_refuse", f"RAISE restrict_violation USING MESSAGE = '{REFUSAL}';")
    yield function.format("hitl_await_seal", f"{AWAIT_SEAL} RETURN NULL;")
    for table in CLASHES:
        on, refuse = f"ON approvals_{table}", "EXECUTE FUNCTION hitl_refuse()"
        unless_erased = f"WHEN (NOT ({ERASES}))" if table == "content" else ""
        yield f"CREATE TRIGGER hitl_{table}_no_update BEFORE UPDATE {on} FOR EACH ROW {unless_erased} {refuse}"
        yield f"CREATE TRIGGER hitl_{table}_no_delete BEFORE DELETE {on} FOR EACH ROW {refuse}"
        yield f"CREATE TRIGGER hitl_{table}_no_truncate BEFORE TRUNCATE {on} {refuse}"
    yield (
        "CREATE TRIGGER hitl_event_awaits_seal AFTER INSERT ON approvals_event"
        " FOR EACH ROW EXECUTE FUNCTION hitl_await_seal()"
    )


def create_triggers(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in sqlite_statements() if editor.connection.vendor == "sqlite" else postgresql_statements():
        editor.execute(statement)


def drop_triggers(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        for statement in sqlite_statements():
            editor.execute(f"DROP TRIGGER IF EXISTS {statement.split()[2]}")
    else:
        editor.execute("DROP FUNCTION hitl_refuse, hitl_await_seal CASCADE")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]

    operations = [migrations.RunPython(create_triggers, drop_triggers)]
