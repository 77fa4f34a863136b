"""Builds instances without `Model.__init__`, which takes longer on a wide row than its query does."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)


def new_row(model: type[M], **columns: Any) -> M:
    """Like `model(**columns)`. A relation is given by its column, as in `run_id`."""
    fixed, makers = _defaults(model)
    if unknown := columns.keys() - fixed.keys():
        raise TypeError(f"{model.__name__} has no column {unknown.pop()}")
    row = model.__new__(model)
    vars(row).update(fixed | {name: make() for name, make in makers} | columns, _state=ModelState())
    return row


def stored_row(model: type[M], columns: Iterable[tuple[str, Any]]) -> M:
    row = model.__new__(model)
    vars(row).update(columns, _state=ModelState())
    mark_stored(row)
    return row


def mark_stored(row: Model) -> None:
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


@cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], list[tuple[str, Any]]]:
    fields = model._meta.concrete_fields
    makers = [(one.attname, one.default) for one in fields if one.has_default() and callable(one.default)]
    return {one.attname: one.get_default() for one in fields}, makers
