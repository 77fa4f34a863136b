"""A test of one value in an action. It holds, fails, or cannot be judged."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from approvals.domain.asks import Ask
from approvals.formats import exact_json, paths
from approvals.formats.command_lists import CommandList
from approvals.formats.exact_json import Json
from approvals.formats.findings import Finding
from approvals.formats.folders import Folder
from approvals.formats.patterns import Pattern

# The parts of an action that a condition's path may start from.
CONDITION_ROOTS = (
    *("payload", "preview", "context", "recommendation", "kind", "title", "priority"),
    *("idempotent", "dispatch", "undo", "target_url"),
)


class Op(StrEnum):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LTE = "lte"
    GT = "gt"
    GTE = "gte"
    IN = "in"
    CONTAINS = "contains"
    EXISTS = "exists"
    MATCHES = "matches"
    UNDER = "under"
    RUNS_ONLY = "runs_only"


_ORDERINGS: Mapping[Op, Callable[[Json, Json], bool]] = {
    Op.LT: operator.lt,
    Op.LTE: operator.le,
    Op.GT: operator.gt,
    Op.GTE: operator.ge,
}
# The tests of a text, each with what reads its value.
TEXT_TESTS: Mapping[Op, Callable[[Json], Pattern | Folder | CommandList]] = {
    Op.MATCHES: Pattern.read,
    Op.UNDER: Folder.read,
    Op.RUNS_ONLY: CommandList.read,
}


@dataclass(frozen=True)
class Condition:
    path: str
    op: Op
    value: Json = None

    @classmethod
    def from_stored(cls, fields: Mapping[str, Json]) -> Self:
        return cls(fields["path"], Op(fields["op"]), fields["value"])

    def mistake(self) -> tuple[str, str] | None:
        """The field that is wrong, and why."""
        if paths.split(self.path)[0] not in CONDITION_ROOTS:
            return "path", f"must start with one of {', '.join(CONDITION_ROOTS)}"
        if self.op == Op.EXISTS:
            wrong = self.value is not None and not isinstance(self.value, bool)
            return ("value", "exists takes true, false or no value") if wrong else None
        if self.value is None:
            return "value", f"{self.op} needs a value"
        if self.op in _ORDERINGS and exact_json.type_name(self.value) != "number":
            return "value", f"{self.op} compares numbers, so this must be a number"
        if self.op == Op.IN and not (isinstance(self.value, list) and self.value):
            return "value", "in needs a list of values"
        if self.op in TEXT_TESTS:
            try:
                TEXT_TESTS[self.op](self.value)
            except ValueError as wrong:
                return "value", str(wrong)
        return None

    def look_up(self, ask: Ask) -> Json:
        """The value at this condition's path, or `paths.MISSING`."""
        return paths.lookup(ask.given(), paths.split(self.path))

    def judge(self, ask: Ask) -> bool | None:
        """None when the action gives no ground for a yes or a no."""
        found = self.look_up(ask)
        if self.op == Op.EXISTS:
            return (found is not paths.MISSING) == (self.value is not False)
        if found is paths.MISSING:
            return None
        if self.op in TEXT_TESTS:
            return self._test_text(found).holds
        match self.op:
            case Op.EQ:
                return _equals(found, self.value)
            case Op.NE:
                equal = _equals(found, self.value)
                return None if equal is None else not equal
            case Op.IN:
                comparable = [one for one in (_equals(found, item) for item in self.value) if one is not None]
                return any(comparable) if comparable else None
            case Op.CONTAINS if isinstance(found, list):
                judged = {_equals(item, self.value) for item in found}
                return True if True in judged else None if None in judged else False
            case Op.CONTAINS:
                return self.value in found if isinstance(found, str) and isinstance(self.value, str) else None
        is_number = exact_json.type_name(found) == "number"
        return _ORDERINGS[self.op](found, self.value) if is_number else None

    def explain(self, ask: Ask) -> str | None:
        """A sentence on which part of the text stopped it. None if it holds, or there is nothing to add."""
        return self._test_text(self.look_up(ask)).why if self.op in TEXT_TESTS else None

    def _test_text(self, found: Json) -> Finding:
        if not isinstance(found, str):
            return Finding(None)
        try:
            test = TEXT_TESTS[self.op](self.value)
        except ValueError as wrong:  # stored by a version that accepted it
            return Finding(None, f"The condition's value is not valid: {wrong}.")
        return test.judge(found)


def _equals(one: Json, other: Json) -> bool | None:
    kind = exact_json.type_name(one)
    if kind != exact_json.type_name(other):
        return None
    if kind == "array":
        return len(one) == len(other) and all_hold(map(_equals, one, other))
    if kind == "object":
        return one.keys() == other.keys() and all_hold(_equals(one[key], other[key]) for key in one)
    return bool(one == other)


def all_hold(judgements: Iterable[bool | None]) -> bool | None:
    judged = set(judgements)
    return False if False in judged else None if None in judged else True
