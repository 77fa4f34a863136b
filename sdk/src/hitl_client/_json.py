"""JSON in which every number keeps its digits."""

import json
import math
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Self

from hitl_client._errors import InvalidValue

Json = Any


class Number(float):
    """A float that keeps the digits that `float` would lose: `Decimal(str(number))` is exact."""

    __slots__ = ("_text",)
    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return Number, (self._text,)


def _fraction(text: str) -> float:
    number = float(text)
    return number if repr(number) == text else Number(text)


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def loads(text: str | bytes, **hooks: Any) -> Json:
    """`hooks` are keywords for `json.loads`. By default `NaN` and `Infinity` are refused."""
    hooks.setdefault("parse_constant", _refuse_constant)
    return json.loads(text, parse_float=_fraction, **hooks)


def dumps(value: Json) -> str:
    """ASCII JSON. Whatever would come back as something else is refused, and its place named."""
    try:
        return "".join(_pieces(value, ()))
    except RecursionError:
        raise InvalidValue("A value contains itself, or is nested too deeply for JSON.") from None


def _pieces(value: Json, path: tuple[object, ...]) -> Iterator[str]:
    if isinstance(value, Number):
        yield repr(value)
    elif isinstance(value, float) and not math.isfinite(value):
        raise _not_json(path, repr(value))
    elif value is None or isinstance(value, (str, int, float)):
        yield json.dumps(value)
    elif isinstance(value, Mapping):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            if not isinstance(key, str):
                raise _not_json(path, f"the key {key!r}")
            yield f"{',' if index else ''}{json.dumps(key)}:"
            yield from _pieces(item, (*path, key))
        yield "}"
    elif isinstance(value, (list, tuple)):
        yield "["
        for index, item in enumerate(value):
            yield "," if index else ""
            yield from _pieces(item, (*path, index))
        yield "]"
    else:
        raise _not_json(path, f"a value of type {type(value).__name__}")


def _not_json(path: tuple[object, ...], what: str) -> InvalidValue:
    place = f"{'.'.join(map(str, path))}: " if path else ""
    return InvalidValue(f"{place}{what} is not JSON.")


def plain(value: object) -> Json:
    """The JSON form of a richer value. A `Decimal` becomes a number, so that policies can compare it."""
    try:
        return _plain(value)
    except Exception as error:  # a serialiser of the user's may raise anything
        raise InvalidValue(f"A value has no JSON form: {error}") from None


def _plain(value: object) -> Json:
    if isinstance(value, Decimal):
        return loads(str(value))
    if value is None or type(value) in (str, int, bool, float, Number):
        return value
    if isinstance(value, Mapping):
        members = {_key(key): _plain(item) for key, item in value.items()}
        if len(members) < len(value):
            raise TypeError("two keys of a mapping would read the same")
        return members
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted(map(_plain, value), key=dumps)  # alike in every process, for idempotency keys

    from pydantic import TypeAdapter  # slow to import, and plain data does without it

    anything = TypeAdapter[Any](Any)
    if isinstance(value, Iterator):
        raise TypeError("reading an iterator would use it up")
    fields = anything.dump_python(value, by_alias=True)
    return _plain(fields) if isinstance(fields, dict) else anything.dump_python(value, mode="json")


def _key(key: object) -> str:
    form = _plain(key)
    return form if isinstance(form, str) else dumps(form)
