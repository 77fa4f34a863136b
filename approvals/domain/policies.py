"""Which policy applies to an action, and what it then does."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Self

from approvals.domain.asks import Ask
from approvals.domain.states import Verdict
from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json

DEFAULT_TEAM = "Reviewers"
AUDITORS = "Auditors"
DEFAULT_TIMEOUT_S = 72 * 3600
MOST_STEPS = 10
MOST_APPROVALS = 100

# The parts of an action that a condition's path may start from.
CONDITION_ROOTS = (
    *("payload", "preview", "context", "recommendation", "kind", "title", "priority"),
    *("idempotent", "dispatch", "undo", "target_url"),
)


class Decide(StrEnum):
    REVIEW = "review"
    APPROVE = "approve"
    REJECT = "reject"


class OnTimeout(StrEnum):
    ABANDON = "abandon"
    REJECT = "reject"
    APPLY_RECOMMENDATION = "apply_recommendation"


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


_ORDERINGS: Mapping[Op, Callable[[Json, Json], bool]] = {
    Op.LT: operator.lt,
    Op.LTE: operator.le,
    Op.GT: operator.gt,
    Op.GTE: operator.ge,
}


@dataclass(frozen=True)
class Condition:
    path: str
    op: Op
    value: Json = None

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


def _equals(one: Json, other: Json) -> bool | None:
    kind = exact_json.type_name(one)
    if kind != exact_json.type_name(other):
        return None
    if kind == "array":
        return len(one) == len(other) and _all(map(_equals, one, other))
    if kind == "object":
        return one.keys() == other.keys() and _all(_equals(one[key], other[key]) for key in one)
    return bool(one == other)


def _all(judgements: Iterable[bool | None]) -> bool | None:
    judged = set(judgements)
    return False if False in judged else None if None in judged else True


@dataclass(frozen=True)
class Step:
    team: str
    timeout: int


@dataclass(frozen=True)
class Rule:
    """A policy as it stood at one moment. Durations are in seconds; the default rule has no name."""

    name: str | None = None
    kind: str = "*"
    agent: str = "*"
    when: tuple[Condition, ...] = ()
    decide: Decide = Decide.REVIEW
    team: str = DEFAULT_TEAM
    approvals: int = 1
    timeout: int = DEFAULT_TIMEOUT_S
    escalate: tuple[Step, ...] = ()
    on_timeout: OnTimeout = OnTimeout.ABANDON
    version: int = 0
    unjudged: bool = False  # it matched although a condition could not be judged

    @property
    def teams(self) -> list[str]:
        """All that are asked by the last step, in order."""
        return list(dict.fromkeys([self.team, *(step.team for step in self.escalate)]))

    def document(self) -> dict[str, Json]:
        parts = {"when": [vars(one) for one in self.when], "escalate": [vars(one) for one in self.escalate]}
        return vars(self) | parts

    def freeze(self) -> str:
        return exact_json.dumps(self.document())

    @classmethod
    @lru_cache(maxsize=1024)
    def thaw(cls, text: str) -> Self:
        fields = exact_json.loads(text)
        fields["when"] = tuple(Condition(one["path"], Op(one["op"]), one["value"]) for one in fields["when"])
        fields["escalate"] = tuple(Step(**step) for step in fields["escalate"])
        fields["decide"] = Decide(fields["decide"])
        fields["on_timeout"] = OnTimeout(fields["on_timeout"])
        return cls(**fields)

    def judge(self, agent: str, ask: Ask) -> bool | None:
        if not (fnmatchcase(ask.kind, self.kind) and fnmatchcase(agent, self.agent)):
            return False
        return _all(condition.judge(ask) for condition in self.when)

    def timeout_outcome(self, ask: Ask) -> OnTimeout:
        """What the last deadline will really do to this ask, if nobody edits it."""
        if self.on_timeout != OnTimeout.APPLY_RECOMMENDATION:
            return self.on_timeout
        recommendation = ask.recommendation
        if not recommendation:
            return OnTimeout.ABANDON
        lacks_answer = ask.is_question and recommendation.answer is None
        if ask.recommends_approval and (self.unjudged or lacks_answer):
            return OnTimeout.ABANDON
        return self.on_timeout


def choose(rules: Iterable[Rule], *, agent: str, ask: Ask) -> Rule:
    """The first rule that matches, or the default."""
    for rule in rules:
        judged = rule.judge(agent, ask)
        # A policy has no answer to give, so it cannot approve a question.
        if judged is False or (rule.decide == Decide.APPROVE and (judged is None or ask.is_question)):
            continue
        return rule if judged else replace(rule, unjudged=True)
    return Rule(timeout=ask.expires_in or DEFAULT_TIMEOUT_S)


def verdict_at_once(rule: Rule) -> Verdict | None:
    return None if rule.decide == Decide.REVIEW or rule.unjudged else Verdict(rule.decide)


def stricter_after_edit(
    rules: Sequence[Rule],
    *,
    frozen: Rule,
    agent: str,
    asked: Ask,
    edited: Ask,
    editor_teams: frozenset[str],
) -> tuple[Rule, str] | None:
    """The stricter policy that an edit would bring an action under, and how it is stricter."""
    after = choose(rules, agent=agent, ask=edited)
    if after.decide == Decide.APPROVE or _demands(after) == _demands(frozen):
        return None
    # The policies may have changed since it was parked, and that is not the edit's doing.
    if (
        _demands(after) == _demands(choose(rules, agent=agent, ask=asked))
        and frozen.judge(agent, edited) is frozen.judge(agent, asked)
        # Otherwise, widening a strict policy would free the edits that it was there to stop.
        and not any(_changes(one, asked, edited) for one in after.when if one not in frozen.when)
    ):
        return None
    if after.decide == Decide.REJECT:
        return after, "may reject it" if after.unjudged else "rejects it"
    if after.approvals > frozen.approvals:
        return after, f"needs {after.approvals} approvals"
    return None if after.team in editor_teams else (after, f"is for the team {after.team}")


def _demands(rule: Rule) -> tuple[object, ...]:
    """Who must approve. A policy's name and its times have no part in that."""
    return rule.decide, verdict_at_once(rule), rule.approvals, rule.teams


def _changes(condition: Condition, asked: Ask, edited: Ask) -> bool:
    before, after = condition.look_up(asked), condition.look_up(edited)
    return before is not after and (paths.MISSING in (before, after) or not exact_json.same(before, after))
