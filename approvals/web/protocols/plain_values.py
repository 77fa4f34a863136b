"""A document as plain values, for the structured half of an answer. The text half is always exact.

A value that the SDKs would alter or refuse is never rounded. It becomes a string, and its
path is listed under `inexact`.
"""

from dataclasses import dataclass, field
from decimal import Decimal

from approvals import limits
from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json

LARGEST_SAFE_INTEGER = 2**53 - 1  # past it, a double stands for several integers

_MOST_LISTED = 100
_Path = tuple[str | int, ...]


def for_mcp(document: dict[str, Json]) -> dict[str, Json]:
    """MCP writes every digit of an integer, so a large one stays a number. JavaScript would round it."""
    return _Converter(max_depth=limits.NESTING + 8, keeps_large_integers=True).convert(document)


def for_a2a(document: dict[str, Json]) -> dict[str, Json]:
    """Protobuf has only doubles, and its parsers stop at 100 levels, three for each object."""
    return _Converter(max_depth=24, keeps_large_integers=False).convert(document)


def text(value: str) -> str:
    """Half a surrogate pair becomes its escape."""
    return value.encode("utf-8", "backslashreplace").decode()


@dataclass
class _Converter:
    max_depth: int
    keeps_large_integers: bool
    inexact: list[str] = field(default_factory=list)

    def convert(self, document: dict[str, Json]) -> dict[str, Json]:
        converted: dict[str, Json] = self._value(document, ())
        return converted | {"inexact": self.inexact} if self.inexact else converted

    def _value(self, value: Json, path: _Path) -> Json:
        match value:
            case exact_json.Verbatim():
                return self._value(exact_json.loads(value.encoded_json), path)
            case dict() | list() if len(path) >= self.max_depth:
                return self._inexact(exact_json.dumps(value), path)
            case dict():
                return {
                    self._text(key, (*path, key)): self._value(item, (*path, key))
                    for key, item in value.items()
                }
            case list() | tuple():
                return [self._value(item, (*path, index)) for index, item in enumerate(value)]
            case str():
                return self._text(str(value), path)
            case Decimal():
                nearest = float(value)
                return nearest if Decimal(repr(nearest)) == value else self._inexact(str(value), path)
            case int() if abs(value) > LARGEST_SAFE_INTEGER:
                return self._inexact(value if self.keeps_large_integers else str(value), path)
        return value

    def _text(self, value: str, path: _Path) -> Json:
        return value if (escaped := text(value)) == value else self._inexact(escaped, path)

    def _inexact(self, value: Json, path: _Path) -> Json:
        if len(self.inexact) < _MOST_LISTED:
            self.inexact.append(text(paths.join(path)))
        return value
