"""Compiles a queryset once, and runs it with new arguments. What it cannot reproduce exactly is an error."""

import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any, Generic, NamedTuple, NoReturn, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.expressions import Col
from django.db.models.query import ModelIterable, ValuesListIterable
from django.db.models.sql import Query
from django.db.transaction import TransactionManagementError

from approvals import clock
from approvals.db.fast_path._execute import execute
from approvals.db.fast_path._instances import stored_row

P = ParamSpec("P")
Row = TypeVar("Row")

_LOOKUPS = {"exact", "gt", "in"}  # these hand their value to the database as the column prepares it


class NotCompilable(TypeError):
    pass


class CompiledQuery(Generic[P, Row]):
    """Decorates a function that returns a queryset. Calling it returns that queryset's rows.

    A model class, a boolean or None among the arguments may shape the query. Any other value, or list of
    values, may only be the right side of an `exact`, `gt` or `in` lookup on a column.
    """

    def __init__(self, queryset: Callable[P, QuerySet[Any, Row]]) -> None:
        self.queryset = queryset
        self._plan_for = lru_cache(maxsize=256)(self._plan)

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> list[Row]:
        if keywords:
            raise NotCompilable("Arguments must be positional.")
        shape: list[Hashable] = []
        values = []
        for argument in arguments:
            if isinstance(argument, list):
                shape.append(_Arity(len(argument)))
                values += argument
            elif argument is None or isinstance(argument, (type, bool)):
                shape.append(argument)
            else:
                shape.append(_ONE_VALUE)
                values.append(argument)
        plan = self._plan_for(tuple(shape))
        return plan.fetch(values) if plan else []

    def first(self, *arguments: P.args, **keywords: P.kwargs) -> Row | None:
        return next(iter(self(*arguments, **keywords)), None)

    def _plan(self, shape: tuple[Hashable, ...]) -> "_Plan | None":
        """None if the query can match no row."""
        stand_ins = map(_Argument, count())
        arguments: Any = [one.fill(stand_ins) if isinstance(one, _Arity) else one for one in shape]
        build: Callable[..., QuerySet[Any, Row]] = self.queryset
        try:
            return _compile(build(*arguments), values=next(stand_ins).index)
        except EmptyResultSet:
            return None


class _Argument:
    """Stands for a value while the queryset is built. All it allows is to be passed to a filter."""

    def __init__(self, index: int) -> None:
        self.index = index

    def resolve_expression(self, *args: Any, **kwargs: Any) -> "_Placeholder":
        return _Placeholder(self.index)

    def _refuse(self, *args: Any) -> NoReturn:
        raise NotCompilable("The query must not depend on an argument's value.")

    __bool__ = __eq__ = __hash__ = __str__ = _refuse


class _Placeholder(Expression):
    def __init__(self, index: int) -> None:
        super().__init__(output_field=Field())
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:  # type: ignore[override]
        return "%s", [self]


class _Arity(NamedTuple):
    """All that compiling needs to know of an argument: it is one value, or a list this long."""

    length: int | None

    def fill(self, stand_ins: Iterator[_Argument]) -> _Argument | list[_Argument]:
        return next(stand_ins) if self.length is None else [next(stand_ins) for _ in range(self.length)]


_ONE_VALUE = _Arity(None)


@dataclass(frozen=True)
class _Plan:
    sql: str
    parameters: list[tuple[int, "Field[Any, Any]"]]  # which value, and the column that it is compared with
    converters: list[tuple[int, Callable[..., Any], Any]]
    model: type[Model] | None  # None when the rows are tuples
    columns: list[str]
    locks: bool
    reads_clock: bool  # as a last column

    def fetch(self, values: list[Any]) -> list[Any]:
        database = connections[DEFAULT_DB_ALIAS]
        if self.locks and not database.in_atomic_block:
            raise TransactionManagementError("Rows can be locked only inside a transaction.")
        parameters = [field.get_db_prep_value(values[index], database) for index, field in self.parameters]
        asked = time.monotonic()
        rows = [list(row) for row in execute(self.sql, parameters, database)]
        for row in rows:
            if self.reads_clock:
                clock.observe(row.pop(), asked=asked)
            for position, converter, expression in self.converters:
                if row[position] is not None:
                    row[position] = converter(row[position], expression, database)
        if self.model:
            return [stored_row(self.model, zip(self.columns, row, strict=True)) for row in rows]
        return list(map(tuple, rows))


def _compile(queryset: Any, *, values: int) -> _Plan:
    query, database = queryset.query, connections[DEFAULT_DB_ALIAS]
    row_type = queryset._iterable_class
    if row_type is not ModelIterable and row_type is not ValuesListIterable:
        raise NotCompilable("Rows must be models, or the plain tuples of values_list().")
    if query.select_related or query.annotations or query.extra or queryset._prefetch_related_lookups:
        raise NotCompilable("Rows can hold only columns: no related objects, and no annotations.")

    compiler: Any = query.get_compiler(connection=database)
    sql, parameters = compiler.as_sql()
    indexes = [one.index for one in parameters if isinstance(one, _Placeholder)]
    compared = list(_comparisons(query))
    if sorted(indexes) != sorted(index for index, _ in compared) or len(set(indexes)) != values:
        raise NotCompilable("Every argument must be compared with a column, by exact, gt or in.")
    # Constants go into the text, since a partial index serves only a query that names its condition.
    quote = database.SchemaEditorClass(database).quote_value
    sql %= tuple("%s" if isinstance(one, _Placeholder) else quote(one) for one in parameters)
    if sql.count("%") != len(indexes):
        raise NotCompilable("A constant must not contain %.")

    # Outside the locking query, so that it is read once the lock is held.
    if reads_clock := query.select_for_update and database.vendor == "postgresql":
        sql = f"SELECT *, clock_timestamp() FROM ({sql}) AS locked"

    fields = dict(compared)
    if any(type(fields[index]) is not type(field) for index, field in compared):
        raise NotCompilable("An argument must not be compared with columns of two types.")
    selected = [expression for expression, *_ in compiler.select]
    return _Plan(
        sql=sql,
        parameters=[(index, fields[index]) for index in indexes],
        converters=[
            (position, converter, expression)
            for position, (converters, expression) in compiler.get_converters(selected).items()
            for converter in converters
        ],
        model=queryset.model if row_type is ModelIterable else None,
        columns=[expression.target.attname for expression in selected],
        locks=query.select_for_update,
        reads_clock=reads_clock,
    )


def _comparisons(query: Query) -> Iterator[tuple[int, "Field[Any, Any]"]]:
    """Each placeholder that one of the `_LOOKUPS` compares with a column, and that column's field."""
    lookups: Any = query.where.leaves()
    for lookup in lookups:
        if getattr(lookup, "lookup_name", None) not in _LOOKUPS or not isinstance(lookup.lhs, Col):
            continue
        if isinstance(lookup.rhs, Query):
            yield from _comparisons(lookup.rhs)
        elif isinstance(lookup.rhs, Expression):
            operands = lookup.rhs.get_source_expressions() if lookup.lookup_name == "in" else [lookup.rhs]
            yield from ((one.index, lookup.lhs.output_field) for one in operands if type(one) is _Placeholder)
