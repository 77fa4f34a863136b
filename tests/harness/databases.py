"""Tests commit for real, so the database is emptied before each."""

import fcntl
import os
from contextlib import contextmanager
from itertools import count

from django.db import connection, transaction

from approvals.config import people
from approvals.models import base
from tests.harness import serving
from tests.harness.postgres import create_database

_KEPT = {"django_migrations", "django_content_type", "auth_permission"}
_numbers = count()


@contextmanager
def unguarded():
    """A cursor past the triggers that protect the record, as the database's owner could get."""
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL session_replication_role = replica")
            yield cursor
            return
        cursor.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
        triggers = cursor.fetchall()
        for name, _ in triggers:
            cursor.execute(f"DROP TRIGGER {name}")
        yield cursor
        for _, definition in triggers:
            cursor.execute(definition)


def empty():
    base._last_tick = 0  # ids never go back, and an earlier test may have moved the clock on
    tables = set(connection.introspection.django_table_names(only_existing=True)) - _KEPT
    with serving.locked(fcntl.LOCK_EX), unguarded() as cursor:
        for table in sorted(tables):
            cursor.execute(f'DELETE FROM "{table}"')
        people.create_built_in_teams()


def brand_new(folder):
    """The environment of another database of this round's kind, not yet migrated."""
    environment = {"HITL_DATA_DIR": str(folder)}
    if cluster := os.environ.get("HITL_TEST_POSTGRES"):
        environment["DATABASE_URL"] = create_database(cluster, f"new_{os.getpid()}_{next(_numbers)}")
    return environment
