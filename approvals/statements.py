"""ORM queries compiled once, for the few that every request makes.

Compiling a queryset costs several times what running it does, and so does a round trip for each row written.
The queries are still stated as querysets, and the columns still come from the models.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache, wraps
from itertools import count
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.base import ModelState
from django.db.models.query import ModelIterable

Row = TypeVar("Row")
Statement = tuple[str, list[Any]]  # with a %s for each parameter

_MOST_ROWS_IN_ONE = 16
_MOST_KEPT_CURSORS = 100
_PLAIN = {str, int, bool, bytes, type(None)}
_NATIVE_TYPES = {"sqlite": _PLAIN, "postgresql": _PLAIN | {UUID, datetime}}


class _Slot(Expression):
    """Stands in a queryset for an argument."""

    def __init__(self, index: int) -> None:
        super().__init__(output_field=Field())
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:  # type: ignore[override]
        return "%s", [self]


class _Values(NamedTuple):
    """What matters about an argument for compiling: that it is one value, or a list this long."""

    length: int | None

    def fill(self, slots: Iterator[_Slot]) -> _Slot | list[_Slot]:
        return next(slots) if self.length is None else [next(slots) for _ in range(self.length)]


_ONE_VALUE = _Values(None)


@dataclass(frozen=True)
class _Compiled:
    sql: str
    slots: list[int]
    converters: list[tuple[int, Callable[..., Any], Any]]
    model: type[Model] | None  # None when the rows are tuples
    columns: list[str]


def compiled(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """Makes a function that returns a queryset into one that returns its rows.

    A class, a boolean or None among the arguments may shape the query. Any other value, or list of values,
    may only be compared with a column.
    """

    @lru_cache(maxsize=256)
    def compile_for(shape: tuple[Hashable, ...]) -> _Compiled:
        slots = map(_Slot, count())
        arguments = [one.fill(slots) if isinstance(one, _Values) else one for one in shape]
        return _compile(build(*arguments))

    @wraps(build)
    def rows(*arguments: Any) -> list[Row]:
        shape: list[Hashable] = []
        values = []
        for argument in arguments:
            if isinstance(argument, list):
                shape.append(_Values(len(argument)))
                values += argument
            elif argument is None or isinstance(argument, (type, bool)):
                shape.append(argument)
            else:
                shape.append(_ONE_VALUE)
                values.append(argument)
        return _fetch(compile_for(tuple(shape)), values)

    return rows


def write(
    inserts: Mapping[type[Model], Sequence[Model]],
    updates: Sequence[tuple[Model, Sequence[str]]],
    also: Sequence[Statement] = (),
) -> None:
    """Inserts, then updates, in one round trip where the database allows. Generated ids are not read back."""
    database = connections[DEFAULT_DB_ALIAS]
    changes = [_update(database, row, columns) for row, columns in updates]
    few = len(updates) + sum(map(len, inserts.values())) <= _MOST_ROWS_IN_ONE
    if database.vendor == "postgresql" and few and len(also) == 1:
        changes += [_insert(database, rows) for rows in inserts.values()]
        parts = ", ".join(f"part{number} AS ({sql})" for number, (sql, _) in enumerate(changes))
        parameters = [parameter for _, each in (*changes, *also) for parameter in each]
        statements = [(f"WITH {parts} {also[0][0]}", parameters)] if changes else list(also)
    else:
        statements = [
            *(_insert(database, [row]) for rows in inserts.values() for row in rows),
            *changes,
            *also,
        ]
    for sql, parameters in statements:
        _execute(database, _with_markers(database.vendor, sql), parameters)
    for rows in inserts.values():
        for row in rows:
            row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def _compile(queryset: QuerySet[Any, Any]) -> _Compiled:
    database = connections[DEFAULT_DB_ALIAS]
    compiler: Any = queryset.query.get_compiler(connection=database)
    sql, parameters = compiler.as_sql()
    # Constants go into the text, since a partial index serves only a query that names its condition.
    quote = database.SchemaEditorClass(database).quote_value
    sql %= tuple("%s" if isinstance(one, _Slot) else quote(one) for one in parameters)
    selected = [expression for expression, *_ in compiler.select]
    of_models = queryset._iterable_class is ModelIterable
    return _Compiled(
        sql=_with_markers(database.vendor, sql),
        slots=[one.index for one in parameters if isinstance(one, _Slot)],
        converters=[
            (position, converter, expression)
            for position, (converters, expression) in compiler.get_converters(selected).items()
            for converter in converters
        ],
        model=queryset.model if of_models else None,
        columns=[expression.target.attname for expression in selected] if of_models else [],
    )


def _fetch(query: _Compiled, values: list[Any]) -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor == "sqlite":
        adapt = database.ops.adapt_datetimefield_value
        values = [
            one.hex if isinstance(one, UUID) else adapt(one) if isinstance(one, datetime) else one
            for one in values
        ]
    rows = [list(row) for row in _execute(database, query.sql, [values[slot] for slot in query.slots])]
    for row in rows:
        for position, converter, expression in query.converters:
            if row[position] is not None:
                row[position] = converter(row[position], expression, database)
    if query.model:
        return [_instance(query.model, zip(query.columns, row, strict=True)) for row in rows]
    return list(map(tuple, rows))


def _instance(model: type[Model], columns: Iterable[tuple[str, Any]]) -> Model:
    """As unpickling does it: `Model.__init__` takes longer over a wide row than the query did."""
    row = model.__new__(model)
    vars(row).update(columns, _state=ModelState())
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def _execute(database: Any, sql: str, parameters: list[Any]) -> list[tuple[Any, ...]]:
    if database.connection is None:
        database.ensure_connection()
    with database.wrap_database_errors:
        if database.vendor == "sqlite":
            with database.make_cursor(database.create_cursor()) as cursor:
                return list(cursor.execute(sql, parameters).fetchall())
        cursor = _postgresql_cursor(database.connection, sql)
        database.make_cursor(cursor).execute(sql, parameters)
        rows = cursor.fetchall() if cursor.pgresult.nfields else []
        cursor.pgresult.clear()  # it may hold a checkpoint
        return rows


def _postgresql_cursor(connection: Any, sql: str) -> Any:
    """A raw cursor binds on the server, which can then keep the plan. One that is kept keeps its adapters."""
    from psycopg import RawCursor

    if not sql.startswith("SELECT"):  # a kept cursor would also keep what it wrote
        return RawCursor(connection)
    kept = vars(connection).setdefault("hitl_cursors", {})
    if sql not in kept:
        if len(kept) >= _MOST_KEPT_CURSORS:
            kept.clear()
        kept[sql] = RawCursor(connection)
    return kept[sql]


@lru_cache(maxsize=1024)
def _with_markers(vendor: str, sql: str) -> str:
    numbers = count(1)
    return re.sub("%s", lambda _: f"${next(numbers)}", sql) if vendor == "postgresql" else sql


@cache
def _fields(model: type[Model]) -> dict[str, Any]:
    return {
        field.attname: field for field in model._meta.concrete_fields if field is not model._meta.auto_field
    }


def _prepared(database: Any, row: Model, names: Sequence[str]) -> list[Any]:
    native, fields, values = _NATIVE_TYPES[database.vendor], _fields(type(row)), vars(row)
    return [
        values[name]
        if type(values[name]) in native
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
