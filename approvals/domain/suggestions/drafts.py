"""A narrow policy for one kind and one agent, or the reason that there is none."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, islice
from typing import NamedTuple

from approvals import limits
from approvals.domain import policy_warnings
from approvals.domain.allowances import Bound, Limit, Tally
from approvals.domain.asks import PREVIEW_BODY, Ask
from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import DEFAULT_TIMEOUT_S, Decide, Requester, Rule
from approvals.domain.suggestions import fields
from approvals.domain.suggestions.fields import FieldBounds
from approvals.formats import exact_json, paths
from approvals.formats.exact_json import Json, Number

ENOUGH_EXAMPLES = 10
MOST_FIELDS = 20
_MOST_ABSENT = 10
_SPOT_CHECK = Number("0.1")
_DAY = timedelta(days=1)

_Shape = dict[paths.Path, str]  # each field's type


class NoDraft(Exception):
    """Its text says why, and may quote an agent."""


class Example(NamedTuple):
    """An action that one person approved untouched."""

    ask: Ask
    at: datetime
    rule: Rule  # that it would come under now


@dataclass(frozen=True)
class Draft:
    rule: Rule
    before: str | None  # the policy that asks about these now. With none, the draft goes last.
    fields: list[FieldBounds]
    examples: int  # that it matches

    def placed_in(self, rules: Sequence[Rule]) -> list[Rule]:
        place = next((index for index, rule in enumerate(rules) if rule.name == self.before), len(rules))
        return [*rules[:place], self.rule, *rules[place:]]


def asks_one_person(rule: Rule) -> bool:
    """Anyone in its team. A draft put before a policy that asks for more would undo that."""
    is_anyone = rule.approvals_in_all == 1 and rule.requester == Requester.MAY_DECIDE and not rule.confirm
    return rule.decide == Decide.REVIEW and is_anyone and not rule.unjudged


def derive(kind: str, agent: str, examples: Sequence[Example], *, taken: Collection[str | None]) -> Draft:
    """`taken` has the names of the policies that exist."""
    for name in (kind, agent):
        if not name.isprintable() or len(glob_for(name)) > limits.NAME_CHARACTERS:
            raise NoDraft(f"The name {name} cannot be written in a policy as it is.")
    now, examples = _under_one_policy(examples)
    shape, absent, examples = _of_one_shape(examples)
    found = []
    # Numbers last, so that an action that is left out for its text raises no bound.
    for path in sorted(shape, key=lambda path: shape[path] == "number"):
        bounds = fields.bounds(path, [one.ask for one in examples])
        conditions = bounds.conditions if bounds else ()
        examples = [one for one in examples if all(each.judge(one.ask) for each in conditions)]
        if not bounds or len(examples) < ENOUGH_EXAMPLES:
            raise NoDraft(_why_unbounded(path, shape[path]))
        found.append(bounds)
    if not any(one.conditions for one in found):
        raise NoDraft("These actions hold only free text, so a policy could check nothing.")

    # With these it matches nothing that `now` does not, so it takes nothing from a later, stricter policy.
    inherited = [FieldBounds(one.path, (one,), f"From the policy “{now.name}”.") for one in now.when]
    found = [*inherited, *found, *absent]
    rule = Rule(
        name=_free_name(f"{kind} from {agent}", taken),
        kind=glob_for(kind),
        agent=glob_for(agent),
        when=tuple(condition for one in found for condition in one.conditions),
        decide=Decide.APPROVE,
        team=now.team,
        timeout=now.timeout if now.name else DEFAULT_TIMEOUT_S,
        escalate=now.escalate,
        on_timeout=now.on_timeout,
        limit=_limit(shape, examples),
        spot_check=_SPOT_CHECK,
    )
    return Draft(rule, now.name, found, len(examples))


def glob_for(name: str) -> str:
    """A glob that matches nothing else. A policy's fields are trimmed, so spaces at the ends are escaped."""
    return re.sub(r"[*?\[]|^ | $", r"[\g<0>]", name)


def _free_name(wanted: str, taken: Collection[str | None]) -> str:
    stem = " ".join(wanted[: limits.NAME_CHARACTERS - 10].split())
    names = (stem if number == 1 else f"{stem} ({number})" for number in count(1))
    return next(name for name in names if name not in taken)


