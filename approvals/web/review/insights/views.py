from collections.abc import Mapping
from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals.domain.actors import Actor
from approvals.domain.suggestions.drafts import NoDraft
from approvals.reads import queries
from approvals.security import access
from approvals.security.teams import deciding_teams
from approvals.web.review.insights import charts, spared, suggestions
from approvals.web.review.insights.figures import OUTCOMES, Tally, measure

_PERIODS = {"7": 7, "30": 30, "90": 90}
_MOST_ROWS = 25


@login_required
@require_safe
def insights(request: HttpRequest) -> HttpResponse:
    days = _PERIODS.get(request.GET.get("days", ""), 30)
    actor = access.person(cast(User, request.user))
    if "kind" in request.GET:
        return _draft(request, actor, days)
    figures, rules = measure(actor, days=days), queries.published_rules()
    kinds = _busiest_first(figures.kinds)
    always_approved = [kind for kind in kinds if suggestions.agents_for(*kind, rules)]
    context = {
        "days": days,
        "periods": _PERIODS.values(),
        "first_day": min(figures.days),
        "is_cut": figures.is_cut,
        "own_teams": None if actor.is_admin else sorted(deciding_teams(actor.teams)),
        "outcomes": OUTCOMES,
        "overall": _summary("All", figures.overall),
        "volume": charts.volume(figures.days),
        "waits": charts.waits(figures.days),
        "always_approved": [_summary(*kind) for kind in always_approved[:_MOST_ROWS]],
        "may_draft": actor.is_admin,
        "spared": spared.count(actor, since=figures.since, most_standing=_MOST_ROWS),
        "timing_out": [_summary(*kind) for kind in kinds if kind[1].keeps_timing_out][:_MOST_ROWS],
        "tables": [
            _table("Kind", figures.kinds),
            _table("Agent", figures.agents),
            _table("Team", figures.teams),
        ],
    }
    return render(request, "review/insights.html", context)


def _draft(request: HttpRequest, actor: Actor, days: int) -> HttpResponse:
    if not actor.is_admin:
        raise PermissionDenied("Only an admin can see a draft policy.")
    kind, figures, rules = request.GET["kind"], measure(actor, days=days), queries.published_rules()
    agents = suggestions.agents_for(kind, figures.kinds[kind], rules)
    agent = request.GET.get("agent") or next(iter(agents), "")
    context = {"days": days, "kind": kind, "agent": agent, "agents": agents[:_MOST_ROWS]}
    if agent in agents:
        try:
            context |= suggestions.offer(kind, agent, rules, since=figures.since)
        except NoDraft as why:
            context["why_not"] = str(why)
    return render(request, "review/insights_draft.html", context)


def _busiest_first(tallies: Mapping[str, Tally]) -> list[tuple[str, Tally]]:
    return sorted(tallies.items(), key=lambda item: (-item[1].total, item[0]))


def _table(heading: str, tallies: Mapping[str, Tally]) -> dict[str, Any]:
    rows = [_summary(name, tally) for name, tally in _busiest_first(tallies)[:_MOST_ROWS]]
    return {"heading": heading, "rows": rows, "left_out": len(tallies) - len(rows)}


def _summary(name: str, tally: Tally) -> dict[str, Any]:
    return {
        "name": name,
        "total": tally.total,
        "decided": tally.decided,
        "left_to_people": tally.left_to_people,
        "policy_approved": tally.outcomes["policy-approved"],
        "policy_rejected": tally.outcomes["policy-rejected"],
        "timed_out": tally.outcomes["timed-out"],
        "withdrawn": tally.outcomes["withdrawn"],
        "median": charts.rounded_duration(tally.wait(0.5)),
        "slowest": charts.rounded_duration(tally.wait(0.9)),
        "edited": charts.percent(tally.outcomes["edited"], tally.decided),
        "rejected": charts.percent(tally.outcomes["rejected"], tally.decided),
        "mix": charts.mix(tally),
    }
