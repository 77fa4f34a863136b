"""A transaction's writes, made together."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import (
    BooleanField,
    CharField,
    DateTimeField,
    Model,
    PositiveIntegerField,
    PositiveSmallIntegerField,
    TextField,
    UUIDField,
)

from approvals.db.fast_path._execute import execute
from approvals.db.fast_path._instances import mark_stored

Statement = tuple[str, list[Any]]  # with a %s for each parameter

_MOST_ROWS_IN_ONE = 16
# The Python type that each class of field passes to the driver unchanged.
_PLAIN: dict[type, type] = {CharField: str, TextField: str, BooleanField: bool}
_PLAIN |= {PositiveIntegerField: int, PositiveSmallIntegerField: int}
_NATIVE_TYPES = {"sqlite": _PLAIN, "postgresql": _PLAIN | {UUIDField: UUID, DateTimeField: datetime}}


def write(
    inserts: Mapping[type[Model], Sequence[Model]], updates: Sequence[tuple[Model, Sequence[str]]]
) -> None:
    """Inserts, then updates, in one round trip where the database allows.

    Unlike `Model.save`, it sends no signal, calls no `pre_save` and reads no generated id back.
    """
    database = connections[DEFAULT_DB_ALIAS]
    changes = [_update(database, row, columns) for row, columns in updates]
    few = len(updates) + sum(map(len, inserts.values())) <= _MOST_ROWS_IN_ONE
    if database.vendor == "postgresql" and few:
        changes += [_insert(database, rows) for rows in inserts.values()]
        statements = [_combined(changes)] if len(changes) > 1 else changes
    else:
        statements = [*(_insert(database, [row]) for rows in inserts.values() for row in rows), *changes]
    for sql, parameters in statements:
        execute(sql, parameters, database)
    for rows in inserts.values():
        for row in rows:
            mark_stored(row)


def _combined(statements: list[Statement]) -> Statement:
    *others, (last, _) = statements
    parts = ", ".join(f"part{number} AS ({sql})" for number, (sql, _) in enumerate(others))
    return f"WITH {parts} {last}", [parameter for _, each in statements for parameter in each]


@cache
def _fields(model: type[Model]) -> dict[str, Any]:
    return {
        field.attname: field for field in model._meta.concrete_fields if field is not model._meta.auto_field
    }


@cache
def _native_types(model: type[Model], vendor: str) -> dict[str, type | None]:
    columns = {name: getattr(field, "target_field", field) for name, field in _fields(model).items()}
    return {name: _NATIVE_TYPES[vendor].get(type(field)) for name, field in columns.items()}


def _prepared(database: Any, row: Model, names: Sequence[str]) -> list[Any]:
    model, values = type(row), vars(row)
    fields, native = _fields(model), _native_types(model, database.vendor)
    return [
        values[name]
        if values[name] is None or type(values[name]) is native[name]
        else fields[name].get_db_prep_save(values[name], database)
        for name in names
    ]


def _insert(database: Any, rows: Sequence[Model]) -> Statement:
    model = type(rows[0])
    given = {name for row in rows for name, value in vars(row).items() if value is not None}
    names = tuple(name for name in _fields(model) if name in given)
    return _insert_sql(model, names, len(rows)), [
        value for row in rows for value in _prepared(database, row, names)
    ]


@lru_cache(maxsize=1024)
def _insert_sql(model: type[Model], names: tuple[str, ...], rows: int) -> str:
    columns = ", ".join(f'"{_fields(model)[name].column}"' for name in names)
    values = ", ".join([f"({', '.join(['%s'] * len(names))})"] * rows)
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES {values}'


def _update(database: Any, row: Model, names: Sequence[str]) -> Statement:
    fields, key = _fields(type(row)), row._meta.pk
    columns = ", ".join(f'"{fields[name].column}" = %s' for name in names)
    sql = f'UPDATE "{row._meta.db_table}" SET {columns} WHERE "{key.column}" = %s'
    return sql, _prepared(database, row, [*names, key.attname])
