"""Counting a policy's approvals against its limit. The caller holds the agent's turn."""

from datetime import timedelta

from approvals import limits
from approvals.db.fast_path import hot_queries, new_row
from approvals.domain.allowances import Limit, Tally
from approvals.lifecycle.change import Change
from approvals.models import Usage

_PRUNE_EVERY = 1000


class Window:
    """What one policy has approved for one agent, over the time that ends now."""

    def __init__(self, change: Change, state_id: int, agent: str, limit: Limit) -> None:
        self._change, self._limit = change, limit
        self._whose = {"state_id": state_id, "agent_id": agent}
        last = hot_queries.last_usage.first(state_id, agent)
        self._end = self._start = last.after if last else Tally()
        # Times must rise with the numbers, even if the clock was set back.
        self._at = max(last.at, change.now) if last else change.now
        opened_at = change.now - timedelta(seconds=limit.per)
        if last and (first := hot_queries.first_usage_after.first(state_id, agent, opened_at)):
            self._start = first.before

    def has_room_for(self, cost: Tally) -> bool:
        return self._limit.allows(self._end - self._start + cost)

    def add(self, cost: Tally) -> None:
        before, self._end = self._end, self._end + cost
        totals = {"total_before": str(before.total), "total_after": str(self._end.total)}
        self._change.insert(new_row(Usage, **self._whose, at=self._at, number=self._end.count, **totals))
        if self._end.count % _PRUNE_EVERY == 0:
            self._prune()

    def _prune(self) -> None:
        """Keeps all that an edit to the longest window could need."""
        too_old = self._change.now - timedelta(seconds=limits.LONGEST_DURATION_S)
        Usage.objects.filter(**self._whose, at__lt=too_old).delete()
