"""Making a backup: every table of every installed app, as it stood at one instant."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import BinaryField, Model, TextField

from approvals import clock
from approvals.audit import seals
from approvals.db import batches
from approvals.models import SlackListener, UnsealedEvent, Wakeup
from approvals.operations.backup import archive

# Given a label and a way to count the steps, gives the function that advances.
Progress = Callable[[str, Callable[[], int]], AbstractContextManager[Callable[[int], object]]]

_LEFT_OUT = {"sessions", "axes"}  # a restore must not bring back a sign-in, or a lock-out, that has ended


def dump(path: Path, *, progress: Progress) -> archive.Header:
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.managed and not model._meta.proxy and model._meta.app_label not in _LEFT_OUT
    ]
    models.remove(Wakeup)  # only running processes have a use for them
    models.remove(SlackListener)
    # Loading an event marks it as unsealed, so the true marks must come after, to replace those.
    models.sort(key=lambda model: model is UnsealedEvent)
    with batches.snapshot():
        loader = MigrationLoader(connection)
        header = archive.Header(
            created_at=clock.now().isoformat(),
            release=version("hitl-approvals"),
            key_id=seals.record_key_id(),  # as of the snapshot, which a change of key may have come before
            migrations=[list(key) for key in sorted(loader.applied_migrations) if key in loader.graph.nodes],
            tables=[_describe(model) for model in models],
        )
        with progress("Backing up", lambda: archive.row_count(header)) as advance:
            archive.write(path, header, (row for model in models for row in _rows(model, advance)))
    return header


def tables_of_absent_apps() -> list[str]:
    """Those with rows that a backup misses, because this process's settings leave their app out."""
    loader = MigrationLoader(connection)
    absent = {label for label, _ in loader.applied_migrations} - loader.migrated_apps
    tables = connection.introspection.table_names()
    return [table for table in tables if table.partition("_")[0] in absent and has_rows(table)]


def has_rows(table: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
        return cursor.fetchone() is not None


def _columns(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.local_fields if not field.generated]


def _describe(model: type[Model]) -> archive.TableHeader:
    return {"model": model._meta.label_lower, "columns": _columns(model), "rows": model._base_manager.count()}


def _rows(model: type[Model], advance: Callable[[int], object]) -> Iterator[tuple[Any, ...]]:
    bulky = [field.name for field in model._meta.local_fields if isinstance(field, (TextField, BinaryField))]
    for page in batches.pages(model._base_manager.values_list(*_columns(model)), bulky=bulky):
        yield from page
        advance(len(page))
