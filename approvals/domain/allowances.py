"""The bounds on what is approved with nobody asked: limits, spot checks and standing approvals."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Context, Decimal, Inexact
from enum import StrEnum
from functools import reduce

from approvals.domain.asks import Ask
from approvals.domain.conditions import CONDITION_ROOTS
from approvals.domain.fields import has_control_characters
from approvals.formats import exact_json, paths, text
from approvals.formats.exact_json import Json

Mistake = tuple[str, str]  # the field that is wrong, and why

MOST_USES = 1_000_000_000
MOST_FIRST_CHECKS = 1000
MOST_VARIED = 50
MOST_CONDITIONS = 50  # of a standing approval

_DIGITS = 100  # on each side of the point, so that a sum stays short
_EXACT = Context(prec=3 * _DIGITS, traps=[Inexact])
_EVERY_ITEM = "*"
_COMPARED = ("payload", "preview", "target_url", "idempotent")
_VARIABLE = (*_COMPARED, "attachments")


class ReviewReason(StrEnum):
    """Why people are asked about what a policy would have approved."""

    LIMIT = "limit"
    SPOT_CHECK = "spot_check"
    SUSPENDED = "suspended"


@dataclass(frozen=True)
class Tally:
    """A number of actions, and their amounts added up exactly."""

    count: int = 0
    total: Decimal = Decimal(0)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.count + other.count, _EXACT.add(self.total, other.total))

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(self.count - other.count, _EXACT.subtract(self.total, other.total))


@dataclass(frozen=True)
class Bound:
    """At most `count` actions, and at most `total` of the amounts at the path `of`."""

    count: int | None = None
    total: int | Decimal | None = None
    of: str | None = None

    def mistake(self) -> Mistake | None:
        if self.total is None:
            return None if self.of is None else ("total", "is needed with of: the most that it may add up to")
        if not _as_amount(self.total):
            return "total", f"must be a number above 0, of up to {_DIGITS} digits before and after the point"
        if self.of is None:
            return "of", "is needed with total: the path of the amount, such as payload.amount"
        return ("of", wrong) if (wrong := _path_mistake(self.of, CONDITION_ROOTS)) else None

    def cost(self, ask: Ask) -> Tally | None:
        """What approving `ask` would use up. None if its amount is missing, negative or not a number."""
        if self.of is None:
            return Tally(1)
        amounts = list(map(_as_amount, _values_at(ask.given(), paths.split(self.of))))
        known = [amount for amount in amounts if amount is not None]
        return Tally(1, reduce(_EXACT.add, known, Decimal(0))) if len(known) == len(amounts) else None

    def allows(self, tally: Tally) -> bool:
        return (self.count is None or tally.count <= self.count) and (
            self.total is None or tally.total <= self.total
        )

    def is_used_up(self, tally: Tally) -> bool:
        return tally.count == self.count or tally.total == self.total


@dataclass(frozen=True, kw_only=True)
class Limit(Bound):
    """A bound on what a policy approves for each agent in any `per` seconds."""

    per: int

    def mistake(self) -> Mistake | None:
        if self.count is None and self.total is None and self.of is None:
            return "count", "a limit needs a count, or a total with of, or both"
        return super().mistake()


@dataclass(frozen=True)
class StandingTerms:
    """What a policy lets a reviewer approve in advance."""

    longest: int
    vary: tuple[str, ...] = ()
    across_sessions: bool = False

    def mistake(self) -> Mistake | None:
        if len(self.vary) > MOST_VARIED:
            return "vary", f"may have {MOST_VARIED} paths at most"
        for path in self.vary:
            if wrong := _path_mistake(path, _VARIABLE):
                return "vary", f"{path[:100]!r} {wrong}"
            if path.startswith("attachments."):
                return "vary", f"{path[:100]!r} cannot vary by itself; name attachments as a whole"
            if _EVERY_ITEM in paths.split(path):
                return "vary", f"{path[:100]!r} cannot stand for every item of a list; name the whole list"
        return None

    def likeness(self, ask: Ask, session: str | None, owner: str | None = None) -> str | None:
        """Equal for two asks exactly when an approval of one may cover the other. None if it never may."""
        if ask.is_question or not (session or self.across_sessions):
            return None
        given = ask.substance()
        parts: Json = {name: given.get(name) for name in _COMPARED}
        if ask.attachments:  # only then, so that stored likenesses still match
            parts["attachments"] = given["attachments"]
        # Outermost first, which leaves nothing for a path inside it to find.
        for path in sorted(map(paths.split, self.vary), key=len):
            if (value := paths.lookup(parts, path)) is not paths.MISSING:
                parts = paths.replace(parts, path, exact_json.type_name(value))
        people = [text.folded(ask.requested_by or ""), owner] if ask.requested_by or owner else []
        return exact_json.fingerprint([ask.kind, None if self.across_sessions else session, parts, *people])


def _path_mistake(path: str, roots: tuple[str, ...]) -> str | None:
    keys = paths.split(path)
    if keys[0] not in roots:
        return f"must start with one of {', '.join(roots)}"
    if has_control_characters(path):
        return "must be one line, with no control characters"
    return "has a dot too many" if "" in keys else None


def _values_at(value: Json, path: paths.Path) -> Iterator[Json]:
    if _EVERY_ITEM not in path:
        yield paths.lookup(value, path)
        return
    star = path.index(_EVERY_ITEM)
    if not isinstance(items := paths.lookup(value, path[:star]), list):
        yield paths.MISSING
        return
    for item in items:
        yield from _values_at(item, path[star + 1 :])


def _as_amount(value: Json) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, (int, float, Decimal)):
        return None
    amount = Decimal(str(value))
    if not amount.is_finite() or amount < 0:
        return None
    is_short = amount.adjusted() < _DIGITS and int(amount.as_tuple().exponent) >= -_DIGITS
    return amount if is_short else None
