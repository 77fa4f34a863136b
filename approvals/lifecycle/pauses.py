"""What is refused to an agent that is paused, inactive, or has too much pending."""

from approvals.db import named_locks
from approvals.errors import TooMany
from approvals.lifecycle import obstacles
from approvals.lifecycle.change import Change
from approvals.models import Action, Subject

# These are 429s because a client retries one, where a 409 would fail its run.
_RETRY_AFTER_S = 5


def require_unpaused(change: Change, agent: str) -> None:
    if change.agent(agent).paused_at:
        message = f"An admin has paused the agent {agent}. Try again when it has been resumed."
        raise TooMany(message, code="agent_paused", retry_after=_RETRY_AFTER_S)


def require_approvable(change: Change, subject: Subject) -> None:
    if obstacle := obstacles.to_approving(change.agent(subject.agent_id)):
        raise obstacle.refusal(subject)


def require_room(change: Change, agent: str, *, adding: int, replacing: list[Action]) -> None:
    """A run with more actions than the count gets in when nothing else is pending, or it never could."""
    if (most := change.agent(agent).most_pending) is None:
        return
    named_locks.turn_of_agent(agent)
    others = Action.objects.filter(agent=agent, status="pending").exclude(id__in=[a.id for a in replacing])
    pending = others[:most].count()
    if pending and pending + adding > most:
        message = f"The agent {agent} may have {most:,} actions pending. Try again when some are decided."
        raise TooMany(message, code="too_many_pending", retry_after=_RETRY_AFTER_S)
