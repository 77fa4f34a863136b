"""Tallies of settled actions."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from django.utils import timezone

from approvals import access
from approvals.models import Action
from approvals.rules import exact_json
from approvals.rules.actors import Actor
from approvals.rules.states import ClosedReason, Verdict

OUTCOMES = {
    "approved": "Approved as asked",
    "edited": "Approved with edits",
    "rejected": "Rejected",
    "timed-out": "Timed out",
    "other": "Withdrawn, or decided at once",
}
MOST_ACTIONS = 50_000  # percentiles need every row, so a busy period is cut to its latest
_ENOUGH_TO_TRUST = 20
_ENOUGH_TIMEOUTS = 3


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    waits: list[float] = field(default_factory=list)  # seconds until a person decided
    has_questions: bool = False

    @property
    def total(self) -> int:
        return self.outcomes.total()

    def share(self, outcome: str) -> float:
        return self.outcomes[outcome] / self.total if self.total else 0

    def wait(self, fraction: float) -> float | None:
        """The nearest-rank percentile."""
        self.waits.sort()
        return self.waits[math.ceil(fraction * len(self.waits)) - 1] if self.waits else None

    @property
    def is_always_approved(self) -> bool:
        reviewed = self.total - self.outcomes["other"]
        return not self.has_questions and self.outcomes["approved"] == reviewed >= _ENOUGH_TO_TRUST

    @property
    def keeps_timing_out(self) -> bool:
        return self.outcomes["timed-out"] >= _ENOUGH_TIMEOUTS and self.share("timed-out") >= 0.25


@dataclass
class Figures:
    days: dict[date, Tally]
    overall: Tally = field(default_factory=Tally)
    kinds: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    agents: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    teams: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))


def measure(actor: Actor, *, days: int) -> Figures:
    """What was settled in the last `days`, today included, by the reviewer's own calendar."""
    zone = timezone.get_current_timezone()
    first = timezone.localdate() - timedelta(days=days - 1)
    figures = Figures({first + timedelta(days=day): Tally() for day in range(days)})
    period = (datetime.combine(first, time(), zone), timezone.now())
    settled = access.visible(actor, Action.objects.filter(settled_at__range=period)).order_by("-settled_at")
    columns = ["kind", "agent_id", "audience_id", "created_at", "settled_at", "is_question"]
    columns += ["verdict", "was_edited", "decided_by_type", "closed_reason"]

    for row in settled.values_list(*columns)[:MOST_ACTIONS]:
        (
            kind,
            agent,
            audience,
            created_at,
            settled_at,
            is_question,
            verdict,
            edited,
            decider,
            closed_reason,
        ) = row
        waited = (settled_at - created_at).total_seconds()
        if decider == "reviewer":
            outcome = "rejected" if verdict == Verdict.REJECT else "edited" if edited else "approved"
        else:
            timed_out = closed_reason == ClosedReason.TIMEOUT or (decider == "policy" and waited > 0)
            outcome = "timed-out" if timed_out else "other"
        teams = [figures.teams[team] for team in exact_json.loads(audience)]
        day = figures.days[settled_at.astimezone(zone).date()]
        for tally in (figures.overall, day, figures.kinds[kind], figures.agents[agent], *teams):
            tally.outcomes[outcome] += 1
            tally.has_questions |= is_question
            if decider == "reviewer":
                tally.waits.append(waited)
    return figures
