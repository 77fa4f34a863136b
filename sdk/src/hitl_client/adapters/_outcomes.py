"""The result of starting or resuming an agent. Pickles name this module, so it keeps its name."""

from dataclasses import dataclass
from typing import Any, Literal

from hitl_client._json import Json
from hitl_client._records import Action, Run

Status = Literal["parked", "completed", "failed", "timed_out", "cancelled"]

_ENDINGS: dict[str, tuple[Status, str | None]] = {
    "completed": ("completed", None),
    "failed": ("failed", "A reviewer found that the run had failed."),
    "abandoned": ("timed_out", "Nobody answered in time."),
    "cancelled": ("cancelled", "The run was cancelled."),
}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How far an agent got. `output` is what its framework returned here, and `data` what it started with.

    `run` is the parked run, or None if the agent has ended; `run_id` is set once it has ever parked.
    `answer` is the final answer, and `reason` says why there is none. `stopped_by` holds the rejected
    actions that ended it early.
    """

    output: Any
    data: Json = None
    run: Run | None = None
    stopped_by: tuple[Action, ...] = ()
    status: Status = "completed"
    run_id: str | None = None
    answer: Any = None
    reason: str | None = None


def outcome_of(run: Run, data: Json, output: Any = None) -> Outcome:
    """From what the server says of a run."""
    if run.status not in _ENDINGS:
        return Outcome(output=output, data=data, run=run, status="parked", run_id=run.id)
    status, reason = _ENDINGS[run.status]
    reason = reason and (run.result_detail or reason)
    return Outcome(output=output, data=data, status=status, run_id=run.id, answer=run.result, reason=reason)
