"""Restoring a backup: migrate to the schema that it was made under, load it, and migrate on."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from django.apps.registry import Apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from approvals import keyring, lifecycle
from approvals.audit import verify
from approvals.config.secret_key import change, fit
from approvals.db import timeouts
from approvals.db.transactions import is_postgresql, write_transaction
from approvals.domain.actors import Actor
from approvals.domain.policies import AUDITORS, DEFAULT_TEAM
from approvals.errors import Conflict, Invalid
from approvals.formats.text import printable
from approvals.operations.backup import archive
from approvals.operations.backup.dumping import Progress, has_rows

_BATCH_BYTES = 2**20

# What migrating, or a server that nobody has used, leaves in a database.
_BOOTSTRAP_TABLES = {
    *("django_content_type", "django_session", "auth_permission", "auth_group", "approvals_audience"),
    *("approvals_audience_teams", "approvals_configurationchain", "approvals_heartbeat", "approvals_wakeup"),
    "approvals_databasekey",
    "approvals_slacklistener",
}


class Restored(NamedTuple):
    uncertain: lifecycle.OpenCounts
    key_change: change.Outcome | None


@timeouts.lifted()
def restore(
    path: Path, *, actor: Actor, keys: fit.Keys, key_lost: bool, source_stopped: bool, progress: Progress
) -> Restored:
    """All or nothing, schema included. The database ends up with this process's secret key."""
    header = archive.read_header(path)
    if not (key_lost or header["key_id"] == keyring.key_id() or keys.other(header["key_id"])):
        raise Invalid(
            f"{path} was made under another secret key, which its seals, webhook secrets and channels need. "
            "Put that key in HITL_SECRET_KEY_FALLBACKS, or set HITL_SECRET_KEY to it. If it was never set "
            "there, it is in the file secret_key in that server's data folder. "
            "If it is lost, pass --key-lost."
        )
    _require_loadable(path, header)
    _require_empty()
    with progress("Checking", lambda: archive.row_count(header)) as advance:
        for _ in archive.read_lines(path, header):
            advance(1)

    # SQLite's schema can change inside a transaction only if its foreign keys were turned off before.
    with connection.constraint_checks_disabled(), write_transaction():
        _lock_tables()
        _require_empty()
        with progress("Restoring", lambda: archive.row_count(header)) as advance:
            _load(path, header, _migrate_to(header), advance)
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        key_change = _move_to_own_key(path, header["key_id"], keys, actor=actor, key_lost=key_lost)
        uncertain = lifecycle.take_over_backup(
            actor=actor, backup_made_at=header["created_at"], source_stopped=source_stopped
        )
    return Restored(uncertain, key_change)


def _move_to_own_key(
    path: Path, key_id: str, keys: fit.Keys, *, actor: Actor, key_lost: bool
) -> change.Outcome | None:
    found = fit.database_key(keys)
    if found in {fit.Unclear.UNUSED, fit.Unclear.NO_TRACE}:
        found = key_id  # all that is known is which key made the backup
    if found == keyring.key_id():
        fit.learn()
        return None
    if key_id == keyring.key_id() and not key_lost:
        return None  # 0.1.0 used several keys on it, and the next command says what to do
    if key_lost and not keys.other(found):
        return change.apply(change.plan_reset(keys, found), actor=actor)
    plan = change.plan_rotation(keys, found)
    if fault := next(verify.faults(signers=plan.signers()), None):
        raise Conflict(
            f"The record in {path} does not verify, so its secret key cannot be changed. {printable(fault)} "
            "Nothing was restored. Restore it with its own key in HITL_SECRET_KEY, and then run "
            "`hitl secret rotate --despite-faults`."
        )
    return change.apply(plan, actor=actor)


