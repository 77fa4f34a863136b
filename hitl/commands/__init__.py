"""The commands. Each calls `prepare` before it imports anything that needs Django."""

import atexit
import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import DatabaseError, InterfaceError, connection, connections
from django.db.utils import DatabaseErrorWrapper

from approvals.errors import Refusal

_ADVISORY_LOCK_ID = int.from_bytes(b"hitl")
_RETRY_S = 0.1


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


def prepare(*, any_encoding: bool = False, any_key: bool = False) -> None:
    """Sets Django up, creates or migrates the database where needed, and checks the secret key."""
    django.setup()
    with migration_lock(shared=True):  # so that a process that stops here keeps no other from starting
        if not any_encoding:
            require_utf8()
        is_behind = _needs_migrating()
    if is_behind:
        with migration_lock():
            if _needs_migrating():
                call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    if not any_key:
        _require_key()
    connection.close()


def _require_key() -> None:
    from approvals.config.secret_key import fit
    from hitl.commands import given_keys

    with suppress(ImproperlyConfigured):  # there was no key when the settings were read
        if fit.is_known_to_fit():
            return
    with migration_lock():
        fit.require(given_keys.read())


def require_utf8() -> None:
    """In any other encoding, text that it cannot hold would fail one request at a time."""
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute("SHOW server_encoding")
        [encoding] = cursor.fetchone()
    if encoding != "UTF8":
        raise CommandError(
            f"The database's encoding is {encoding}, and hitl needs UTF8. Make another with `createdb "
            "--encoding UTF8 --locale C --template template0`. `hitl backup` and `restore` move the data."
        )


def _needs_migrating() -> bool:
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    applied, known = executor.loader.applied_migrations, executor.loader.disk_migrations or {}
    if any(key[0] == "approvals" and key not in known for key in applied):
        raise CommandError("This database was migrated by a newer hitl. Upgrade this one.")
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def migration_lock(*, shared: bool = False) -> Iterator[None]:
    """Held, and waited for, as long as a migration, a restore or a change of key takes."""
    from approvals.db import timeouts
    from approvals.db.watchdog import Watched

    if connection.vendor == "sqlite":
        with open(f"{settings.DATABASES['default']['NAME']}.migrating", "w") as lock:  # noqa: PTH123
            fcntl.flock(lock, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            yield
        return

    import psycopg

    atexit.register(connections["default"].close_pool)  # type: ignore[attr-defined]
    # Outside the pool, whose time-out would hide why it cannot connect.
    # The lock is a transaction's, since a session's would not survive PgBouncer.
    take = f"SELECT pg_try_advisory_xact_lock{'_shared' * shared}({_ADVISORY_LOCK_ID})"
    with (
        DatabaseErrorWrapper(connections["default"]),
        psycopg.connect(**connection.get_connection_params(), autocommit=True) as holder,
    ):

        def ask(sql: str) -> psycopg.Cursor[Any]:
            with Watched(holder, settings.HITL_DATABASE_TIMEOUT):
                return holder.execute(sql)

        ask(f"BEGIN ISOLATION LEVEL READ COMMITTED; {timeouts.NONE}")
        while ask(take).fetchone() != (True,):  # a blocking wait could not be told from a silent connection
            time.sleep(_RETRY_S)
        yield
