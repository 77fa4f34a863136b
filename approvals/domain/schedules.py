"""When a pending action escalates, and when and how it ends."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from approvals.domain.policies import Rule

_SHORTEST_REMINDED = timedelta(seconds=10)


@dataclass(frozen=True)
class Schedule:
    escalates_at: datetime | None
    expires_at: datetime
    policy_decides: bool  # False when the agent's own limit comes first, which can only abandon


def plan(rule: Rule, *, step: int, step_ends_at: datetime, worthless_at: datetime | None) -> Schedule:
    """`step` counts the escalations so far; `worthless_at` is the end of the agent's `expires_in`."""
    remaining = rule.escalate[step:]
    policy_ends_at = step_ends_at + timedelta(seconds=sum(later.timeout for later in remaining))
    expires_at = min(policy_ends_at, worthless_at or policy_ends_at)
    return Schedule(
        escalates_at=step_ends_at if remaining and step_ends_at < expires_at else None,
        expires_at=expires_at,
        policy_decides=expires_at == policy_ends_at,
    )


def reminder_time(schedule: Schedule, now: datetime) -> datetime | None:
    """With a fifth of the last step left. Before that step, each escalation is the reminder."""
    left = schedule.expires_at - now
    if schedule.escalates_at or left < _SHORTEST_REMINDED:
        return None
    return schedule.expires_at - left / 5
