"""Claim, execute, report: the only place where gated code is run."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hitl_client import _attachments, _json
from hitl_client._current import executing
from hitl_client._errors import (
    AlreadyUsed,
    BadResponse,
    ClaimLost,
    ConfigurationError,
    Conflict,
    HitlError,
    InvalidValue,
    NotRun,
    Unreported,
    describe,
)
from hitl_client._http import Connection, path_of
from hitl_client._io import IO, can_await
from hitl_client._json import Json
from hitl_client._leases import Lease
from hitl_client._log import log
from hitl_client._pauses import outlasting_pauses
from hitl_client._records import Action, Decision, FileSource, parse_action, without_nulls

GATE_ATTRIBUTE = "_hitl_gate"  # where `@gate` keeps what makes a `Step` of its function


@dataclass(frozen=True)
class Step:
    """The code that an approval lets run."""

    function: Callable[[Decision], Any]
    kind: str | None = None  # when given, no other kind's approval will do
    revive: Callable[[Json], Any] = lambda result: result  # from a recorded result to the function's own type
    require_fit: Callable[[Json], None] = lambda payload: None  # raises if the function cannot take it
    is_async: bool = False
    files: Callable[[Decision], Sequence[FileSource]] | None = None  # those that it will use, if it knows

    @staticmethod
    def of(function: Callable[..., Any], **extra: Any) -> "Step":
        """From a gated function, or from any other, which is handed the `Decision`."""
        if gate := getattr(function, GATE_ATTRIBUTE, None):
            step: Step = gate.step(extra, bound_to=getattr(function, "__self__", None))
            return step
        return Step(
            lambda decision: function(decision, **extra), is_async=inspect.iscoroutinefunction(function)
        )


async def fetch_action(io: IO, connection: Connection, action_id: str, **how: Any) -> Action:
    return _same_action(action_id, await connection.request(io, "GET", path_of("actions", action_id), **how))


def _same_action(action_id: str, document: Json) -> Action:
    action = parse_action(document)
    if action.id != action_id:
        raise BadResponse(f"Asked about action {action_id}, the server answered about {action.id}.")
    return action


class Execution:
    """One attempt to execute one action."""

    def __init__(self, connection: Connection, lease_s: int, step: Step) -> None:
        self._connection = connection
        self._lease = Lease(connection, lease_s)
        self._step = step
        self.claimed = self.reported = False

    async def of(self, io: IO, action: Action, run_claim_id: str | None = None) -> Any:
        """The step's result. For an action that was executed before, the result recorded then."""
        if self._step.kind not in (None, action.kind):
            raise ConfigurationError(
                f"An action of kind {action.kind} cannot run the gate {self._step.kind}."
            )
        decision = action.approval()
        if action.status == "executed":
            return self._step.revive(action.result)
        # A mistake in the code that shows before the claim does not use the approval up.
        self._step.require_fit(decision.payload)
        self._require_runnable(io)

        body = without_nulls({**self._lease.terms, "run_claim_id": run_claim_id})
        try:
            grant = await self._connection.request(io, "POST", f"{path_of('actions', action.id)}/claim", body)
        except Conflict as conflict:
            action = await fetch_action(io, self._connection, action.id)
            action.approval()
            if action.status == "executed":
                return self._step.revive(action.result)
            if action.status != "approved":
                raise AlreadyUsed(action) from None
            if run_claim_id or conflict.code == "claim_ended":
                raise ClaimLost(f'"{action.title}" was not started: {conflict}') from conflict
            raise
        return await self._run_claimed(io, _same_action(action.id, grant), grant)

    async def of_next(self, io: IO, kind: str | None, wait: int) -> bool:
        """Executes the longest-waiting `dispatch` action, if there is one."""
        self._require_runnable(io)
        body = without_nulls({**self._lease.terms, "kind": self._step.kind or kind})
        grant = await self._connection.request(io, "POST", "actions/claim", body, wait=wait)
        if grant is not None:
            await self._run_claimed(io, parse_action(grant), grant)
        return grant is not None

    def _require_runnable(self, io: IO) -> None:
        if self._step.is_async and not can_await(io):
            raise ConfigurationError("In async code, await the method's twin, such as `aexecute`.")

    async def _run_claimed(self, io: IO, action: Action, grant: Json) -> Any:
        self.claimed, decision = True, action.approval()
        await self._lease.accept(io, path_of("actions", action.id), grant, status="executing")
        # An interrupt or a cancellation reports nothing: the lease lapses, and the outcome is unknown.
        with self._lease.kept_alive():
            try:
                # Giving up on a claim or an ask inside this one would report this one as failed.
                with outlasting_pauses(math.inf), executing(self._connection, action):
                    if action.attachments or self._step.files:
                        await io.call(_attachments.require_unchanged, action, self._step.files)
                    result = await io.call(self._step.function, decision)
            except Exception as error:
                try:
                    await self._report(io, "execute_failed", detail=_failure(error))
                except HitlError as report_error:
                    log.error("Could not report that action %s failed: %s", action.id, report_error)
                raise
            try:
                await self._report(io, "executed", **recordable(result))
            except HitlError as report_error:
                raise Unreported(action, result, report_error) from report_error
        return result

    async def _report(self, io: IO, status: str, **outcome: Any) -> None:
        parse_action(await self._lease.report(io, status, **outcome))
        self.reported = True


def _failure(error: Exception) -> str:
    """The detail starts with `NotRun` only for this step's own, since that tells reviewers nothing ran."""
    if isinstance(error, NotRun) and not error.reported:
        error.reported = True
        return describe(NotRun(error))
    return f"It raised {describe(error)}" if type(error).__name__ == NotRun.__name__ else describe(error)


def recordable(result: object) -> dict[str, Any]:
    """A return value as a report's `payload`, or a `detail` that says why there is none."""
    try:
        payload = _json.plain(result)
        _json.dumps(payload)
    except InvalidValue as error:
        return {"detail": f"The result was not stored: {error}"[:2000]}
    return {"payload": payload}
