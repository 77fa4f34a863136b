"""JSON that comes back as it was sent: every digit, key order, NUL and half surrogate pairs."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any, Self

import simplejson

from approvals import limits
from approvals.errors import Invalid

Json = Any
Verbatim = simplejson.RawJSON  # JSON text, in `.encoded_json`, that `dumps` writes as it stands

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LONGEST_INT = 100
_FENCE = "\t"  # white space to any parser, and compact JSON holds none
_WORTH_FENCING = 200  # characters; anything shorter is parsed as quickly as it is skipped


class Number(Decimal):
    """A JSON number that compares by its value and is written as it was sent."""

    __slots__ = ("_literal",)
    _literal: str

    def __new__(cls, literal: str) -> Self:
        try:
            number = super().__new__(cls, literal)
        except InvalidOperation:
            raise Invalid(f"The exponent of {literal[:40]} is out of range.") from None
        number._literal = literal
        return number

    def __str__(self) -> str:
        return self._literal

    __repr__ = __str__


def _integer(literal: str) -> int | Number:
    # int() drops the sign of -0, and takes quadratic time over a long number.
    return Number(literal) if literal == "-0" or len(literal) > _LONGEST_INT else int(literal)


class _Ambiguity:
    """A placeholder for something ambiguous, so that the error can name the place."""

    def __init__(self, message: str, key: str | None = None) -> None:
        self.message = message
        self.key = key


class _StrictHooks:
    """Decoder hooks for NaN, Infinity and duplicate keys, which `json` would accept."""

    def __init__(self) -> None:
        self.is_ambiguous = False

    def constant(self, name: str) -> _Ambiguity:
        self.is_ambiguous = True
        return _Ambiguity(f"{name} is not a JSON number")

    def members(self, pairs: list[tuple[str, Json]]) -> Json:
        members = dict(pairs)
        if len(members) == len(pairs):
            return members
        self.is_ambiguous = True
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        return _Ambiguity("duplicate key", key)


_decoder = json.JSONDecoder(parse_float=Number, parse_int=_integer)
_encoder = simplejson.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


def parse(text: str) -> Json:
    """Reads JSON from outside, refusing whatever is ambiguous."""
    hooks = _StrictHooks()
    too_deep = f"JSON may be nested {limits.NESTING} levels deep at most."
    try:
        value = json.loads(
            text,
            parse_float=cache(Number),  # a long list of numbers mostly repeats itself
            parse_int=cache(_integer),
            parse_constant=hooks.constant,
            object_pairs_hook=hooks.members,
        )
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Invalid(f"Not valid JSON: {error.msg} ({place}).", code="invalid_json") from None
    except RecursionError:
        raise Invalid(too_deep) from None
    if is_too_deep(value):
        raise Invalid(too_deep)
    if hooks.is_ambiguous:
        path, ambiguity = next(_ambiguities(value, ()))
        raise Invalid.at(".".join(path), ambiguity.message)
    return value


def loads(text: str) -> Json:
    """Reads JSON that `dumps` wrote."""
    return _decoder.decode(text)


def fenced(value: Json) -> Verbatim:
    """`value`, to be written so that `skim` can step over it."""
    text = _encoder.encode(value)
    return Verbatim(text if len(text) < _WORTH_FENCING else f"{_FENCE}{text}{_FENCE}")


def has_fences(text: str) -> bool:
    return _FENCE in text


def skim(text: str) -> Json:
    """As `loads`, but what was `fenced` is not parsed, and comes back as `Verbatim`."""
    if not has_fences(text):
        return loads(text)
    parts = text.split(_FENCE)
    skipped = map(Verbatim, parts[1::2])
    # Stored JSON never holds NaN, so that can stand for each part skipped.
    outline = "NaN".join(parts[::2])
    return json.loads(outline, parse_float=Number, parse_int=_integer, parse_constant=lambda _: next(skipped))


def encode(value: Json) -> bytes:
    # Half a surrogate pair has no UTF-8 form; its backslash escape is the JSON one.
    return _encoder.encode(value).encode("utf-8", "backslashreplace")


def dumps(value: Json) -> str:
    """Compact JSON that any database can store as text."""
    return encode(value).decode()


def pretty(value: Json) -> str:
    text = simplejson.dumps(value, ensure_ascii=False, indent=2)
    return text.encode("utf-8", "backslashreplace").decode()


def same(one: Json, other: Json) -> bool:
    """Equal in type and digits, whatever the order of keys: 1 is not 1.0, nor true."""
    return _canonical(one) == _canonical(other)


def fingerprint(value: Json) -> str:
    """Equal for two values exactly when they are the `same`."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()


def type_name(value: Json) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "boolean"
        case str():
            return "string"
        case list():
            return "array"
        case dict():
            return "object"
    return "number"


def storable(text: str) -> str:
    """Text for a plain column, where NUL and half pairs cannot go."""
    return _UNSTORABLE.sub("\ufffd", text)


def is_too_deep(value: Json) -> bool:
    level: Iterable[Json] = [value]
    for _ in range(limits.NESTING + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return False
        level = (item for one in containers for item in (one.values() if isinstance(one, dict) else one))
    return True


def _canonical(value: Json) -> str:
    return simplejson.dumps(value, sort_keys=True, separators=(",", ":"))


def _ambiguities(value: Json, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _Ambiguity]]:
    if isinstance(value, _Ambiguity):
        yield (path if value.key is None else (*path, value.key)), value
    elif isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _ambiguities(item, (*path, str(key)))
