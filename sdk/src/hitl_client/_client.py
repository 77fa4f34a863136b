"""The client: ask, wait, execute."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, overload

from hitl_client._errors import AlreadyUsed, ConfigurationError, Conflict, HitlError, StillPending
from hitl_client._execution import Execution, Step, read_action
from hitl_client._http import Connection, log, path_of
from hitl_client._io import ASYNC, BLOCKING, IO, awaitable, block, blocking
from hitl_client._leases import fresh_id
from hitl_client._records import Action, Ask, Decision, Event, Run, member, without_nulls
from hitl_client._webhooks import Verifier

T = TypeVar("T")

_LONG_POLL_S = 25  # under the idle limit of common proxies
_SHORTEST_POLL_S = 0.5
_GAVE_UP = "The agent stopped waiting."


def _deadline(timeout: float | None) -> float:
    return time.monotonic() + (math.inf if timeout is None else timeout)


class Client:
    """A connection to a hitl server, as one agent.

    `url` and `api_key` default to `HITL_URL` and `HITL_API_KEY`, read when they are needed. A request is
    repeated for up to `retry_for` seconds. A process that dies is missed within `lease_s` seconds.

    Each method has an async twin, named with a leading `a`. One client serves any number of threads and
    event loops, and needs no closing.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_for: float = 120,
        lease_s: int = 120,
    ) -> None:
        if lease_s not in range(1, 86_401):
            raise ConfigurationError("lease_s must be a whole number of seconds, from 1 to 86,400.")
        self._connection = Connection(url, api_key, retry_for)
        self._lease_s = lease_s
        self._verifier = Verifier(self._connection)

    # Asking

    async def _create(self, io: IO, ask: Ask) -> Action:
        """Puts `ask` in the queue, and returns at once."""
        return await self._create_by(io, ask, math.inf)

    async def _create_by(self, io: IO, ask: Ask, deadline: float) -> Action:
        body = {"idempotency_key": fresh_id(), **ask._document()}
        retry_for = min(self._connection.retry_for, deadline - time.monotonic())
        try:
            return Action._read(
                await self._connection.request(io, "POST", "actions", body, retry_for=retry_for)
            )
        except Conflict as conflict:
            if conflict.code != "already_used":
                raise
            action = Action._read(member(conflict.document, "action", dict))
        if ask.idempotency_key is not None:
            raise AlreadyUsed(action)
        return action  # our own first try got through, and a worker was quick

    async def _get(self, io: IO, action_id: str) -> Action:
        """The action as it stands."""
        return await read_action(io, self._connection, action_id)

    async def _wait_for(self, io: IO, action_id: str, *, timeout: float | None = None) -> Action:
        """The action once it is settled, or as it stands after `timeout` seconds. It outlasts any outage."""
        return await self._wait_until(io, action_id, _deadline(timeout))

    async def _wait_until(self, io: IO, action_id: str, deadline: float) -> Action:
        while True:
            action = await self._poll(io, action_id, deadline)
            if action.status != "pending" or time.monotonic() >= deadline:
                return action

    async def _poll(self, io: IO, action_id: str, deadline: float = math.inf) -> Action:
        """One long poll, repeated through any outage. It is safe to call in a loop."""
        began = time.monotonic()
        left = max(0, deadline - began)
        wait = int(min(left, _LONG_POLL_S))
        action = await read_action(io, self._connection, action_id, wait=wait, retry_for=left)
        if action.status == "pending":  # a server that is stopping answers early
            await io.sleep(max(0, min(began + _SHORTEST_POLL_S, deadline) - time.monotonic()))
        return action

    async def _cancel(self, io: IO, action_id: str, reason: str | None = None) -> Action:
        """Withdraws an action that is pending, or approved and not yet claimed."""
        return Action._read(await self._withdraw(io, path_of("actions", action_id), reason, "expired"))

    async def _withdraw(self, io: IO, path: str, reason: str | None, closed: str) -> Any:
        try:
            return await self._connection.request(
                io, "POST", f"{path}/cancel", without_nulls({"reason": reason})
            )
        except Conflict as conflict:
            if conflict.document.get("current_status") != closed:
                raise
        return await self._connection.request(io, "GET", path)

    async def _ask(self, io: IO, ask: Ask, *, timeout: float | None = None) -> Decision:
        """Asks, waits, and returns the approval, or raises `NotApproved`. It claims nothing."""
        return (await self._settle(io, ask, timeout)).approval()

    async def _settle(
        self, io: IO, ask: Ask, timeout: float | None, announce: Callable[[Action], None] | None = None
    ) -> Action:
        deadline = _deadline(timeout)
        action = await self._create_by(io, ask, deadline)
        if action.status != "pending":
            return action
        try:
            log.info("Waiting for a decision at %s", action.inbox_url)
            if announce:
                announce(action)
            action = await self._wait_until(io, action.id, deadline)
            if action.status == "pending":
                raise StillPending(action)
        except GeneratorExit:
            raise
        except BaseException:
            # Without a key nobody can come back for the answer, so spare the reviewer.
            if ask.idempotency_key is None:
                path = f"{path_of('actions', action.id)}/cancel"
                with suppress(HitlError):
                    await self._connection.request(io, "POST", path, {"reason": _GAVE_UP}, retry_for=0)
            raise
        return action

    # Executing

    def _execution(self, step: Step) -> Execution:
        return Execution(self._connection, self._lease_s, step)

    async def _call(self, io: IO, ask: Ask, step: Step, timeout: float | None) -> Any:
        try:
            action = await self._settle(io, ask, timeout)
        except AlreadyUsed as used:
            action = used.action
        return await self._execution(step).of(io, action)

    def call(self, ask: Ask, function: Callable[[Decision], T], *, timeout: float | None = None) -> T:
        """Asks, waits, and then does as `execute` does."""
        result: T = block(self._call(BLOCKING, ask, Step.of(function), timeout))
        return result

    @overload
    async def acall(
        self, ask: Ask, function: Callable[[Decision], Awaitable[T]], *, timeout: float | None = None
    ) -> T: ...
    @overload
    async def acall(
        self, ask: Ask, function: Callable[[Decision], T], *, timeout: float | None = None
    ) -> T: ...
    async def acall(
        self, ask: Ask, function: Callable[[Decision], Any], *, timeout: float | None = None
    ) -> Any:
        return await self._call(ASYNC, ask, Step.of(function), timeout)

    def execute(self, action: Action, function: Callable[..., T]) -> T:
        """Claims an approved action, calls `function(decision)`, reports, and returns its result.

        A gated function is called with the approved arguments instead. If the action was executed before,
        nothing is called, and the recorded result is returned.
        """
        result: T = block(self._execution(Step.of(function)).of(BLOCKING, action))
        return result

    @overload
    async def aexecute(self, action: Action, function: Callable[..., Awaitable[T]]) -> T: ...
    @overload
    async def aexecute(self, action: Action, function: Callable[..., T]) -> T: ...
    async def aexecute(self, action: Action, function: Callable[..., Any]) -> Any:
        return await self._execution(Step.of(function)).of(ASYNC, action)

    async def _execute_next(
        self, io: IO, function: Callable[..., object], *, kind: str | None = None, wait: int = 0
    ) -> bool:
        """Executes the longest-waiting approved `dispatch` action. False if none came in `wait` seconds."""
        return await self._execution(Step.of(function)).of_next(io, kind, wait)

    # Runs and webhooks

    async def _get_run(self, io: IO, run_id: str, *, wait: int = 0) -> Run:
        """The run, as soon as it is not parked or `wait` seconds (at most 300) have passed."""
        return Run._read(await self._connection.request(io, "GET", path_of("runs", run_id), wait=wait))

    async def _cancel_run(self, io: IO, run_id: str, reason: str | None = None) -> Run:
        """Cancels a run that is parked, ready or stalled, and withdraws its open actions."""
        return Run._read(await self._withdraw(io, path_of("runs", run_id), reason, "cancelled"))

    async def _verify_webhook(self, io: IO, body: bytes | str, headers: Mapping[str, str]) -> Event:
        """The event in a webhook's raw body, or `InvalidSignature`. The secret is fetched from the server."""
        return await self._verifier.verify(io, body, headers)

    create, acreate = blocking(_create), awaitable(_create)
    get, aget = blocking(_get), awaitable(_get)
    wait_for, await_for = blocking(_wait_for), awaitable(_wait_for)
    cancel, acancel = blocking(_cancel), awaitable(_cancel)
    ask, aask = blocking(_ask), awaitable(_ask)
    execute_next, aexecute_next = blocking(_execute_next), awaitable(_execute_next)
    get_run, aget_run = blocking(_get_run), awaitable(_get_run)
    cancel_run, acancel_run = blocking(_cancel_run), awaitable(_cancel_run)
    verify_webhook, averify_webhook = blocking(_verify_webhook), awaitable(_verify_webhook)
