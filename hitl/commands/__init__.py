"""The commands. Each calls `prepare` before it imports anything that needs Django."""

import atexit
import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import DatabaseError, InterfaceError, connection, connections

from approvals.errors import Refusal

_ADVISORY_LOCK_ID = int.from_bytes(b"hitl")


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (CommandError, ImproperlyConfigured, Refusal) as error:
        sys.exit(f"hitl: {' '.join(str(error).splitlines())}")
    except (DatabaseError, InterfaceError) as error:
        sys.exit(f"hitl: The database failed: {' '.join(str(error).split())}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        sys.exit(1)
    except OSError as error:
        sys.exit(f"hitl: {error.filename}: {error.strerror}" if error.filename else f"hitl: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def prepare() -> None:
    """Sets Django up, and creates or migrates the database where needed."""
    django.setup()
    from django.db.migrations.executor import MigrationExecutor

    with migration_lock():
        executor = MigrationExecutor(connection)
        applied, known = executor.loader.applied_migrations, executor.loader.disk_migrations or {}
        if any(key[0] == "approvals" and key not in known for key in applied):
            raise CommandError("This database was migrated by a newer hitl. Upgrade this one.")
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    connection.close()


@contextmanager
def migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with open(f"{settings.DATABASES['default']['NAME']}.migrating", "w") as lock:  # noqa: PTH123
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return

    import psycopg

    atexit.register(connections["default"].close_pool)  # type: ignore[attr-defined]
    # Outside the pool, whose time-out would hide why it cannot connect.
    # The lock is a transaction's, since a session's would not survive PgBouncer.
    with connection.wrap_database_errors, psycopg.connect(**connection.get_connection_params()) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_LOCK_ID])
        yield
