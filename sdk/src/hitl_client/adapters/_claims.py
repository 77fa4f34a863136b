"""Runs a framework's own code under a resumed run's claims, and says what the model is to hear."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from hitl_client import _json
from hitl_client._errors import AlreadyUsed, NotApproved, NotRun
from hitl_client._execution import Step
from hitl_client._io import BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._last_check import Approvals
from hitl_client._records import Action, Decision, is_by_person
from hitl_client._resumed import ResumedRun, claim_of
from hitl_client.adapters._streams import Stream

T = TypeVar("T")

_UNRECORDED = "This call ran in an earlier attempt, and its result was not kept. Do not repeat it."
_NOT_REACHED = "The agent went on, or paused again, without running it."
_TIMED_OUT = "Nobody answered in time"  # how the server's comment on a decision by timeout begins


class ToolError(Exception):
    """A failure that the framework has already turned into a result."""


class Claims:
    """A resumed run's actions. A gated body takes one of `approvals`, and then runs through `call`."""

    def __init__(self, run: ResumedRun, stream: Stream | None = None) -> None:
        self._claim = claim_of(run)
        self.actions = run.actions
        self.approvals = Approvals()
        self.stream = stream

    @property
    def interrupted(self) -> bool:
        """Whether a claim or a report went wrong, so that the run will stall."""
        return self._claim.interruption is not None

    def untried(self, action: Action) -> bool:
        return action.status == "approved" and action.id not in self._claim.attempted

    async def under(
        self,
        io: IO,
        actions: Sequence[Action],
        work: Callable[[], Awaitable[T]],
        *,
        record: Callable[[T], Json],
        replay: Callable[[Json], T],
        lost: Callable[[], T],
        unused: Callable[[Action], str | None] = lambda action: None,
    ) -> T:
        """Does `work` once, holding the claim on each action. `record` raises `ToolError` for a failure.

        If it was done in an earlier attempt, `replay` gets what was recorded, or else `lost` is called.
        Afterwards, `unused` says why the work did not get as far as what an action approved, if it did not.
        """
        done: list[T] = []

        async def holding(rest: Sequence[Action]) -> Json:
            if not rest:
                done.append(await work())
                return {"output": record(done[0])}
            inside: list[Json] = []

            async def claimed(_: Decision) -> Json:
                inside.append(await holding(rest[1:]))
                if why := unused(rest[0]):
                    raise NotRun(why)
                return inside[0]

            step = Step(lambda decision: block(claimed(decision))) if io is BLOCKING else Step(claimed)
            try:
                return await self._claim.execute(io, rest[0], step)
            except NotRun:
                if not inside:
                    raise
                return inside[0]

        recorded = None
        with suppress(ToolError):
            recorded = await holding(actions)
        if done:
            return done[0]
        return replay(recorded["output"]) if recorded else lost()

    async def call(
        self,
        io: IO,
        action: Action,
        work: Callable[[], Awaitable[T]],
        *,
        record: Callable[[T], Json],
        replay: Callable[[Json], T],
        say: Callable[[str], T],
        unused: Callable[[Action], str | None] = lambda action: None,
    ) -> T:
        """As `under`, for one tool call. `say` makes a result of what the model must be told in its place."""
        try:
            lost = partial(say, _UNRECORDED)
            return await self.under(
                io, [action], work, record=record, replay=replay, lost=lost, unused=unused
            )
        except NotApproved as withdrawn:
            if withdrawn.action.id != action.id:  # the tool's own error, from a gate inside it
                raise
            return say(refusal(withdrawn.action))
        except AlreadyUsed as used:
            if (used.action.id, used.action.status) != (action.id, "execute_failed"):
                raise
            return say(failed_before(used.action))

    async def close(self, io: IO) -> None:
        """Tells reviewers of approvals that came to nothing, which would otherwise look about to run."""
        if self._claim.interruption:
            raise self._claim.interruption

        def unused(action: Action, _: Decision) -> None:
            raise NotRun(self.approvals.why_unused(action) or _NOT_REACHED)

        for action in self._claim.skipped():
            with suppress(NotRun, NotApproved):
                await self._claim.execute(io, action, Step(partial(unused, action)))


def ordinary(value: Json) -> Json:
    """With plain floats, which any serialiser takes."""
    return json.loads(_json.dumps(value))


def refusal(action: Action) -> str:
    """Why a call was not run. Whatever is not an approval ends here."""
    decision = action.decision
    if action.closed_reason == "timeout" or (decision and _by_timeout(decision)):
        return f"{_TIMED_OUT}, so this call was not run. Nobody rejected it."
    if not decision:
        return "This call was withdrawn, so it was not run."
    if decision.changes_requested:
        return f"A reviewer asked for changes, so this call was not run: {decision.comment}"
    if not is_by_person(decision):
        return "A policy does not allow this call, so it was not run. Do not try it again."
    reason = f"Their reason: {decision.comment}" if decision.comment else "Do not try it again."
    return f"A reviewer rejected this call, so it was not run. {reason}"


def _by_timeout(decision: Decision) -> bool:
    return not is_by_person(decision) and (decision.comment or "").startswith(_TIMED_OUT)


def not_run(error: NotRun) -> str:
    """What the model hears of a call that the last check stopped."""
    return f"This call was not run. {error}"


def failed_before(action: Action) -> str:
    return f"This call failed in an earlier attempt: {action.result_detail}"


def what_became_of(action: Action) -> str:
    """What the model hears of a call in a run that has ended, when the conversation goes on."""
    if action.status == "executed":
        output = action.result.get("output") if isinstance(action.result, dict) else None
        return "This call ran." if output is None else f"This call ran, and returned {_json.dumps(output)}"
    if action.status == "execute_failed":
        return f"This call did not succeed: {action.result_detail}"
    if action.status == "approved":
        answer = action.approval().answer
        return "This call was approved, but never ran." if answer is None else f"The answer was: {answer}"
    return "It is not known whether this call ran. Do not repeat it." if action.approved else refusal(action)


def notice(decision: Decision, *, of_edit: bool = True) -> str:
    """What an approval adds to a tool's result. Without word of an edit, models try the original again."""
    parts = []
    if decision.edited and of_edit:
        arguments = json.dumps(ordinary(decision.payload), ensure_ascii=False)
        parts.append(f"A reviewer changed the arguments to {arguments}. Do not repeat the original call.")
    if decision.comment and is_by_person(decision):
        parts.append(f"The reviewer's comment: {decision.comment}")
    return " ".join(parts)


def shown(value: Any) -> Json:
    """The JSON form of anything, for people to read."""
    with suppress(ValueError):
        _json.dumps(form := _json.plain(value))
        return form
    if isinstance(value, dict):
        return {str(key): shown(item) for key, item in value.items()}
    return [shown(item) for item in value] if isinstance(value, (list, tuple)) else repr(value)
