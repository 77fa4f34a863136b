"""Policies that cannot do what they say: nobody could satisfy them, or they would match the wrong actions."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from approvals.domain import policy_warnings
from approvals.domain.conditions import Op
from approvals.domain.policies import AUDITORS, Decide, Rule
from approvals.formats import exact_json
from approvals.security.deciders import Roster
from approvals.web.admin.wording import listed


def find(rule: Rule, *, earlier: Sequence[Rule], roster: Roster) -> list[str]:
    return [
        *shadowed(rule, earlier),
        *suspect_conditions(rule),
        *suspect_paths(rule),
        *understaffed(rule, roster),
    ]


def of_all(rules: Sequence[Rule], roster: Roster) -> list[str]:
    """The flags of each policy, under its name, and of the default if anything can reach it."""
    named = (
        f"The policy “{rule.name}”: {flag}"
        for place, rule in enumerate(rules)
        for flag in find(rule, earlier=rules[:place], roster=roster)
    )
    return [*named, *(f"For actions that no policy matches: {flag}" for flag in of_default(rules, roster))]


def of_those_hidden_by(name: str, rules: Sequence[Rule]) -> list[str]:
    """The later policies that the named one keeps from applying."""
    place = [rule.name for rule in rules].index(name)
    return [
        f"The policy “{rule.name}”: {flag}"
        for rule in rules[place + 1 :]
        for flag in shadowed(rule, [rules[place]])
    ]


def of_default(rules: Sequence[Rule], roster: Roster) -> list[str]:
    return [] if shadowed(Rule(), rules) else understaffed(Rule(), roster)


def added(before: Sequence[str], after: Sequence[str]) -> list[str]:
    return [flag for flag in after if flag not in before]


def suspect_conditions(rule: Rule) -> list[str]:
    return [warning for one in rule.when if (warning := policy_warnings.about(one))]


def suspect_paths(rule: Rule) -> list[str]:
    named = [*(rule.standing.vary if rule.standing else ()), rule.limit.of if rule.limit else None]
    return [warning for path in named if path and (warning := policy_warnings.about_brackets(path))]


def understaffed(rule: Rule, roster: Roster) -> list[str]:
    # A policy that rejects sends its team whatever its conditions cannot judge.
    can_be_unjudged = any(one.op != Op.EXISTS for one in rule.when)
    if rule.decide == Decide.REJECT and not can_be_unjudged:
        return []
    if rule.decide == Decide.APPROVE and not (rule.limit or rule.spot_check):
        return []
    teams = rule.teams
    found = [
        f"{team} only read the history, and cannot decide."
        if team == AUDITORS
        else f"{team} has no members who can decide."
        for team in teams
        if roster.shortfall(Rule(), [team])
    ]
    at_first, in_all = (rule.approvals - roster.shortfall(rule, some) for some in ([rule.team], teams))
    short = f"It needs {rule.approvals} approvals, but can get only"
    if 0 < in_all < rule.approvals:
        found.append(f"{short} {in_all} from {listed(teams)}. Nobody could approve it.")
    elif 0 < at_first < rule.approvals:
        found.append(f"{short} {at_first} from {rule.team} until it escalates.")
    return found


def shadowed(rule: Rule, earlier: Sequence[Rule]) -> list[str]:
    covering = [one for one in earlier if _covers(one, rule)]
    # What one approving policy passes over, the next does too. What is over a limit is not passed on.
    approves = rule.decide == Decide.APPROVE
    if shadowing := next((one for one in covering if approves or one.decide != Decide.APPROVE), None):
        return [f"It never applies: “{shadowing.name}” comes earlier and matches everything that it does."]
    if shadowing := next((one for one in covering if not one.when), None):
        return [f"Only questions get this far: “{shadowing.name}” comes earlier and takes the rest."]
    return []


def _covers(outer: Rule, inner: Rule) -> bool:
    """True only where it is certain that `outer` matches all that `inner` does."""
    globs = _glob_covers(outer.kind, inner.kind) and _glob_covers(outer.agent, inner.agent)
    return globs and _conditions(outer) <= _conditions(inner)


def _glob_covers(outer: str, inner: str) -> bool:
    if outer in {"*", inner}:
        return True
    # A star covers the other glob's wildcards; `?` and `[…]` stand for one character, and do not.
    comparable = set(inner).isdisjoint("*?[") or (set(outer).isdisjoint("?[") and "[" not in inner)
    return comparable and fnmatchcase(inner, outer)


def _conditions(rule: Rule) -> set[str]:
    return {exact_json.dumps(vars(one)) for one in rule.when}
