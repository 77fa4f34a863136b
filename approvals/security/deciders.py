"""Whether enough active people can still decide an action. One for which too few can is stranded."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.domain.policies import OnTimeout, Rule
from approvals.formats import exact_json
from approvals.models import Action, Audience
from approvals.security.teams import available_members


@dataclass(frozen=True)
class Roster:
    """The ids of the people who can decide for each team, at one moment."""

    members: Mapping[str, frozenset[int]]

    @classmethod
    def read(cls, teams: Collection[str] | None = None, *, joined_by: datetime | None = None) -> Self:
        """Of these teams, or of all. With `joined_by`, without those who have joined since then."""
        return cls(available_members(teams, joined_by=joined_by))

    def people_in(self, teams: Iterable[str]) -> set[int]:
        return {one for team in teams for one in self.members.get(team, ())}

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
    """A timeout approves only if enough people could have answered. Reads the roster at most once."""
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


def _pending() -> QuerySet[Action]:
    return Action.objects.filter(status="pending")


def _awaits_default_approval(action: Action) -> bool:
    recommends = action.is_pending and action.on_timeout == OnTimeout.APPLY_RECOMMENDATION
    return recommends and action.terms.recommends_approval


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
    partly_approved = _pending().filter(too_few).exclude(votes=[]).only("audience", "frozen_policy", "votes")
    enough = [
        one.id for one in partly_approved if not roster.shortfall(one.rule, one.teams, _voters(one.votes))
    ]
    return nobody | (too_few & ~Q(id__in=enough))


def _voters(votes: Iterable[Mapping[str, int]]) -> list[int]:
    return [vote["user"] for vote in votes]