def _require_loadable(path: Path, header: archive.Header) -> None:
    loader = MigrationLoader(None)
    if any(
        app in loader.migrated_apps and (app, name) not in loader.graph.nodes
        for app, name in header["migrations"]
    ):
        raise Invalid(f"{path} was made by a newer hitl ({header['release']}). Upgrade this one.")
    for table in header["tables"]:
        if table["rows"] and _app_of(table) not in loader.migrated_apps:
            raise Invalid(
                f"{path} holds data of the app {_app_of(table)}, which is not installed here. "
                "Restore it with the settings and extras of the server that it came from."
            )


def _app_of(table: archive.TableHeader) -> str:
    return table["model"].partition(".")[0]


def _existing_tables() -> list[str]:
    return sorted(connection.introspection.django_table_names(only_existing=True))


def _require_empty() -> None:
    tables = _existing_tables()
    used = [table for table in tables if table not in _BOOTSTRAP_TABLES and has_rows(table)]
    if "auth_group" in tables:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM auth_group WHERE name NOT IN (%s, %s)", [DEFAULT_TEAM, AUDITORS])
            used += ["auth_group"] if cursor.fetchone() else []
    if used:
        raise Conflict(
            f"The database {connection.settings_dict['NAME']} has data (in {used[0]}). Nothing was restored: "
            "point HITL_DATA_DIR or DATABASE_URL at an empty one."
        )


def _lock_tables() -> None:
    """On SQLite the transaction has done so already."""
    if is_postgresql() and (tables := _existing_tables()):
        with connection.cursor() as cursor:
            cursor.execute(
                f"LOCK TABLE {', '.join(map(connection.ops.quote_name, tables))} IN EXCLUSIVE MODE"
            )


def _migrate_to(header: archive.Header) -> Apps:
    """The models as they were. An empty database that is ahead of the backup is migrated backwards."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    wanted = {(app, name) for app, name in header["migrations"] if app in loader.migrated_apps}
    apps_held = {app for app, _ in wanted}
    plan = executor.migration_plan(loader.graph.leaf_nodes(), clean_start=True)
    in_order = {(one.app_label, one.name): one for one, _ in plan if one.app_label in apps_held}

    applied = set(loader.applied_migrations)
    if back := [(one, True) for key, one in reversed(in_order.items()) if key in applied - wanted]:
        executor.migrate([], plan=back)
        loader.build_graph()
    forward = [(loader.graph.nodes[key], False) for key in in_order if key in wanted - applied]
    return executor.migrate([], plan=forward).apps


def _load(path: Path, header: archive.Header, apps: Apps, advance: Callable[[int], object]) -> None:
    if is_postgresql():
        with connection.cursor() as cursor:
            # A migration that adds a foreign key leaves it immediate for the rest of the transaction.
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")
    lines = archive.read_lines(path, header)
    models = []
    for table in header["tables"]:
        if _app_of(table) in apps.app_configs:
            models.append(model := apps.get_model(table["model"]))
            _load_table(model, table["columns"], islice(lines, table["rows"]), advance)
    next(lines, None)  # the checksum, in case the file changed since it was checked
    connection.check_constraints()
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _load_table(
    model: type[Model], columns: list[str], lines: Iterable[bytes], advance: Callable[[int], object]
) -> None:
    """Plain SQL, since the ORM would apply defaults and `auto_now`."""
    database = connections["default"]  # not through the proxy, which is slow for each value
    quote = database.ops.quote_name
    by_name = {field.attname: field for field in model._meta.local_fields}
    fields, table = [by_name[column] for column in columns], quote(model._meta.db_table)
    names = ", ".join(quote(str(field.column)) for field in fields)
    insert = f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(fields))})"

    def prepared(line: bytes) -> list[Any]:
        pairs = zip(fields, json.loads(line), strict=True)
        return [field.get_db_prep_save(field.to_python(value), database) for field, value in pairs]

    with database.cursor() as cursor:
        # Removes rows made by migrations, or by a trigger while an earlier table was loaded.
        cursor.execute(f"DELETE FROM {table}")
        for batch in _batches(lines):
            cursor.executemany(insert, list(map(prepared, batch)))
            advance(len(batch))


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        if (size := size + len(line)) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
