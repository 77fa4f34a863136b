"""Querysets compiled once."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, wraps
from itertools import count
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.query import ModelIterable

from approvals.db.fast_path._execute import execute
from approvals.db.fast_path._instances import stored

Row = TypeVar("Row")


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
        sql=sql,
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
    rows = [list(row) for row in execute(database, query.sql, [values[slot] for slot in query.slots])]
    for row in rows:
        for position, converter, expression in query.converters:
            if row[position] is not None:
                row[position] = converter(row[position], expression, database)
    if query.model:
        return [stored(query.model, zip(query.columns, row, strict=True)) for row in rows]
    return list(map(tuple, rows))
