"""Whether enough active people can still decide an action. One for which too few can is stranded."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from approvals.access import deciding_teams
from approvals.models import CONFIGURATION_CHAIN, Action, Audience, Event
from approvals.rules import exact_json
from approvals.rules.policies import OnTimeout, Rule
from approvals.rules.states import Verdict

_CHANGES_OF_MEMBERS = ("user.created", "user.changed", "team.created", "team.changed")


@dataclass(frozen=True)
class Roster:
    """The ids of each team's active members at one moment."""

    members: Mapping[str, frozenset[int]]

    @classmethod
    def read(cls, teams: Collection[str] | None = None, *, joined_by: datetime | None = None) -> Self:
        """Of these teams, or of all. With `joined_by`, without those who have joined since then."""
        memberships = User.groups.through.objects.filter(user__is_active=True)
        if teams is not None:
            memberships = memberships.filter(group__name__in=teams)
        rows = list(memberships.values_list("group__name", "user__username", "user_id"))
        too_late = _joined_since(joined_by) if joined_by else set()  # read second, so that it misses nobody
        members = defaultdict(set)
        for team, name, user_id in rows:
            if (team, name) not in too_late:
                members[team].add(user_id)
        return cls({team: frozenset(ids) for team, ids in members.items()})

    def people_in(self, teams: Iterable[str]) -> set[int]:
        return {one for team in deciding_teams(teams) for one in self.members.get(team, ())}

    def shortfall(self, rule: Rule, teams: Iterable[str], approved_by: Iterable[int] = ()) -> int:
        """How many more people it would take to approve an action under `rule` that is routed to `teams`.

        Every demand that a policy makes of its approvers belongs here.
        """
        return max(rule.approvals - len(self.people_in(teams).union(approved_by)), 0)


def shortfall(action: Action) -> int:
    """How many more people a pending action needs than it has."""
    return Roster.read(action.teams).shortfall(action.rule, action.teams, _voters(action.votes))


def timeout_outcome(action: Action) -> OnTimeout:
    """What a pending action's deadline does. Silence is consent only from people who could have answered."""
    outcome, rule = OnTimeout(action.on_timeout), action.rule
    recommends = outcome == OnTimeout.APPLY_RECOMMENDATION
    if not (recommends and action.ask.fields["recommendation"]["verdict"] == Verdict.APPROVE):
        return outcome
    last_teams = [*action.teams, *(step.team for step in rule.escalate[action.step :])]
    # A deadline can be applied late, as after an outage. Whoever has joined since then came too late.
    roster = Roster.read(last_teams, joined_by=action.expires_at)
    return OnTimeout.ABANDON if roster.shortfall(rule, last_teams, _voters(action.votes)) else outcome


def stranded(roster: Roster | None = None) -> QuerySet[Action]:
    """The pending actions that too few people can decide, now or under `roster`."""
    return _pending().filter(_is_stranded(roster or Roster.read()))


def newly_stranded(after: Roster, *, before: Roster) -> QuerySet[Action]:
    """Those that a change of people strands, and that were not stranded before it."""
    return stranded(after).exclude(_is_stranded(before))


def _pending() -> QuerySet[Action]:
    return Action.objects.filter(status="pending")


def _is_stranded(roster: Roster) -> Q:
    """A backlog can be large, so actions are judged in groups, and only where a team may be too small."""
    audiences = Audience.objects.values_list("key", flat=True)
    sizes = {audience: len(roster.people_in(exact_json.loads(audience))) for audience in audiences}
    found = Q(audience__in=[audience for audience, size in sizes.items() if not size])

    too_small = Q(audience__in=[])
    for size in set(sizes.values()) - {0}:
        too_small |= Q(audience__in=[one for one in sizes if sizes[one] == size], approvals_needed__gt=size)
    doubtful = _pending().filter(too_small, approvals_needed__gt=1)
    for audience, policy in doubtful.values_list("audience", "frozen_policy").distinct():
        lacks = partial(roster.shortfall, Rule.thaw(policy), exact_json.loads(audience))
        group = Q(audience=audience, frozen_policy=policy)
        begun = doubtful.filter(group).exclude(votes=[]).values_list("id", "votes")
        if lacks():
            found |= group & ~Q(id__in=[one for one, votes in begun if not lacks(_voters(votes))])
    return found


def _voters(votes: Iterable[Mapping[str, int]]) -> list[int]:
    return [vote["user"] for vote in votes]


def _joined_since(moment: datetime) -> set[tuple[str, str]]:
    """Each team and user name that the record has brought together, or made active, after `moment`."""
    record = Event.objects.filter(chain=CONFIGURATION_CHAIN)
    until_then = record.filter(at__lte=moment).order_by("position").values_list("position", flat=True)
    changes = record.filter(position__gt=until_then.last() or 0, type__in=_CHANGES_OF_MEMBERS)
    joined = set()
    for event in changes.select_related("content"):
        joined |= _memberships(event, "after") - _memberships(event, "before")
    return joined


def _memberships(event: Event, when: str) -> set[tuple[str, str]]:
    state = (event.content and event.content.fields.get(when)) or {}
    if state.get("active"):
        return {(team, state["username"]) for team in state["teams"]}
    return {(event.facts["name"], member) for member in state.get("members", ())}
