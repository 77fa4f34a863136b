"""Policies as a TOML file, for version control. Tolerant of how it was saved, strict about what it says."""

import re
import tomllib
from collections.abc import Sequence
from datetime import date, time
from typing import Annotated, Self

import tomli_w
from pydantic import BeforeValidator, PlainValidator, model_validator

from approvals.domain import policies
from approvals.domain.fields import AnyCase, Input, Name, Text, mistake, whole_number
from approvals.domain.policies import Condition, Decide, OnTimeout, Op, Rule, Step
from approvals.errors import Invalid
from approvals.formats import durations, exact_json
from approvals.formats.exact_json import Json, Number

_HEADER = re.compile(r"^[ \t]*\[\[?[ \t]*policy\b", re.IGNORECASE | re.MULTILINE)
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def read(data: bytes) -> list[Rule]:
    """The policies in a file, in order. Raises `Invalid` at the first policy with a mistake."""
    rules: dict[str | None, Rule] = {}
    for number, table in enumerate(_tables(_parse(data)), start=1):
        try:
            rule = _Policy.read(table).rule()
            if rule.name in rules:
                raise Invalid.at("name", "an earlier policy has the same name")
        except Invalid as refusal:
            raise _one_line(f"{_label(number, table)}: {refusal.message}") from None
        rules[rule.name] = rule
    return list(rules.values())


def write(rules: Sequence[Rule]) -> str:
    """A file that `read` turns back into `rules`. What has its default value is left out."""
    return "\n".join(map(_write_policy, rules))


def _parse(data: bytes) -> dict[str, Json]:
    text = _decode(data).replace("\r\n", "\n").replace("\r", "\n")
    # TOML would gather [[Policy]] apart from [[policy]], and lose the order that decides which one wins.
    text = _HEADER.sub(lambda header: header[0].lower(), text)
    try:
        return tomllib.loads(text, parse_float=_number)
    except tomllib.TOMLDecodeError as error:
        raise _one_line(f"Not valid TOML: {_with_line(str(error), text)}") from None
    except (RecursionError, ValueError):
        raise Invalid("Not valid TOML: a value is too long or too deeply nested.") from None


def _with_line(problem: str, text: str) -> str:
    """Quotes the line, since a no-break space or a curly quote is hard to find by its column."""
    lines = text.rstrip("\n").split("\n")
    place = re.search(r"\(at line (\d+), column \d+\)$", problem)
    number = min(int(place[1]), len(lines)) if place else len(lines)
    return f"{problem.replace('end of document', f'line {number}')}: {lines[number - 1][:100]}"


def _decode(data: bytes) -> str:
    try:
        return exact_json.decode(data)
    except Invalid as refusal:
        raise Invalid(f"{refusal.message} Save the file as UTF-8.") from None


def _number(spelling: str) -> Number:
    return Number(spelling.replace("_", "").removeprefix("+"))


def _tables(document: dict[str, Json]) -> list[Json]:
    for key, tables in document.items():
        if key != "policy" or not isinstance(tables, list):
            raise _one_line(
                f"Found {key[:100]} outside any policy. Start each policy with a [[policy]] line."
            )
    return list(document.get("policy", []))


def _label(number: int, table: Json) -> str:
    members = table.items() if isinstance(table, dict) else ()
    name = next((value for key, value in members if key.lower() == "name"), None)
    return f'Policy "{name[:100]}"' if isinstance(name, str) and name.strip() else f"Policy {number}"


def _one_line(message: str) -> Invalid:
    return Invalid("".join(one if one.isprintable() else repr(one)[1:-1] for one in message))


def _duration(value: Json) -> int:
    try:
        return durations.parse(str(value))
    except ValueError as error:
        raise mistake(str(error)) from None


def _json(value: Json) -> Json:
    if isinstance(value, (date, time)):
        raise mistake("an action holds dates and times as text, so put this in quotes")
    if isinstance(value, Number) and not value.is_finite():
        raise mistake(f"{value} is not a number that an action can hold")
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            _json(item)
    return value


_Trimmed = BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)
_Name = Annotated[Name, _Trimmed]
_Duration = Annotated[int, PlainValidator(_duration)]


class _Table(Input):
    @classmethod
    def _respell(cls, value: Json) -> Json:
        if not isinstance(value, dict):
            raise mistake("must be a table, as in { key = value }")
        lowered = {}
        for key, item in value.items():
            if key.lower() in lowered:
                raise mistake("is given twice", at=[key.lower()])
            lowered[key.lower()] = item
        return lowered


class _Condition(_Table):
    path: Text
    op: Annotated[Op, AnyCase]
    value: Annotated[Json, PlainValidator(_json)] = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if wrong := self.condition().mistake():
            field, message = wrong
            raise mistake(message, at=[field])
        return self

    def condition(self) -> Condition:
        return Condition(self.path, self.op, self.value)


class _Step(_Table):
    team: _Name
    timeout: _Duration


class _Policy(_Table):
    name: _Name
    kind: _Name = Rule.kind
    agent: _Name = Rule.agent
    when: list[_Condition] = []
    decide: Annotated[Decide, AnyCase] = Rule.decide
    team: _Name = Rule.team
    approvals: Annotated[int, whole_number(1, policies.MOST_APPROVALS)] = Rule.approvals
    timeout: _Duration = Rule.timeout
    escalate: list[_Step] = []
    on_timeout: Annotated[OnTimeout, AnyCase] = Rule.on_timeout

    def rule(self) -> Rule:
        if len(self.escalate) > policies.MOST_STEPS:
            raise Invalid.at("escalate", f"may have {policies.MOST_STEPS} steps at most")
        when = tuple(one.condition() for one in self.when)
        escalate = tuple(Step(step.team, step.timeout) for step in self.escalate)
        fields: dict[str, Json] = {**vars(self), "when": when, "escalate": escalate}
        return Rule(**fields)


def _write_policy(rule: Rule) -> str:
    table = rule.document() | {
        "when": [{key: item for key, item in vars(one).items() if item is not None} for one in rule.when],
        "timeout": durations.brief(rule.timeout),
        "escalate": [{"team": step.team, "timeout": durations.brief(step.timeout)} for step in rule.escalate],
    }
    lines = ["[[policy]]\n"]
    for key in _Policy.model_fields:
        if getattr(rule, key) == getattr(Rule, key):
            continue
        try:
            lines.append(f"{key} = {_write_field(table[key])}\n")
        except (TypeError, UnicodeError):
            raise _one_line(f'Policy "{rule.name}": {key}: TOML has no null or half surrogate pair') from None
    return "".join(lines)


def _write_field(value: Json) -> str:
    if isinstance(value, list) and len(value) > 1:
        return "[\n" + "".join(f"  {_inline(item)},\n" for item in value) + "]"
    return _inline(value)


def _inline(value: Json) -> str:
    """tomli-w picks a layout by line length, so that a small change could rewrite the whole file."""
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, dict):
        pairs = (
            f"{key if _BARE_KEY.fullmatch(key) else _inline(key)} = {_inline(value[key])}" for key in value
        )
        return f"{{ {', '.join(pairs)} }}"
    return tomli_w.dumps({"v": value}).encode().decode().removeprefix("v = ").removesuffix("\n")
