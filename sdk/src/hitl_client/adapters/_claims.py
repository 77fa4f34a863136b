"""Runs a framework's own code under the claims on a resumed run's actions."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import TypeVar

from hitl_client._current import executing_several
from hitl_client._errors import AlreadyUsed, FileChanged, NotApproved, NotRun
from hitl_client._execution import Step
from hitl_client._io import BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._last_check import Approvals
from hitl_client._records import Action, Decision, FileSource
from hitl_client._resumed import ResumedRun, claim_of
from hitl_client.adapters._notices import failed_before, not_run, refusal
from hitl_client.adapters._streams import Stream

T = TypeVar("T")
FilesOfCalls = Mapping[str, Callable[[Decision], Sequence[FileSource]]]  # by action id, where a tool has any

_UNRECORDED = "This call ran in an earlier attempt, and its result was not kept. Do not repeat it."
_NOT_REACHED = "The agent went on, or paused again, without running it."


class ToolError(Exception):
    """A failure that the framework has already turned into a result."""


class Claims:
    """A resumed run's actions. A gated body takes one of `approvals`, and then runs through `call`."""

    def __init__(self, run: ResumedRun, stream: Stream | None, files: FilesOfCalls) -> None:
        self._claim = claim_of(run)
        self._files = files
        self.actions = run.actions
        self.approvals = Approvals()
        self.stream = stream

    @property
    def interrupted(self) -> bool:
        """Whether a claim or a report went wrong, so that the run will stall."""
        return self._claim.interruption is not None

    def untried(self, action: Action) -> bool:
        return action.status == "approved" and action.id not in self._claim.attempted

    async def holding_all(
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
                with executing_several() if len(actions) > 1 else nullcontext():
                    done.append(await work())
                return {"output": record(done[0])}
            inside: list[Json] = []

            async def claimed(_: Decision) -> Json:
                inside.append(await holding(rest[1:]))
                if why := unused(rest[0]):
                    raise NotRun(why)
                return inside[0]

            step = Step(
                (lambda decision: block(claimed(decision))) if io is BLOCKING else claimed,
                files=self._files.get(rest[0].id),
            )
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
        as_result: Callable[[str], T],
        unused: Callable[[Action], str | None] = lambda action: None,
    ) -> T:
        """As `holding_all`, for one tool call. `as_result` turns a notice for the model into a result."""
        try:
            lost = partial(as_result, _UNRECORDED)
            return await self.holding_all(
                io, [action], work, record=record, replay=replay, lost=lost, unused=unused
            )
        except NotApproved as withdrawn:
            if withdrawn.action.id != action.id:  # the tool's own error, from a gate inside it
                raise
            return as_result(refusal(withdrawn.action))
        except FileChanged as changed:
            if changed.action_id != action.id:
                raise
            return as_result(not_run(changed))
        except AlreadyUsed as used:
            if (used.action.id, used.action.status) != (action.id, "execute_failed"):
                raise
            return as_result(failed_before(used.action))

    async def close(self, io: IO) -> None:
        """Reports unused approvals as not run, since they would otherwise look about to run."""
        if self._claim.interruption:
            raise self._claim.interruption

        def unused(action: Action, _: Decision) -> None:
            raise NotRun(self.approvals.why_unused(action) or _NOT_REACHED)

        for action in self._claim.skipped():
            with suppress(NotRun, NotApproved):
                await self._claim.execute(io, action, Step(partial(unused, action)))
