"""Teams, people, agents, channels and policies as one TOML file. A field that is left out reads as None."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Annotated, ClassVar, TypeVar

from pydantic import BeforeValidator, PlainValidator, ValidatorFunctionWrapHandler, WrapValidator

from approvals.config import policy_file, toml_file
from approvals.config.toml_file import Table, Trimmed, TrimmedName
from approvals.domain.fields import Flag, Text, mistake, whole_number
from approvals.domain.policies import Rule
from approvals.formats.exact_json import Json

UNLIMITED = "unlimited"

_MOST_PENDING = 2**31 - 1
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")


def _as_list(value: Json) -> Json:
    if isinstance(value, list):
        return value
    return [] if isinstance(value, str) and not value.strip() else [value]


def _date(value: Json) -> date:
    if type(value) is date:
        return value
    with suppress(AttributeError, ValueError):
        return date.fromisoformat(value.strip())
    raise mistake(f"{str(value)[:60]!r} is not a date; write one as in 2027-01-31")


def _most_pending(value: Json, as_number: ValidatorFunctionWrapHandler) -> Json:
    if isinstance(value, str) and value.strip().lower() == UNLIMITED:
        return UNLIMITED
    try:
        return as_number(value)
    except ValueError:
        raise mistake(f'must be a whole number from 1 to {_MOST_PENDING:,}, or "{UNLIMITED}"') from None


def _variable(value: Json) -> str:
    # The value is not quoted, since it may be the URL itself.
    if not (isinstance(value, str) and _VARIABLE.fullmatch(value)):
        raise mistake(
            "must be the name of an environment variable that holds the URL, as in SUPPORT_CHAT_URL"
        )
    return value


_Text = Annotated[Text, Trimmed]
_OneOrMore = BeforeValidator(_as_list)


class Entry(Table):
    noun: ClassVar[str]
    defaults: ClassVar[dict[str, Json]] = {}  # what a new one gets for the fields that are left out

    name: TrimmedName


class TeamEntry(Entry):
    noun = "team"
    defaults = {"timezone": "", "hours": [], "holidays": [], "slack": ""}

    timezone: _Text | None = None
    hours: Annotated[list[Text], _OneOrMore] | None = None
    holidays: Annotated[list[Annotated[date, PlainValidator(_date)]], _OneOrMore] | None = None
    slack: _Text | None = None


class PersonEntry(Entry):
    noun = "person"
    defaults = {"email": "", "teams": [], "admin": False, "active": True}

    name: _Text  # Django has the rules for a user name
    email: _Text | None = None
    teams: Annotated[list[TrimmedName], _OneOrMore] | None = None
    admin: Flag | None = None
    sso: Flag | None = None  # their account is made by single sign-on, and never by a file
    active: Flag | None = None


class AgentEntry(Entry):
    noun = "agent"
    defaults = {"owner": "", "active": True, "most_pending": UNLIMITED}

    owner: _Text | None = None
    active: Flag | None = None
    most_pending: Annotated[Json, whole_number(1, _MOST_PENDING), WrapValidator(_most_pending)] = None


class ChannelEntry(Entry):
    noun = "channel"

    team: TrimmedName
    url_from: Annotated[str, PlainValidator(_variable), Trimmed] | None = None

    @classmethod
    def _normalize(cls, value: Json) -> Json:
        if "url" in (fields := super()._normalize(value)):
            raise mistake(
                "is a secret; put it in an environment variable, and name that in url_from", at=["url"]
            )
        return fields


E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class ConfigFile:
    teams: list[TeamEntry]
    people: list[PersonEntry]
    agents: list[AgentEntry]
    channels: list[ChannelEntry]
    policies: list[Rule] | None  # None if the file has no `policy` key


def read(data: bytes) -> ConfigFile:
    """Raises `Invalid` at the first entry with a mistake. What depends on the database is not checked."""
    sections = toml_file.sections(data)

    def entries(kind: type[E]) -> list[E]:
        found = []
        for number, table in enumerate(sections.get(kind.noun, []), start=1):
            with toml_file.place(kind.noun, number, table):
                found.append(kind.read(table))
        return found

    return ConfigFile(
        teams=entries(TeamEntry),
        people=entries(PersonEntry),
        agents=entries(AgentEntry),
        channels=entries(ChannelEntry),
        policies=policy_file.read_tables(sections["policy"]) if "policy" in sections else None,
    )
