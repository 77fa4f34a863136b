"""Policies as a TOML file, for version control. Tolerant of how it was saved, strict about what it says."""

from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, ValidateAs

from approvals.config import toml_file
from approvals.config.toml_file import Table, Trimmed, TrimmedName
from approvals.domain import policies
from approvals.domain.allowances import MOST_FIRST_CHECKS, MOST_USES, Limit, StandingTerms
from approvals.domain.conditions import Condition
from approvals.domain.fields import AnyCase, ExactNumber, Flag, Text, mistake, whole_number
from approvals.domain.inputs import ConditionInput
from approvals.domain.policies import Also, Clock, Confirm, Decide, OnTimeout, Requester, Rule, Step
from approvals.errors import Invalid
from approvals.formats import durations
from approvals.formats.exact_json import Json, Number


def read(data: bytes) -> list[Rule]:
    """The policies in a file, in order. Raises `Invalid` at the first policy with a mistake."""
    sections = toml_file.sections(data)
    if other := next((noun for noun in sections if noun != "policy"), None):
        raise Invalid(f"This file has [[{other}]], and not only policies. Use `hitl config apply` for it.")
    return read_tables(sections.get("policy", []))


def read_tables(tables: Sequence[Json]) -> list[Rule]:
    rules: dict[str | None, Rule] = {}
    for number, table in enumerate(tables, start=1):
        with toml_file.place("policy", number, table):
            rule = Rule(**vars(_PolicyTable.read(table)))
            if len(rule.escalate) > policies.MOST_STEPS:
                raise Invalid.at("escalate", f"may have {policies.MOST_STEPS} steps at most")
            if wrong := rule.mistake():
                raise Invalid.at(*wrong)
            if rule.name in rules:
                raise Invalid.at("name", "an earlier policy has the same name")
        rules[rule.name] = rule
    return list(rules.values())


def write(rules: Sequence[Rule]) -> str:
    """A file that `read` turns back into `rules`. What has its default value is left out."""
    return "\n".join(map(_write_policy, rules))


def fields_of(rule: Rule) -> dict[str, Json]:
    """As a file would give them, with those at their default too."""
    return _PolicyTable.model_construct(**vars(rule)).model_dump(exclude_none=True)


def _write_policy(rule: Rule) -> str:
    with toml_file.place("policy", 0, vars(rule)):
        try:
            toml = toml_file.write("policy", _PolicyTable.write(rule))
            toml.encode()
        except (TypeError, UnicodeError):  # only a condition can hold either
            raise Invalid.at("when", "TOML has no null or half surrogate pair") from None
    return toml


def _duration(value: Json) -> int:
    try:
        return durations.parse(str(value))
    except ValueError as error:
        raise mistake(str(error)) from None


def _json(value: Json) -> Json:
    if isinstance(value, (date, time)):
        raise mistake("an action holds dates and times as text, so put this in quotes")
    if isinstance(value, (Number, float)) and not Decimal(value).is_finite():
        raise mistake(f"{Decimal(value)} is not a number that an action can hold")
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            _json(item)
    return value


_Path = Annotated[Text, Trimmed]
_Approvals = Annotated[int, whole_number(1, policies.MOST_APPROVALS)]
_Duration = Annotated[int, PlainValidator(_duration), PlainSerializer(durations.brief)]


class _ConditionTable(Table, ConditionInput):
    value: Annotated[Json, PlainValidator(_json)] = None


class _StepTable(Table):
    team: TrimmedName
    timeout: _Duration


class _AlsoTable(Table):
    team: TrimmedName
    approvals: _Approvals = Also.approvals


class _LimitTable(Table):
    per: _Duration
    count: Annotated[int, whole_number(1, MOST_USES)] | None = None
    total: ExactNumber | None = None
    of: _Path | None = None


class _StandingTable(Table):
    longest: _Duration
    vary: Annotated[tuple[str, ...], ValidateAs(list[_Path], tuple)] = ()
    across_sessions: Flag = False


_Limit = Annotated[
    Limit | None,
    ValidateAs(_LimitTable, lambda table: Limit(**vars(table))),
    PlainSerializer(_LimitTable.write),
]
_Standing = Annotated[
    StandingTerms | None,
    ValidateAs(_StandingTable, lambda table: StandingTerms(**vars(table))),
    PlainSerializer(_StandingTable.write),
]
_Conditions = Annotated[
    tuple[Condition, ...],
    ValidateAs(list[_ConditionTable], lambda tables: tuple(Condition(**vars(table)) for table in tables)),
    PlainSerializer(lambda conditions: list(map(_ConditionTable.write, conditions))),
]
_Steps = Annotated[
    tuple[Step, ...],
    ValidateAs(list[_StepTable], lambda tables: tuple(Step(**vars(table)) for table in tables)),
    PlainSerializer(lambda steps: list(map(_StepTable.write, steps))),
]
_Also = Annotated[
    tuple[Also, ...],
    ValidateAs(list[_AlsoTable], lambda tables: tuple(Also(**vars(table)) for table in tables)),
    PlainSerializer(lambda teams: list(map(_AlsoTable.write, teams))),
]


class _PolicyTable(Table):
    """The file's fields, named as in `Rule`. Each one's type says how it is both read and written."""

    name: TrimmedName
    kind: TrimmedName = Rule.kind
    agent: TrimmedName = Rule.agent
    when: _Conditions = Rule.when
    decide: Annotated[Decide, AnyCase] = Rule.decide
    team: TrimmedName = Rule.team
    approvals: _Approvals = Rule.approvals
    also: _Also = Rule.also
    requester: Annotated[Requester, AnyCase] = Rule.requester
    chat: Flag = Rule.chat
    confirm: Annotated[Confirm, AnyCase] | None = Rule.confirm
    timeout: _Duration = Rule.timeout
    clock: Annotated[Clock, AnyCase] = Rule.clock
    escalate: _Steps = Rule.escalate
    on_timeout: Annotated[OnTimeout, AnyCase] = Rule.on_timeout
    limit: _Limit = Rule.limit
    spot_check: ExactNumber | None = Rule.spot_check
    spot_check_first: Annotated[int, whole_number(1, MOST_FIRST_CHECKS)] = Rule.spot_check_first
    standing: _Standing = Rule.standing
    summary: Annotated[Text, Trimmed] | None = Rule.summary
