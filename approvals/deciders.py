"""Whether enough active people can still decide an action. One for which too few can is stranded."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from approvals.access import deciding_teams
from approvals.models import Action
from approvals.rules import exact_json
from approvals.rules.policies import Rule


@dataclass(frozen=True)
class Roster:
    """The ids of each team's active members: as they are, or as a proposed change would leave them."""

    members: Mapping[str, frozenset[int]]

    @classmethod
    def read(cls, teams: Collection[str] | None = None) -> Self:
        """Of these teams, or of all."""
        memberships = User.groups.through.objects.filter(user__is_active=True)
        if teams is not None:
            memberships = memberships.filter(group__name__in=teams)
        members = defaultdict(set)
        for team, user_id in memberships.values_list("group__name", "user_id"):
            members[team].add(user_id)
        return cls({team: frozenset(ids) for team, ids in members.items()})

    def with_members(self, team: str, users: Iterable[User]) -> "Roster":
        return Roster({**self.members, team: frozenset(user.pk for user in users if user.is_active)})

    def with_person(self, user_id: int, teams: Collection[str]) -> "Roster":
        """With this person in exactly these teams. Someone who is not active is in none."""
        others = {team: ids - {user_id} for team, ids in self.members.items()}
        return Roster(others | {team: others.get(team, frozenset()) | {user_id} for team in teams})

    def shortfall(self, rule: Rule, teams: Iterable[str], approved_by: Iterable[int] = ()) -> int:
        """How many more people it would take to approve an action under `rule` that is routed to `teams`.

        Every demand that a policy makes of its approvers belongs here.
        """
        people = set(approved_by).union(*(self.members.get(team, ()) for team in deciding_teams(teams)))
        return max(rule.approvals - len(people), 0)


def shortfall(action: Action) -> int:
    """How many more people a pending action needs than it has."""
    return Roster.read(action.teams).shortfall(action.rule, action.teams, _voters(action.votes))


def stranded(roster: Roster | None = None) -> QuerySet[Action]:
    """The pending actions that too few people can decide, now or under `roster`."""
    return Action.objects.filter(_is_stranded(roster or Roster.read()), status="pending")


def newly_stranded(after: Roster, *, before: Roster | None = None) -> QuerySet[Action]:
    """Those that a change would strand, and that are not stranded already."""
    return stranded(after).exclude(_is_stranded(before or Roster.read()))


def _is_stranded(roster: Roster) -> Q:
    """Judges actions in groups that share a route and a policy, since a backlog can be large."""
    pending = Action.objects.filter(status="pending")
    found = Q(id__in=[])
    for audience, policy in pending.values_list("audience", "frozen_policy").distinct():
        rule, teams = Rule.thaw(policy), exact_json.loads(audience)
        if not roster.shortfall(rule, teams):
            continue
        group = Q(audience=audience, frozen_policy=policy)
        begun = pending.filter(group).exclude(votes=[]).values_list("id", "votes")
        found |= group & ~Q(
            id__in=[one for one, votes in begun if not roster.shortfall(rule, teams, _voters(votes))]
        )
    return found


def _voters(votes: Iterable[Mapping[str, int]]) -> list[int]:
    return [vote["user"] for vote in votes]
