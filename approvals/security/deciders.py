"""Whether enough active people can still decide an action. One for which too few can is stranded."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from uuid import UUID

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.domain.policies import OnTimeout, Rule
from approvals.domain.states import Verdict
from approvals.formats import exact_json
from approvals.models import CONFIGURATION_CHAIN, Action, Audience, Event, Key
from approvals.security.access import deciding_teams

_CHANGES_OF_MEMBERS = ("user.created", "user.changed", "team.created", "team.changed")
_PASSWORD_SET = "user.password_set"
_EVERY_TEAM = ""


@dataclass(frozen=True)
class Roster:
    """The ids of each team's active members who have a way in, at one moment."""

    members: Mapping[str, frozenset[int]]

    @classmethod
    def read(cls, teams: Collection[str] | None = None, *, joined_by: datetime | None = None) -> Self:
        """Of these teams, or of all. With `joined_by`, without those who have joined since then."""
        memberships = User.groups.through.objects.filter(_has_a_way_in(joined_by), user__is_active=True)
        if teams is not None:
            memberships = memberships.filter(group__name__in=teams)
        rows = list(memberships.values_list("group__name", "user__username", "user_id"))
        too_late = _joined_since(joined_by) if joined_by else set()  # read second, so that it misses nobody
        members = defaultdict(set)
        for team, name, user_id in rows:
            if too_late.isdisjoint({(team, name), (_EVERY_TEAM, name)}):
                members[team].add(user_id)
        return cls({team: frozenset(ids) for team, ids in members.items()})

    def people_in(self, teams: Iterable[str]) -> set[int]:
        return {one for team in deciding_teams(teams) for one in self.members.get(team, ())}

    def shortfall(self, rule: Rule, teams: Iterable[str], approved_by: Iterable[int] = ()) -> int:
        """How many more people it would take to approve an action under `rule` that is routed to `teams`.

        Every demand that a policy makes of its approvers belongs here, and `_is_stranded` must find it.
        """
        return max(rule.approvals - len(self.people_in(teams).union(approved_by)), 0)


def shortfall(action: Action) -> int:
    """How many more people a pending action needs than it has."""
    return Roster.read(action.teams).shortfall(action.rule, action.teams, _voters(action.votes))


def timeout_outcome(action: Action) -> OnTimeout:
    """What a pending action's deadline does."""
    # A deadline can be applied late, as after an outage. Whoever has joined since then came too late.
    return timeout_outcomes([action], joined_by=action.expires_at)[action.id]


def timeout_outcomes(
    actions: Collection[Action], *, joined_by: datetime | None = None
) -> dict[UUID, OnTimeout]:
    """Silence is consent only from people who could have answered. Reads the roster at most once."""
    outcomes = {action.id: OnTimeout(action.on_timeout) for action in actions}
    if last_teams := {action: _last_teams(action) for action in actions if _awaits_default_approval(action)}:
        roster = Roster.read({team for teams in last_teams.values() for team in teams}, joined_by=joined_by)
        for action, teams in last_teams.items():
            if roster.shortfall(action.rule, teams, _voters(action.votes)):
                outcomes[action.id] = OnTimeout.ABANDON
    return outcomes


def stranded(roster: Roster | None = None) -> QuerySet[Action]:
    """The pending actions that too few people can decide, now or under `roster`."""
    return _pending().filter(_is_stranded(roster or Roster.read()))


def newly_stranded(after: Roster, *, before: Roster) -> QuerySet[Action]:
    """Those that a change of people strands, and that were not stranded before it."""
    return stranded(after).exclude(_is_stranded(before))


def _has_a_way_in(moment: datetime | None) -> Q:
    """Someone who was invited and never came has none. Single sign-on leaves only a `last_login`."""
    keys = Key.objects.filter(user=OuterRef("user_id"), revoked_at=None)
    keys = keys.exclude(expires_at__lte=moment or timezone.now())
    if moment:
        keys = keys.filter(created_at__lte=moment)
    has_password = ~Q(user__password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return has_password | Q(user__last_login__isnull=False) | Q(Exists(keys))


def _pending() -> QuerySet[Action]:
    return Action.objects.filter(status="pending")


def _awaits_default_approval(action: Action) -> bool:
    recommends = action.is_pending and action.on_timeout == OnTimeout.APPLY_RECOMMENDATION
    return recommends and action.ask.fields["recommendation"]["verdict"] == Verdict.APPROVE


def _last_teams(action: Action) -> list[str]:
    return [*action.teams, *(step.team for step in action.rule.escalate[action.step :])]


def _is_stranded(roster: Roster) -> Q:
    """A backlog can be large, so an action is read only if its teams are too small and it has approvals."""
    by_size = defaultdict(list)
    for audience in Audience.objects.values_list("key", flat=True):
        by_size[len(roster.people_in(exact_json.loads(audience)))].append(audience)
    nobody, too_few = Q(audience__in=by_size.pop(0, [])), Q(audience__in=[])
    for size, audiences in by_size.items():
        too_few |= Q(audience__in=audiences, approvals_needed__gt=size)
    too_few &= Q(approvals_needed__gt=1)  # as the index has it

    # Someone who approved and has since left still counts.
    begun = _pending().filter(too_few).exclude(votes=[]).only("audience", "frozen_policy", "votes")
    enough = [one.id for one in begun if not roster.shortfall(one.rule, one.teams, _voters(one.votes))]
    return nobody | (too_few & ~Q(id__in=enough))


def _voters(votes: Iterable[Mapping[str, int]]) -> list[int]:
    return [vote["user"] for vote in votes]


def _joined_since(moment: datetime) -> set[tuple[str, str]]:
    """Each team and user name that the record has brought together, or let in, after `moment`."""
    record = Event.objects.filter(chain=CONFIGURATION_CHAIN)
    until_then = record.filter(at__lte=moment).order_by("position").values_list("position", flat=True)
    since = record.filter(position__gt=until_then.last() or 0)
    joined = set()
    for event in since.filter(type__in=[*_CHANGES_OF_MEMBERS, _PASSWORD_SET]).select_related("content"):
        if event.type == _PASSWORD_SET:
            joined.add((_EVERY_TEAM, event.facts["name"]))
        joined |= _memberships(event, "after") - _memberships(event, "before")
    return joined


def _memberships(event: Event, when: str) -> set[tuple[str, str]]:
    state = (event.content and event.content.fields.get(when)) or {}
    if state.get("active"):
        return {(team, state["username"]) for team in state["teams"]}
    return {(event.facts["name"], member) for member in state.get("members", ())}
