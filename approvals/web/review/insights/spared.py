"""The prompts that each policy and standing approval spared, and how spot checks went."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, F, Q

from approvals import clock
from approvals.domain.actors import Actor
from approvals.domain.allowances import ReviewReason
from approvals.domain.policies import Rule
from approvals.domain.states import ActionStatus, Verdict
from approvals.models import Action, PolicyState, StandingApproval
from approvals.reads import queries, standing
from approvals.security import access
from approvals.security.teams import deciding_teams

_AT_ONCE = Q(decided_by_type="policy", verdict=Verdict.APPROVE, settled_at=F("created_at"))
_SPOT_CHECK = Q(review_reason=ReviewReason.SPOT_CHECK)


@dataclass
class PolicyRow:
    name: str
    counts: Counter[str] = field(default_factory=Counter)
    is_suspended: bool = False
    suspended_by: Action | None = None  # if the viewer may see it


class StandingRow(NamedTuple):
    approval: StandingApproval
    spared: int
    is_live: bool


class Spared(NamedTuple):
    policies: list[PolicyRow]
    standing: list[StandingRow]
    standing_left_out: int


def count(actor: Actor, *, since: datetime, most_standing: int) -> Spared:
    """Of the actions that the viewer may see. A spot check that is waiting counts however old it is."""
    actions = access.visible(actor, Action.objects.all())
    settled = actions.filter(_AT_ONCE | _SPOT_CHECK, settled_at__range=(since, clock.now()))
    waiting = actions.filter(_SPOT_CHECK, status=ActionStatus.PENDING)
    columns = ["frozen_policy", "standing_id", "review_reason", "decided_by_type", "verdict", "revision"]
    states = {state.id: state for state in PolicyState.objects.all()}
    rows: dict[str, PolicyRow] = {}
    covered: Counter[Any] = Counter()

    def row_of(rule: Rule) -> PolicyRow:
        """Under its present name, if it has a state by which to follow a rename."""
        name = (states[rule.state_id].name if rule.state_id in states else None) or rule.name or ""
        return rows.setdefault(name, PolicyRow(name))

    for group in settled.values(*columns, "was_edited").annotate(actions=Count("*")):
        row_of(Rule.thaw(group["frozen_policy"])).counts[_outcome(group)] += group["actions"]
        if group["standing_id"]:
            covered[group["standing_id"]] += group["actions"]
    for frozen, number in waiting.values_list("frozen_policy").annotate(Count("id")):
        row_of(Rule.thaw(frozen)).counts["waiting"] += number

    for rule in queries.published_rules():
        state = states.get(rule.state_id or 0)
        concerns_viewer = actor.is_admin or rule.name in rows or rule.team in deciding_teams(actor.teams)
        if state and state.suspended_by_id and concerns_viewer:
            row = row_of(rule)
            row.is_suspended, row.suspended_by = True, actions.filter(id=state.suspended_by_id).first()

    in_order = sorted(rows.values(), key=lambda row: (not row.is_suspended, -row.counts.total(), row.name))
    listed = _standing_rows(actor, dict(covered.most_common(most_standing)))
    return Spared(in_order, listed, len(covered) - len(listed))


def _outcome(group: dict[str, Any]) -> str:
    if not group["review_reason"]:
        return "covered" if group["standing_id"] else "at_once"
    if group["decided_by_type"] != "reviewer":
        return "dropped"
    if group["verdict"] == Verdict.REJECT:
        return "rejected"
    return "edited" if group["was_edited"] or group["revision"] else "passed"


def _standing_rows(actor: Actor, covered: dict[Any, int]) -> list[StandingRow]:
    found = standing.visible(actor, StandingApproval.objects.select_related("action")).in_bulk(covered)
    live = set(standing.live().filter(id__in=found).values_list("id", flat=True))
    return [StandingRow(found[key], spared, key in live) for key, spared in covered.items() if key in found]
