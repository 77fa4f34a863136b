"""Making the database say what a configuration file says, with the admin's guards and events."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from django.contrib.auth.models import Group, User

from approvals.audit.append import lock_configuration, record_configuration
from approvals.config import channels, people, policies, slack, teams, toml_file
from approvals.config.channels import ServiceName, describe_channel
from approvals.config.config_file import (
    UNLIMITED,
    AgentEntry,
    ChannelEntry,
    ConfigFile,
    Entry,
    PersonEntry,
    TeamEntry,
)
from approvals.config.names import Names
from approvals.config.snapshots import Snapshot
from approvals.db.transactions import write_transaction
from approvals.domain.actors import Actor
from approvals.domain.events import ConfigEvent
from approvals.domain.policies import AUDITORS, Rule
from approvals.domain.working_hours import WorkingHours
from approvals.errors import Invalid, Issue
from approvals.formats.exact_json import Json
from approvals.formats.text import folded
from approvals.models import Agent, Channel

E = TypeVar("E", bound=Entry)

_YET_TO_SIGN_IN = "they use single sign-on, and have not signed in to this server"


@dataclass
class Outcome:
    before: Snapshot
    after: Snapshot
    warnings: list[str] = field(default_factory=list)
    # By noun, the names of those that the file does not list.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    # By noun and field, those who keep a value that the file leaves out and that a new entry would not have.
    kept: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    # The caller sends their waiting deliveries again.
    readdressed: list[Channel] = field(default_factory=list)


def apply(
    file: ConfigFile, *, actor: Actor, environment: Mapping[str, str], service_name: ServiceName
) -> Outcome:
    """All or nothing. Raises `Invalid`, naming the entry and the field."""
    with write_transaction():
        lock_configuration()
        return _Applier(actor, environment, service_name).run(file)


class _Applier:
    """The method for each kind of entry returns the name that its row is stored under."""

    def __init__(self, actor: Actor, environment: Mapping[str, str], service_name: ServiceName) -> None:
        self._actor, self._environment, self._service_name = actor, environment, service_name
        self._teams = Names(Group.objects.all())
        self._people = Names(User.objects.prefetch_related("groups"))
        self._agents = Names(Agent.objects.all())
        self._channels = channels.by_title()
        self._former_admin: PersonEntry | None = None
        self._yet_to_sign_in: set[str] = set()
        self._before = Snapshot.read()
        self._outcome = Outcome(self._before, self._before)

    def run(self, file: ConfigFile) -> Outcome:
        """Each kind comes after those that it can name."""
        self._each("team", file.teams, self._team)
        for rule in file.policies or ():
            self._add_teams_of(rule)
        self._each("person", file.people, self._person)
        # Only now, so that one file can hand over from one admin to another.
        if self._former_admin and not people.active_admins().exists():
            with toml_file.place("person", 0, vars(self._former_admin)):
                raise Invalid.at(
                    "admin" if self._former_admin.admin is False else "active", people.LAST_ADMIN
                )
        self._each("agent", file.agents, self._agent)
        self._each("channel", file.channels, self._channel)
        if file.policies is not None:
            policies.replace_all(file.policies, actor=self._actor)
        self._outcome.after = Snapshot.read()
        return self._outcome

    def _each(self, noun: str, entries: Sequence[E], apply_one: Callable[[E], str]) -> None:
        stored, listed = self._before.entries[noun], set()
        for number, entry in enumerate(entries, start=1):
            with toml_file.place(noun, number, vars(entry)):
                if (name := apply_one(entry)) in listed:
                    raise Invalid.at("name", f"an earlier {noun} has the same name")
            listed.add(name)
            for key, default in entry.defaults.items():
                if getattr(entry, key) is None and name in stored and stored[name][key] != default:
                    self._outcome.kept[noun, key].append(name)
        if unlisted := [name for name in stored if name not in listed]:
            self._outcome.left_out[noun] = unlisted

    def _wanted(self, entry: Entry, row: object) -> dict[str, Json]:
        """Every field: from the file, or else as it is stored, or else the default."""
        stored = self._before.entries[entry.noun].get(str(row), {}) if row else {}
        return {**entry.defaults, **stored, **entry.given()}

    def _team(self, entry: TeamEntry) -> str:
        team = self._teams.find(entry.name, field="name")
        stored = teams.hours_of(team) if team else None
        wanted = entry.defaults | (vars(stored) if stored else {}) | entry.given()
        parts = wanted["timezone"], wanted["hours"], wanted["holidays"]
        hours = WorkingHours.read(*parts) if any(parts) else None
        if not team:
            team = self._add_team(entry.name, hours)
        elif hours != stored:
            before = teams.describe_team(team)
            teams.store_hours(team, hours)
            self._record(ConfigEvent.TEAM_CHANGED, team, before, teams.describe_team(team))
        if entry.slack is not None:
            slack.set_conversation(
                team, entry.slack and slack.conversation_id(entry.slack), actor=self._actor
            )
        return team.name

    def _add_team(self, name: str, hours: WorkingHours | None) -> Group:
        team = Group.objects.create(name=name)
        teams.store_hours(team, hours)
        self._record(ConfigEvent.TEAM_CREATED, team, None, teams.describe_team(team))
        self._teams.add(team)
        return team

    def _add_teams_of(self, rule: Rule) -> None:
        """A policy file may name a team that does not exist, so this is no mistake."""
        for name in [*rule.teams, *rule.further_teams]:
            if not self._teams.fitting(name):
                self._outcome.warnings.append(
                    f"The policy “{rule.name}” makes a new team “{name}”, which no [[team]] lists"
                    + self._teams.hint(name)
                )
                self._add_team(name, None)

    def _known_team(self, name: str, key: str) -> Group:
        if not (team := self._teams.find(name, field=key)):
            hint = self._teams.hint(name)
            raise Invalid.at(key, f"there is no team “{name}”{hint} A new one needs a [[team]] entry.")
        return team

    def _person(self, entry: PersonEntry) -> str:
        user = self._people.find(entry.name, field="name")
        if entry.sso and not hasattr(user, "identity"):
            # An account with a password would outlast their access at the provider.
            self._yet_to_sign_in.add(folded(entry.name))
            self._outcome.warnings.append(f"“{entry.name}” is skipped: {_YET_TO_SIGN_IN}.")
            return entry.name
        wanted = self._wanted(entry, user)
        its_teams = [self._known_team(name, "teams") for name in wanted["teams"]]
        state = {"email": wanted["email"], "is_admin": wanted["admin"], "is_active": wanted["active"]}
        if user:
            if user.is_superuser and user.is_active and not (wanted["admin"] and wanted["active"]):
                self._former_admin = entry
            people.change_user(user, actor=self._actor, teams=its_teams, **state)
            return user.username
        try:
            user = people.add_user(entry.name, actor=self._actor, teams=map(str, its_teams), **state)
        except Invalid as refusal:
            issues = [Issue(one.path.replace("username", "name"), one.message) for one in refusal.issues]
            raise Invalid.of(issues) from None
        self._people.add(user)
        return user.username

    def _agent(self, entry: AgentEntry) -> str:
        # Unlike people and teams, two agents may differ in letter case alone.
        alike = self._agents.fitting(entry.name)
        agent = next((one for one in alike if one.name.strip() == entry.name), None)
        if alike and not agent:
            self._outcome.warnings.append(
                f"“{entry.name}” is a new agent, and not “{alike[0]}”: letter case counts in an agent's name."
            )
        wanted = self._wanted(entry, agent)
        return people.save_agent(
            agent.name if agent else entry.name,
            actor=self._actor,
            owner=self._owner(wanted["owner"]) if wanted["owner"] else None,
            is_active=wanted["active"],
            most_pending=None if wanted["most_pending"] == UNLIMITED else wanted["most_pending"],
        ).name

    def _owner(self, name: str) -> User:
        if folded(name) in self._yet_to_sign_in:
            raise Invalid.at("owner", f"“{name}” cannot own it yet: {_YET_TO_SIGN_IN}")
        if not (user := self._people.find(name, field="owner")):
            hint = self._people.hint(name)
            raise Invalid.at(
                "owner", f"there is no person “{name}”{hint} A new one needs a [[person]] entry."
            )
        return user

    def _channel(self, entry: ChannelEntry) -> str:
        team = self._known_team(entry.team, "team")
        stored = self._channels.get(Channel.title(entry.name, team.name))
        if not stored and team.name == AUDITORS:
            raise Invalid.at("team", f"{AUDITORS} only read the history, so nothing is sent to them")
        if not (stored or entry.url_from):
            raise Invalid.at("url_from", "is required for a new channel")
        channel, before = stored or Channel(name=entry.name, team=team), stored and describe_channel(stored)
        if entry.url_from:
            self._address(channel, entry.url_from)
        if (after := describe_channel(channel)) != before:
            # Not the other columns, in which the worker notes how the channel is doing.
            has_new_url = channel in self._outcome.readdressed
            channel.save(update_fields=["url_from"] if stored and not has_new_url else None)
            what = ConfigEvent.CHANNEL_CHANGED if stored else ConfigEvent.CHANNEL_CREATED
            self._record(what, channel, before, after)
        self._channels[str(channel)] = channel
        return str(channel)

    def _address(self, channel: Channel, variable: str) -> None:
        url, is_new = self._environment.get(variable, "").strip(), not channel.pk
        has_new_url = url and (is_new or url != channel.url)
        if has_new_url:
            try:
                channels.set_url(channel, url, channels.service_for(url, self._service_name))
            except Invalid as refusal:
                raise Invalid.at("url_from", f"{variable}: {refusal.message}") from None
            if not is_new:
                self._outcome.readdressed.append(channel)
        elif is_new:
            raise Invalid.at("url_from", f"{variable} is not set, and a new channel needs its URL")
        elif not url:
            self._outcome.warnings.append(f"{variable} is not set, so the channel “{channel}” keeps its URL.")
        # The name that an export made up is not worth a change by itself.
        if has_new_url or variable != channels.variable_of(channel):
            channel.url_from = variable

    def _record(self, what: ConfigEvent, row: Group | Channel, before: Json, after: Json) -> None:
        record_configuration(what, actor=self._actor, name=str(row), before=before, after=after)
