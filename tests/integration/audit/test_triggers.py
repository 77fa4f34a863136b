import pytest
from django.db import IntegrityError, connection, transaction

from approvals.audit import seals, verify
from approvals.models import Content
from tests.harness.api import an_ask
from tests.integration.audit.history import faults

TABLES = {"event": "type = 'x'", "seal": "digest = 'x'", "content": "body = '{}'"}


@pytest.fixture(autouse=True)
def _record(cast):
    cast.agent.park(context={"summary": "Why"})
    seals.seal_new_events()


def assert_refused(statement):
    with (
        pytest.raises(IntegrityError, match="The audit record cannot be changed"),
        connection.cursor() as cursor,
    ):
        cursor.execute(statement)
    assert faults() == []


def test_no_migration_has_dropped_a_trigger():
    assert verify.missing_triggers() == []


def test_a_dropped_trigger_is_noticed():
    on_table = " ON approvals_seal" if connection.vendor == "postgresql" else ""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"DROP TRIGGER hitl_seal_no_delete{on_table}")
        assert verify.missing_triggers() == ["hitl_seal_no_delete"]
        transaction.set_rollback(True)


@pytest.mark.parametrize("table", TABLES)
def test_the_database_refuses_to_change_the_record(table):
    assert_refused(f"UPDATE approvals_{table} SET {TABLES[table]}")
    assert_refused(f"DELETE FROM approvals_{table}")
    if connection.vendor == "postgresql":
        assert_refused(f"TRUNCATE approvals_{table} CASCADE")
    else:
        assert_refused(f"INSERT OR REPLACE INTO approvals_{table} SELECT * FROM approvals_{table}")


@pytest.mark.one_database
def test_sqlite_replaces_nothing_by_any_of_its_keys():
    columns = "chain, position, type, at, actor_type, actor_name, channel, data, hash"
    assert_refused(f"REPLACE INTO approvals_event ({columns}) SELECT {columns} FROM approvals_event")
    assert_refused("REPLACE INTO approvals_content (rowid, id) SELECT rowid, 'new' FROM approvals_content")
    erased = ", ".join(f"{column} = NULL" for column in Content.ERASABLE)
    assert_refused(f"UPDATE OR REPLACE approvals_content SET {erased}, rowid = rowid + 1")


def test_content_can_only_be_emptied_whole(cast):
    shared = {"summary": "x" * 1000}
    cast.agent.park_run(an_ask(context=shared), context=shared)
    columns = [field.column for field in Content._meta.fields if not field.primary_key]
    for spared in columns:
        emptied = ", ".join(f"{column} = NULL" for column in columns if column != spared)
        assert_refused(f"UPDATE approvals_content SET {emptied}")
    assert Content.objects.update(**dict.fromkeys(columns))
