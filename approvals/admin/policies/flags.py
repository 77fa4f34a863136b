"""Policies that cannot do what they say: nobody could satisfy them, or nothing would reach them."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from django.contrib.auth.models import User

from approvals.admin.wording import listed
from approvals.rules import exact_json
from approvals.rules.policies import Decide, Rule

Members = Mapping[str, set[int]]


def active_members() -> Members:
    members: dict[str, set[int]] = {}
    for team, user_id in User.objects.filter(is_active=True).values_list("groups__name", "id"):
        members.setdefault(team, set()).add(user_id)
    return members


def find(rule: Rule, *, earlier: Sequence[Rule], members: Members) -> list[str]:
    return [*shadowed(rule, earlier), *understaffed(rule, members)]


def understaffed(rule: Rule, members: Members) -> list[str]:
    # A policy that rejects hands its team whatever its conditions cannot judge.
    if rule.decide == Decide.APPROVE or (rule.decide == Decide.REJECT and not rule.when):
        return []
    teams = list(dict.fromkeys([rule.team, *(step.team for step in rule.escalate)]))
    found = [f"{team} has no active members." for team in teams if team not in members]
    at_first = len(members.get(rule.team, ()))
    in_all = len({member for team in teams for member in members.get(team, ())})
    short = f"It needs {rule.approvals} approvals, but can get only"
    if 0 < in_all < rule.approvals:
        found.append(f"{short} {in_all} from {listed(teams)}. Nobody could approve it.")
    elif 0 < at_first < rule.approvals:
        found.append(f"{short} {at_first} from {rule.team} until it escalates.")
    return found


def shadowed(rule: Rule, earlier: Sequence[Rule]) -> list[str]:
    covering = [one for one in earlier if _covers(one, rule)]
    if wall := next((one for one in covering if one.decide != Decide.APPROVE), None):
        return [f"It never applies: “{wall.name}” comes earlier and matches everything that it does."]
    if wall := next((one for one in covering if not one.when), None):
        return [f"Only questions get this far: “{wall.name}” comes earlier and approves the rest."]
    return []


def _covers(outer: Rule, inner: Rule) -> bool:
    """True only where it is certain that `outer` matches all that `inner` does."""
    globs = _glob_covers(outer.kind, inner.kind) and _glob_covers(outer.agent, inner.agent)
    return globs and _conditions(outer) <= _conditions(inner)


def _glob_covers(outer: str, inner: str) -> bool:
    if outer in {"*", inner}:
        return True
    # A star takes in the other glob's wildcards; `?` and `[…]` stand for one character, and do not.
    comparable = set(inner).isdisjoint("*?[") or (set(outer).isdisjoint("?[") and "[" not in inner)
    return comparable and fnmatchcase(inner, outer)


def _conditions(rule: Rule) -> set[str]:
    return {exact_json.dumps(vars(one)) for one in rule.when}
