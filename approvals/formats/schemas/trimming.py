"""Cuts a schema that is too large to check down to the keywords nearest its root."""

from collections import deque
from typing import Any
from urllib.parse import unquote

from referencing import Specification

from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json
from approvals.formats.paths import Path
from approvals.formats.schemas import references, validation
from approvals.formats.schemas.keywords import SKIPPED, Schema

LARGEST_BYTES = 256 * 1024

_DEEPEST = 40
_CONSTRAINTS = {
    *(name for stock in validation.STOCK.values() for name in stock.VALIDATORS),
    *("$schema", "nullable", "then", "else", "minContains", "maxContains"),
}
# These apply to whatever their siblings do not declare, so without a sibling they would refuse good values.
_CATCH_ALLS = ("additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems")
_DECLARING = {"patternProperties", "prefixItems", "items", "$ref", "allOf", "anyOf", "oneOf"}


def trimmed(root: Schema, draft: Specification[Any], *, most: int) -> tuple[Json, list[Path]]:
    """A copy with about `most` keywords at most, and the paths of the constraints that it lacks.

    Descriptions, and definitions that nothing refers to, constrain nothing and are not listed.
    """
    trimming = _Trimming(root, draft, most)
    while trimming.waiting:
        trimming.visit(trimming.waiting.popleft())
    return trimming.copy(root, ()), list(trimming.lost)


class _Trimming:
    def __init__(self, root: Schema, draft: Specification[Any], most: int) -> None:
        self.root, self.draft = root, draft
        self.keywords_left, self.bytes_left = most, LARGEST_BYTES
        self.waiting = deque[Path]([()])
        self.reached: set[Path] = {()}
        self.whole: set[Path] = set()  # values that are copied as they are
        self.kept: set[Path] = set()  # every path in the copy, with its ancestors
        self.lost: dict[Path, None] = {}  # in order
        self.incomplete: set[Path] = set()

    def visit(self, place: Path) -> None:
        schema = paths.lookup(self.root, place)
        if not isinstance(schema, dict):
            self.whole.add(place)
            return
        losses = len(self.lost)
        lacks_names = False
        for keyword in sorted(_constraints_of(schema), key=lambda name: name in (*_CATCH_ALLS, "items")):
            path = (*place, keyword)
            is_catch_all = keyword in _CATCH_ALLS or (keyword == "items" and "prefixItems" in schema)
            if keyword == "properties" and isinstance(schema[keyword], dict):
                lacks_names |= not self._keep_fields(path, schema[keyword])
            elif (is_catch_all and lacks_names) or not self._keep(path):
                self.lost[path] = None
                lacks_names |= keyword in _DECLARING
        if lacks_names or len(self.lost) > losses:
            self.incomplete.add(place)

    def _keep_fields(self, path: Path, fields: Schema) -> bool:
        """Keeps as many as fit, and returns whether all did."""
        left_out = [name for name in fields if not self._reach([(*path, name)])]
        self.lost |= {(*path, name, key): None for name in left_out for key in _constraints_of(fields[name])}
        return not left_out

    def _keep(self, path: Path) -> bool:
        value = paths.lookup(self.root, path)
        inner = self._subschemas(path, value)
        if path[-1] == "$ref" and (target := _pointer(value)) is not None:
            inner = [target]
        elif inner:
            return self._reach(inner)
        size = len(exact_json.encode(value))
        if size > self.bytes_left or not self._reach(inner):
            return False
        self.bytes_left -= size
        self.whole.add(path)
        self._keep_path(path)
        return True

    def _subschemas(self, path: Path, value: Json) -> list[Path]:
        if not isinstance(value, (dict, list)):
            return []
        try:
            found = {id(one) for one in self.draft.subresources_of({path[-1]: value})}
        except references.LEADS_NOWHERE:
            return []
        if id(value) in found:
            return [path]
        keys = value if isinstance(value, dict) else range(len(value))
        return [(*path, str(key)) for key in keys] if found else []

    def _reach(self, places: list[Path]) -> bool:
        new = {one: paths.lookup(self.root, one) for one in places if one not in self.reached}
        cost = sum(1 + len(_constraints_of(schema)) for schema in new.values())
        if cost > self.keywords_left or any(len(one) > _DEEPEST for one in new):
            return False
        self.keywords_left -= cost
        self.reached.update(new)
        self.waiting.extend(new)
        for place in places:
            self._keep_path(place)
        return True

    def _keep_path(self, path: Path) -> None:
        self.kept.update(path[:end] for end in range(len(path) + 1))

    def copy(self, value: Json, path: Path) -> Json:
        if path in self.whole or not isinstance(value, (dict, list)):
            return value
        if isinstance(value, list):
            return [self.copy(one, (*path, str(at))) for at, one in enumerate(value)]
        inner = {key: (*path, key) for key in value}
        members = {
            key: self.copy(value[key], at)
            for key, at in inner.items()
            if at in self.kept and at not in self.lost
        }
        return members | {SKIPPED: True} if path in self.incomplete else members


def _constraints_of(schema: Json) -> list[str]:
    return [name for name in schema if name in _CONSTRAINTS] if isinstance(schema, dict) else []


def _pointer(reference: Json) -> Path | None:
    """Where a reference such as `#/$defs/Pet` leads."""
    if not isinstance(reference, str) or not f"{reference}/".startswith("#/"):
        return None
    return tuple(key.replace("~1", "/").replace("~0", "~") for key in unquote(reference).split("/")[1:])
