"""Reading whole tables of a live server, in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Func, IntegerField, Model, QuerySet, Value
from django.db.models.functions import Coalesce

from approvals.db import timeouts
from approvals.db.transactions import is_postgresql

M = TypeVar("M", bound=Model)
Row = TypeVar("Row")

_PAGE_ROWS = 500
_PAGE_BYTES = 4 * 2**20


class ByteLength(Func):
    """The size of a column's value. PostgreSQL, and SQLite from 3.43, give it without reading the value."""

    function = "octet_length"
    output_field = IntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        if connection.get_database_version() < (3, 43):
            extra["template"] = "length(CAST(%(expressions)s AS BLOB))"
        return super().as_sqlite(compiler, connection, **extra)


@contextmanager
def snapshot() -> Iterator[None]:
    """Every read inside sees the database at one instant, and no writer waits for it."""
    # Not `atomic`, which on SQLite would take the one write lock.
    on_postgresql = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {timeouts.NONE}"
    with connection.cursor() as cursor:
        cursor.execute(on_postgresql if is_postgresql() else "BEGIN")
    try:
        with timeouts.lifted():
            yield
    finally:
        connection.rollback()


def pages(
    rows: QuerySet[M, Row], *, by: Sequence[str] = ("pk",), bulky: Sequence[str] = ()
) -> Iterator[list[Row]]:
    """All of `rows`, in the order of the unique key `by`. Large `bulky` columns make a page shorter."""
    rows = rows.order_by(*by)
    weights = (Coalesce(ByteLength(name), 0) for name in bulky)
    index = rows.values_list(sum(weights, Value(0)), "pk", *(name for name in by if name != "pk"))

    keys, load = [], 0
    for weight, key, *_ in _walk(index, by):
        keys.append(key)
        load += weight
        if len(keys) == _PAGE_ROWS or load >= _PAGE_BYTES:
            yield list(rows.filter(pk__in=keys))
            keys, load = [], 0
    if keys:
        yield list(rows.filter(pk__in=keys))


def _walk(index: QuerySet[M, tuple[Any, ...]], by: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """Each entry ends with its key. Every query is one range of an index: there is no OFFSET, and no OR."""
    ranges = [index]
    while ranges:
        entries = list(ranges.pop()[:_PAGE_ROWS])
        yield from entries
        if len(entries) == _PAGE_ROWS:
            last = list(zip(by, entries[-1][-len(by) :], strict=True))
            ranges = [
                index.filter(*last[:depth], (f"{name}__gt", value))
                for depth, (name, value) in enumerate(last)
            ]
