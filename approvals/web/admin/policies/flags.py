"""Policies that cannot do what they say: nobody could satisfy them, or they would match the wrong actions."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from approvals import clock
from approvals.domain import policy_warnings
from approvals.domain.conditions import Condition, Op
from approvals.domain.policies import Clock, Decide, OnTimeout, Rule
from approvals.formats import exact_json, templates
from approvals.lifecycle.routing import with_hours
from approvals.security.deciders import Roster
from approvals.web.admin.policies.staffing import lacks_passkeys, needs_its_requester, understaffed
from approvals.web.admin.wording import asks_people


def find(rule: Rule, *, earlier: Sequence[Rule], roster: Roster) -> list[str]:
    return [
        *shadowed(rule, earlier),
        *suspect_conditions(rule),
        *suspect_paths(rule),
        *understaffed(rule, roster),
        *needs_its_requester(rule, roster),
        *lacks_passkeys(rule, roster),
        *suspect_timeouts(rule),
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


def of_team_without_hours(team: str, rules: Sequence[Rule]) -> list[str]:
    """For the policies that would count this team's working hours, if it had any."""
    return [f"The policy “{rule.name}”: {_no_hours(team)}" for rule in rules if team in _always_working(rule)]


def of_default(rules: Sequence[Rule], roster: Roster) -> list[str]:
    return [] if shadowed(Rule(), rules) else understaffed(Rule(), roster)


def added(before: Sequence[str], after: Sequence[str]) -> list[str]:
    return [flag for flag in after if flag not in before]


def suspect_conditions(rule: Rule) -> list[str]:
    return [warning for one in rule.when if (warning := policy_warnings.about(one))]


def suspect_paths(rule: Rule) -> list[str]:
    named = [*(rule.standing.vary if rule.standing else ()), rule.limit.of if rule.limit else None]
    found = [policy_warnings.about_brackets(path) for path in named if path]
    # A summary's path is looked up as a condition's is, so a * is no wildcard in it.
    summarized = dict.fromkeys(path for _, path in templates.parts(rule.summary or "") if path)
    found += (policy_warnings.about(Condition(path, Op.EXISTS)) for path in summarized)
    return list(filter(None, found))


def suspect_timeouts(rule: Rule) -> list[str]:
    found = list(map(_no_hours, _always_working(rule)))
    if (
        (rule.also or rule.confirm)
        and rule.on_timeout == OnTimeout.APPLY_RECOMMENDATION
        and asks_people(rule)
    ):
        needed = "further teams" if rule.also else "a passkey"
        found.append(
            f"No timeout approves what needs {needed}, so only a recommendation to reject is applied. "
            "Any other action is abandoned."
        )
    return found


def _always_working(rule: Rule) -> list[str]:
    """Its teams for which its clock would leave no time out."""
    if rule.clock != Clock.WORKING_HOURS or not asks_people(rule):
        return []
    hours = with_hours(rule, clock.now()).hours or {}
    return [
        team for team in rule.teams if team not in hours or not (hours[team].hours or hours[team].holidays)
    ]


def _no_hours(team: str) -> str:
    return f"{team} has no working hours, so all time counts."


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
