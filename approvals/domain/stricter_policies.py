"""Whether an edit would take an action past a stricter policy than the one that it was parked under."""

from collections.abc import Sequence

from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition
from approvals.domain.policies import Decide, Requester, Rule, choose, verdict_at_once
from approvals.domain.quorum import Demand
from approvals.formats import exact_json, paths


def stricter_after_edit(
    rules: Sequence[Rule],
    *,
    frozen: Rule,
    agent: str,
    asked: Ask,
    edited: Ask,
    editor_teams: frozenset[str],
    needed: Sequence[Demand] = (),
    in_chat: bool = False,
) -> tuple[Rule, str] | None:
    """The stricter policy that an edit would bring an action under, and how it is stricter.

    `needed` are the action's present demands, without which it cannot pass. `in_chat` is whether the edit
    is being approved from Slack.
    """
    after = choose(rules, agent=agent, ask=edited)
    never_asks = after.decide == Decide.APPROVE and not (after.limit or after.spot_check)
    if never_asks:
        return None
    if in_chat and not after.chat and frozen.name != after.name:
        return after, "is not decided in Slack"
    if _demands(after) == _demands(frozen):
        return None
    # The policies may have changed since it was parked, and that is not the edit's doing.
    if (
        _demands(after) == _demands(choose(rules, agent=agent, ask=asked))
        and frozen.judge(agent, edited) is frozen.judge(agent, asked)
        # Otherwise, widening a strict policy would free the edits that it was there to stop.
        and not any(_changes(one, asked, edited) for one in after.when if one not in frozen.when)
    ):
        return None
    if after.decide == Decide.REJECT:
        return after, "may reject it" if after.unjudged else "rejects it"
    if after.confirm and not frozen.confirm:
        return after, "needs a passkey"
    if why := _asks_other_people(after, frozen, needed):
        return after, why
    if _could_approve(after, edited) or any(_meets_its_team(demand, after) for demand in needed):
        return None
    # Under `also`, the action's other approvals may all come from other teams.
    if after.approvals > (1 if frozen.also else frozen.approvals):
        return after, f"needs {after.approvals} approvals"
    # An editor who counts for one of its further teams cannot count for this one too.
    is_editors = after.team in editor_teams and not after.also
    return None if is_editors else (after, f"is for the team {after.team}")


def _meets_its_team(demand: Demand, rule: Rule) -> bool:
    """Whoever now stands in for the rule's `team` must be able to under that rule too."""
    is_alike = rule.team in demand.teams and set(demand.teams) <= set(rule.teams)
    return is_alike and demand.approvals >= rule.approvals


def _asks_other_people(after: Rule, frozen: Rule, needed: Sequence[Demand]) -> str | None:
    assured = {demand.teams[0]: demand.approvals for demand in needed if len(demand.teams) == 1}
    if short := next((one for one in after.also if one.approvals > assured.get(one.team, 0)), None):
        return f"needs {'more approvals' if short.team in assured else 'approval'} from {short.team}"
    if after.requester in {Requester.MAY_DECIDE, frozen.requester}:
        return None
    excludes = after.requester == Requester.EXCLUDED
    return "keeps its requester from approving" if excludes else "is for its requester alone"


def _could_approve(rule: Rule, ask: Ask) -> bool:
    """Not if the ask alone is beyond its limit, and so always goes to its team."""
    if rule.decide != Decide.APPROVE:
        return False
    return not rule.limit or bool((cost := rule.limit.cost(ask)) and rule.limit.allows(cost))


def _demands(rule: Rule) -> tuple[object, ...]:
    """Who must approve, and how. A policy's name and its times have no part in that."""
    people = rule.approvals, rule.teams, set(rule.also), rule.requester
    return rule.decide, verdict_at_once(rule), people, rule.confirm


def _changes(condition: Condition, asked: Ask, edited: Ask) -> bool:
    before, after = condition.look_up(asked), condition.look_up(edited)
    return before is not after and (paths.MISSING in (before, after) or not exact_json.same(before, after))