def _under_one_policy(examples: Sequence[Example]) -> tuple[Rule, list[Example]]:
    """The most that one policy now leaves to one person."""
    groups = defaultdict(list)
    for one in examples:
        if asks_one_person(one.rule):
            groups[one.rule.name].append(one)
    largest: list[Example] = max(groups.values(), key=len, default=[])
    if len(largest) >= ENOUGH_EXAMPLES:
        return largest[0].rule, largest
    if len(examples) < ENOUGH_EXAMPLES:
        raise NoDraft(
            f"A draft needs {ENOUGH_EXAMPLES} of this agent's actions, and has {len(examples)}. "
            "Erased and very large ones do not count."
        )
    if rule := next((one.rule for one in examples if not asks_one_person(one.rule)), None):
        does = {Decide.APPROVE: "approves them", Decide.REJECT: "rejects them"}.get(rule.decide)
        needs = rule.approvals_in_all
        does = does or (f"needs {needs} approvals" if needs > 1 else "has a rule on who asked")
        does = "cannot judge them" if rule.unjudged else does
        raise NoDraft(f"Such actions now come under the policy “{rule.name}”, which {does}.")
    raise NoDraft(f"Several policies ask about these actions, and none about {ENOUGH_EXAMPLES} of them.")


def _of_one_shape(examples: Sequence[Example]) -> tuple[_Shape, list[FieldBounds], list[Example]]:
    """The commonest set of fields, conditions that keep the others' fields out, and its examples."""
    groups = defaultdict(list)
    seen: Counter[paths.Path] = Counter()
    for one in examples:
        shape = dict(islice(_fields_of(one.ask), MOST_FIELDS + 1))
        seen.update(filter(_can_be_named, shape))
        if len(shape) <= MOST_FIELDS and all(map(_can_be_named, shape)):
            groups[frozenset(shape.items())].append(one)
    alike: list[Example] = max(groups.values(), key=len, default=[])
    if len(alike) < ENOUGH_EXAMPLES:
        raise NoDraft(
            f"A draft needs {ENOUGH_EXAMPLES} actions with the same fields: "
            f"at most {MOST_FIELDS}, with names that a condition can hold."
        )
    others = (Condition(paths.join(path), Op.EXISTS, False) for path, _ in seen.most_common())
    absent = islice((one for one in others if one.judge(alike[0].ask)), _MOST_ABSENT)
    kept_out = [FieldBounds(one.path, (one,), "Only some of the actions had it.") for one in absent]
    return dict(_fields_of(alike[0].ask)), kept_out, alike


def _fields_of(ask: Ask) -> Iterator[tuple[paths.Path, str]]:
    """What will run: the payload, and the preview if there is nothing else or if it is code to edit."""
    if ask.payload is not None:
        yield from _leaves(("payload",), ask.payload)
    is_code = ask.preview.format in {"code", "diff"} and paths.join(PREVIEW_BODY) in (ask.editable or ())
    if is_code or ask.payload in (None, {}):
        yield PREVIEW_BODY, "string"


def _leaves(path: paths.Path, value: Json) -> Iterator[tuple[paths.Path, str]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves((*path, key), item)
    else:
        yield path, exact_json.type_name(value)


def _can_be_named(path: paths.Path) -> bool:
    where = paths.join(path)
    is_plain = where.isprintable() and where == where.strip() and len(where) <= limits.NAME_CHARACTERS
    return is_plain and not policy_warnings.about(Condition(where, Op.EXISTS))


def _why_unbounded(path: paths.Path, kind: str) -> str:
    where = paths.join(path)
    if kind == "null":
        return f"{where} was null, which no condition can require, so a policy would let any value through."
    return (
        f"{where} could decide what happens, and no narrow condition fits {ENOUGH_EXAMPLES} of the actions. "
        "Its values are too varied, too long or not plain text."
    )


def _limit(shape: _Shape, examples: Sequence[Example]) -> Limit:
    """What people approved in the busiest 24 hours, with a total of the first amount that allows one."""
    amounts = (
        paths.join(path) for path, kind in shape.items() if kind == "number" and fields.is_amount(path)
    )
    per = int(_DAY.total_seconds())
    for of in amounts:
        if (most := _busiest(examples, Bound(of=of))).total:
            return Limit(most.count, exact_json.loads(f"{most.total:f}"), of, per=per)
    return Limit(_busiest(examples, Bound()).count, per=per)


def _busiest(examples: Sequence[Example], bound: Bound) -> Tally:
    """Nothing if an amount is negative, since a limit would refuse that action."""
    costs = [(one.at, cost) for one in examples if (cost := bound.cost(one.ask))]
    if len(costs) < len(examples):
        return Tally()
    days = [sum((cost for at, cost in costs if end - _DAY < at <= end), Tally()) for end, _ in costs]
    return Tally(max(day.count for day in days), max(day.total for day in days))
