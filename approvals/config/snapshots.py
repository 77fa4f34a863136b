"""The configuration as it stands, in a file's terms: to export it, and to tell what has changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

from django.contrib.auth.models import Group, User

from approvals.config import channels, policy_file, toml_file
from approvals.config.config_file import UNLIMITED, AgentEntry, PersonEntry, TeamEntry
from approvals.domain.policies import Rule
from approvals.formats.exact_json import Json, dumps
from approvals.models import Agent, Channel, SlackTeam, TeamHours
from approvals.reads import queries
from approvals.security.teams import team_names

Fields = Mapping[str, Json]

_ADDRESS = "address"  # stands for a channel's URL in a difference, and is not exported
_DEFAULTS = {
    **{kind.noun: kind.defaults for kind in (TeamEntry, PersonEntry, AgentEntry)},
    "policy": policy_file.fields_of(Rule()) | {"version": 1},
}


class Difference(NamedTuple):
    """Of one entry. `before` is None if it is new, and `after` if it is gone."""

    noun: str
    name: str
    before: Fields | None
    after: Fields | None

    def changed_fields(self) -> list[str]:
        """Of a new entry, those that are not at their default."""
        old, new = self.before or _DEFAULTS.get(self.noun, {}), self.after or {}
        names = [name for name in {**old, **new} if name != "name"]
        # As text, since Python takes true for 1.
        return [name for name in names if dumps(old.get(name)) != dumps(new.get(name))]


@dataclass(frozen=True)
class Snapshot:
    entries: Mapping[str, Mapping[str, Fields]]  # by noun, then by the name that the audit record uses
    rules: list[Rule]

    @classmethod
    def read(cls) -> Self:
        hours = {row.team_id: row.working_hours for row in TeamHours.objects.all()}
        conversations = dict(SlackTeam.objects.values_list("team", "conversation"))
        users = User.objects.select_related("identity").prefetch_related("groups")
        entries: dict[str, Mapping[str, Fields]] = {
            "team": {
                team.name: {"name": team.name, **TeamEntry.defaults}
                | (hours[team.id].document() if team.id in hours else {})
                | {"slack": conversations.get(team.id, "")}
                for team in Group.objects.all()
            },
            "person": {user.username: _person(user) for user in users},
            "agent": {agent.name: _agent(agent) for agent in Agent.objects.select_related("owner")},
            "channel": {title: _channel(channel) for title, channel in channels.by_title().items()},
        }
        in_order = {noun: dict(sorted(named.items())) for noun, named in entries.items()}
        return cls(in_order, queries.published_rules())

    def as_toml(self) -> str:
        """Entries have every field, since one that is left out would keep another server's value."""
        tables = [
            toml_file.write(noun, _for_toml(fields))
            for noun, named in self.entries.items()
            for fields in named.values()
        ]
        if not self.rules:
            return "\n".join([f"{toml_file.NO_POLICIES}  # applying this removes every policy\n", *tables])
        return "\n".join([*tables, policy_file.write(self.rules)])

    def differences_from(self, earlier: Self) -> Iterator[Difference]:
        for noun in toml_file.NOUNS:
            old, new = earlier._named(noun), self._named(noun)
            for name in {**old, **new}:
                one = Difference(noun, name, old.get(name), new.get(name))
                if one.before is None or one.changed_fields():
                    yield one

    def is_reordered_from(self, earlier: Self) -> bool:
        """Not if policies were only removed, or added at the end."""
        old, new = ([rule.name for rule in one.rules] for one in (earlier, self))
        return [name for name in dict.fromkeys(old + new) if name in new] != new

    def _named(self, noun: str) -> Mapping[str, Fields]:
        if noun == "policy":
            return {
                one.name or "": policy_file.fields_of(one) | {"version": one.version} for one in self.rules
            }
        return self.entries[noun]


def _person(user: User) -> Fields:
    return {
        "name": user.username,
        "email": User.objects.normalize_email(user.email),
        "teams": team_names(user),
        "admin": user.is_superuser,
        "active": user.is_active,
        **({"sso": True} if hasattr(user, "identity") else {}),
    }


def _agent(agent: Agent) -> Fields:
    return {
        "name": agent.name,
        "owner": agent.owner_name or "",
        "active": agent.is_active,
        "most_pending": agent.most_pending or UNLIMITED,
    }


def _channel(channel: Channel) -> Fields:
    described = channels.describe_channel(channel)
    return {
        "name": channel.name,
        "team": channel.team.name,
        "url_from": channels.variable_of(channel),
        _ADDRESS: f"{channel.service}, fingerprint {described['url_fingerprint']}",
    }


def _for_toml(fields: Fields) -> Fields:
    written = {name: value for name, value in fields.items() if name != _ADDRESS}
    if "holidays" in written:
        written["holidays"] = list(map(date.fromisoformat, written["holidays"]))
    return written
