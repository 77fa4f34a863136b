"""What an agent can wait for, over /v1, MCP or A2A. Each returns what it finds when `seconds` are up."""

from collections.abc import Callable
from typing import TypeVar

from approvals.domain.states import RunStatus
from approvals.models import Action, Run
from approvals.reads import queries
from approvals.realtime.long_poll import Poll
from approvals.security.access import Caller

T = TypeVar("T")


def settled_action(poll: Poll, caller: Caller, action_id: str, seconds: float) -> Action:
    return poll.read(
        lambda: queries.get(Action, caller.actor, action_id),
        until=lambda action: not action.is_pending,
        topic=f"action:{queries.parse_id(Action, action_id)}",
        caller=caller,
        seconds=seconds,
    )


def unparked_run(poll: Poll, caller: Caller, run_id: str, seconds: float) -> Run:
    return poll.read(
        lambda: queries.get(Run, caller.actor, run_id),
        until=lambda run: run.status != RunStatus.PARKED,
        topic=f"run:{queries.parse_id(Run, run_id)}",
        caller=caller,
        seconds=seconds,
    )


def work(
    poll: Poll, caller: Caller, find: Callable[[], T], seconds: float, *, until: Callable[[T], bool] = bool
) -> T:
    """Calls `find` whenever the agent may have something new to claim or resume."""
    return poll.read(find, until=until, topic=f"work:{caller.actor.name}", caller=caller, seconds=seconds)
