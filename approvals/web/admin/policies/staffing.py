"""The flags of a policy whose teams have too few people for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from approvals.domain import audiences
from approvals.domain.policies import AUDITORS, Requester, Rule
from approvals.security import passkeys
from approvals.security.deciders import Roster
from approvals.web.admin.wording import asks_people, listed

_NEVER = "Nobody could approve it."


def understaffed(rule: Rule, roster: Roster) -> list[str]:
    if not asks_people(rule):
        return []
    empty = [
        f"{team} only read the history, and cannot decide."
        if team == AUDITORS
        else f"{team} has no members who can decide."
        for team in _with_also(rule, rule.teams)
        if roster.shortfall(Rule(), [team])
    ]
    return [*empty, *_too_small(rule, roster), *_overlapping(rule, roster)]


def needs_its_requester(rule: Rule, roster: Roster) -> list[str]:
    """Where the people are enough, but not once one of them is excluded."""
    if rule.requester != Requester.EXCLUDED or not asks_people(rule):
        return []
    for teams, when in [(rule.teams, ""), ([rule.team], " until it escalates")]:
        if tight := _with_nobody_to_spare(rule, teams, roster):
            who = f"If its requester or the agent's owner is in {listed(tight, 'or')}"
            return [f"{who}, too few others may be left to approve it{when}."]
    return []


def lacks_passkeys(rule: Rule, roster: Roster) -> list[str]:
    """Where it asks for passkeys, and its people would be enough if they had them."""
    if not rule.confirm:
        return []
    if why_not := passkeys.why_unavailable():
        return [f"Nobody could approve what it asks of people. {why_not}"]
    routes, teams = audiences.to_teams([rule.team]), _with_also(rule, [rule.team])
    if roster.quorum(rule, routes, without_passkey(teams, roster)).shortfall > roster.shortfall(
        rule, [rule.team]
    ):
        return [
            f"Too few people in {listed(teams)} have a passkey. Each adds their own at {passkeys.page_url()}"
        ]
    return []


def without_passkey(teams: Iterable[str], roster: Roster) -> set[int]:
    holders = passkeys.usable().values_list("user", flat=True)
    return roster.people_in(audiences.to_teams(teams)).difference(holders)


def _too_small(rule: Rule, roster: Roster) -> Iterator[str]:
    """Each demand by itself."""
    own = replace(rule, also=())
    at_first, in_all = (rule.approvals - roster.shortfall(own, some) for some in ([rule.team], rule.teams))
    short = f"It needs {rule.approvals} approvals, but can get only"
    if 0 < in_all < rule.approvals:
        yield f"{short} {in_all} from {listed(rule.teams)}. {_NEVER}"
    elif 0 < at_first < rule.approvals:
        yield f"{short} {at_first} from {rule.team} until it escalates."
    for one in rule.also:
        if 0 < (people := _size(one.team, roster)) < one.approvals:
            yield f"It needs {one.approvals} approvals from {one.team}, but can get only {people}. {_NEVER}"


def _overlapping(rule: Rule, roster: Roster) -> list[str]:
    """Where the demands fall shorter together than each by itself."""
    further = sum(roster.shortfall(Rule(approvals=one.approvals), [one.team]) for one in rule.also)
    for teams, ending in [(rule.teams, f". {_NEVER}"), ([rule.team], " until it escalates.")]:
        together = roster.shortfall(rule, teams)
        if together > roster.shortfall(replace(rule, also=()), teams) + further:
            needs, given = rule.approvals_in_all, rule.approvals_in_all - together
            shared = f"{listed(_with_also(rule, teams))} share members, and one person counts once"
            return [f"{shared}. It needs {needs} approvals, but can get only {given}{ending}"]
    return []


def _with_nobody_to_spare(rule: Rule, teams: Sequence[str], roster: Roster) -> list[str]:
    routes = audiences.to_teams(teams)
    if roster.quorum(rule, routes).shortfall:
        return []
    small = (team for team in _with_also(rule, teams) if _size(team, roster) <= rule.approvals_in_all)
    return [
        team
        for team in small
        if any(roster.quorum(rule, routes, [person]).shortfall for person in roster.members.get(team, ()))
    ]


def _with_also(rule: Rule, teams: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*teams, *rule.further_teams]))


def _size(team: str, roster: Roster) -> int:
    return len(roster.members.get(team, ()))
