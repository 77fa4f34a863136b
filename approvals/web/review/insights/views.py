from collections.abc import Mapping
from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals.security import access
from approvals.security.teams import deciding_teams
from approvals.web.review.insights import charts
from approvals.web.review.insights.figures import OUTCOMES, Tally, measure

_PERIODS = {"7": 7, "30": 30, "90": 90}
_MOST_ROWS = 25


@login_required
@require_safe
def insights(request: HttpRequest) -> HttpResponse:
    days = _PERIODS.get(request.GET.get("days", ""), 30)
    actor = access.person(cast(User, request.user))
    figures = measure(actor, days=days)
    kinds = _busiest_first(figures.kinds)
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
        "always_approved": [_summary(*kind) for kind in kinds if kind[1].is_always_approved][:_MOST_ROWS],
        "timing_out": [_summary(*kind) for kind in kinds if kind[1].keeps_timing_out][:_MOST_ROWS],
        "tables": [
            _table("Kind", figures.kinds),
            _table("Agent", figures.agents),
            _table("Team", figures.teams),
        ],
    }
    return render(request, "review/insights.html", context)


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
