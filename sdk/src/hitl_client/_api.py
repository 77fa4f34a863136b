"""The operations of `/v1`, written once for blocking and async callers. `Client` is their public form."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from hitl_client import _attachments
from hitl_client._choices import Choices
from hitl_client._errors import AlreadyUsed, Conflict, FileChanged, HitlError, StillPending, Unavailable
from hitl_client._execution import Execution, Step, fetch_action
from hitl_client._http import Connection, path_of
from hitl_client._io import IO
from hitl_client._json import Json
from hitl_client._leases import random_id
from hitl_client._log import log
from hitl_client._pauses import outlasting_pauses
from hitl_client._records import (
    Action,
    Ask,
    Attachment,
    Decision,
    Event,
    Run,
    member,
    parse_action,
    parse_run,
    without_nulls,
)
from hitl_client._webhooks import Verifier

LONG_POLL_S = 25  # under the idle limit of common proxies
_SHORTEST_POLL_S = 0.5
_LARGEST_PAGE = 100
_GAVE_UP = "The agent stopped waiting."


def deadline_in(timeout: float | None) -> float:
    return time.monotonic() + (math.inf if timeout is None else timeout)


def pause_deadline(ask: Ask, deadline: float) -> float:
    """Until when an ask made now, or its claim, waits out a pause: not past the time that it is worthless."""
    return min(deadline, deadline_in(ask.expires_in))


@dataclass(frozen=True)
class Api:
    connection: Connection
    lease_s: int
    verifier: Verifier

    # Asking

    async def create(self, io: IO, ask: Ask) -> Action:
        """Puts `ask` in the queue, and returns at once."""
        return await self.create_before(io, ask, math.inf)

    async def create_before(self, io: IO, ask: Ask, deadline: float) -> Action:
        document = await _attachments.uploaded(io, self.connection, ask, deadline)
        body = {"idempotency_key": random_id(), **document}
        retry_for = min(self.connection.retry_for, deadline - time.monotonic())
        try:
            return parse_action(
                await self.connection.request(io, "POST", "actions", body, retry_for=retry_for)
            )
        except Conflict as conflict:
            if conflict.code != "already_used":
                raise
            action = parse_action(member(conflict.document, "action", dict))
        if ask.idempotency_key is not None:
            raise AlreadyUsed(action)
        return action  # our own first try got through, and a worker has already claimed it

    async def get(self, io: IO, action_id: str) -> Action:
        """The action as it stands."""
        return await fetch_action(io, self.connection, action_id)

    async def download(self, io: IO, attachment: Attachment) -> bytes:
        """The bytes that the reviewer was shown, checked against their digest."""
        return await _attachments.download(io, self.connection, attachment)

    async def wait_for(self, io: IO, action_id: str, *, timeout: float | None = None) -> Action:
        """The action once it is settled, or as it stands after `timeout` seconds. It outlasts any outage."""
        return await self._wait_until(io, action_id, deadline_in(timeout))

    async def _wait_until(self, io: IO, action_id: str, deadline: float) -> Action:
        while True:
            action = await self.poll(io, action_id, deadline)
            if action.status != "pending" or time.monotonic() >= deadline:
                return action

    async def poll(self, io: IO, action_id: str, deadline: float = math.inf) -> Action:
        """One long poll, repeated through any outage. It is safe to call in a loop."""
        began = time.monotonic()
        left = max(0, deadline - began)
        wait = int(min(left, LONG_POLL_S))
        action = await fetch_action(io, self.connection, action_id, wait=wait, retry_for=left)
        if action.status == "pending":  # a server that is stopping answers early
            await io.sleep(max(0, min(began + _SHORTEST_POLL_S, deadline) - time.monotonic()))
        return action

    async def cancel(self, io: IO, action_id: str, reason: str | None = None) -> Action:
        """Withdraws an action that is pending, or approved and not yet claimed."""
        return parse_action(await self._withdraw(io, path_of("actions", action_id), reason, "expired"))

    async def _withdraw(self, io: IO, path: str, reason: str | None, closed: str) -> Any:
        try:
            return await self.connection.request(
                io, "POST", f"{path}/cancel", without_nulls({"reason": reason})
            )
        except Conflict as conflict:
            if conflict.document.get("current_status") != closed:
                raise
        return await self.connection.request(io, "GET", path)

    async def ask(self, io: IO, ask: Ask, *, timeout: float | None = None) -> Decision:
        """Asks, waits, and returns the approval, or raises `NotApproved`. It claims nothing."""
        decision = (await self.create_and_wait(io, ask, deadline_in(timeout))).approval()
        if ask.attachments:
            try:
                await io.call(_attachments.require_same, decision.attachments, ask.attachments)
            except FileChanged as changed:
                changed.reported = True  # any approved code that asked this has begun to run
                raise
        return decision

    async def choose(
        self, io: IO, /, title: str, choices: Choices, *, timeout: float | None = None, **more: Any
    ) -> Decision:
        """Has a person pick one of `choices` and edit it. The result has the `answer`, and its `choice`."""
        return await self.ask(io, Ask.choose(title, choices, **more), timeout=timeout)

    async def create_and_wait(
        self, io: IO, ask: Ask, deadline: float, announce: Callable[[Action], None] | None = None
    ) -> Action:
        with outlasting_pauses(pause_deadline(ask, deadline)):
            action = await self.create_before(io, ask, deadline)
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
            await self._give_up(io, ask, action)
            raise
        return action

    async def _give_up(self, io: IO, ask: Ask, action: Action) -> None:
        """Without a key nobody can come back for the answer, so the action is withdrawn."""
        if ask.idempotency_key is None:
            path = f"{path_of('actions', action.id)}/cancel"
            with suppress(HitlError):
                await self.connection.request(io, "POST", path, {"reason": _GAVE_UP}, retry_for=0)

    # Executing

    def execution(self, step: Step) -> Execution:
        return Execution(self.connection, self.lease_s, step)

    async def call(self, io: IO, ask: Ask, step: Step, timeout: float | None) -> Any:
        deadline = deadline_in(timeout)
        claim_by = pause_deadline(ask, deadline)
        try:
            action = await self.create_and_wait(io, ask, deadline)
        except AlreadyUsed as used:
            action = used.action
        return await self.execute_before(io, ask, action, step, claim_by)

    async def execute_before(self, io: IO, ask: Ask, action: Action, step: Step, deadline: float) -> Any:
        """Executes what `create_and_wait` returned. A pause may have begun since it was approved."""
        if (sources := ask.attachments) and not step.files:  # an earlier process may have had other paths
            step = replace(step, files=lambda decision: sources)
        execution = self.execution(step)
        try:
            with outlasting_pauses(deadline):
                return await execution.of(io, action)
        except GeneratorExit:
            raise
        except BaseException as error:
            was_held_back = isinstance(error, Unavailable) and error.code
            if (was_held_back or not isinstance(error, Exception)) and not execution.claimed:
                await self._give_up(io, ask, action)
            raise

    async def execute_next(
        self, io: IO, function: Callable[..., object], *, kind: str | None = None, wait: int = 0
    ) -> bool:
        """Executes the longest-waiting approved `dispatch` action. False if none came in `wait` seconds."""
        return await self.execution(Step.of(function)).of_next(io, kind, wait)

    # Runs and webhooks

    async def get_run(self, io: IO, run_id: str, *, wait: int = 0) -> Run:
        """The run, as soon as it is not parked or `wait` seconds (at most 300) have passed."""
        return parse_run(await self.connection.request(io, "GET", path_of("runs", run_id), wait=wait))

    async def list_runs(self, io: IO, filters: Mapping[str, Json], *, most: float = math.inf) -> list[Run]:
        """Newest first. A page of large runs is short, so only `has_more` tells that it is the last."""
        runs: list[Run] = []
        query = dict(filters)
        while len(runs) < most:
            query["limit"] = min(most - len(runs), _LARGEST_PAGE)
            page = await self.connection.request(io, "GET", "runs", query=query)
            runs += map(parse_run, member(page, "items", list))
            if not page.get("has_more"):
                break
            query["cursor"] = member(page, "next_cursor", str)
        return runs

    async def cancel_run(self, io: IO, run_id: str, reason: str | None = None) -> Run:
        """Cancels a run that is parked, ready or stalled, and withdraws its open actions."""
        return parse_run(await self._withdraw(io, path_of("runs", run_id), reason, "cancelled"))

    async def verify_webhook(self, io: IO, body: bytes | str, headers: Mapping[str, str]) -> Event:
        """The event in a webhook's raw body, or `InvalidSignature`. The secret is fetched from the server."""
        return await self.verifier.verify(io, body, headers)
