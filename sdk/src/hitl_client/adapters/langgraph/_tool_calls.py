"""The decisions about tool calls: which call each is for, and the last check before the tool's body."""

import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest

from hitl_client._errors import NotRun
from hitl_client._io import IO
from hitl_client._json import Json
from hitl_client._last_check import Call
from hitl_client._records import Action
from hitl_client.adapters._claims import Claims
from hitl_client.adapters._notices import not_run, notice, refusal
from hitl_client.adapters._values import with_plain_floats
from hitl_client.adapters.langgraph._internals import Parse, Scratchpad, injected_arguments, parsing
from hitl_client.adapters.langgraph._interrupt_claims import catching, raising, recorded, replayed
from hitl_client.adapters.langgraph._invocation import Invocation
from hitl_client.adapters.langgraph._messages import call_digest, result_of, with_notice
from hitl_client.adapters.langgraph._store import Store
from hitl_client.adapters.langgraph._waits import Settled, Slot, Wait

Execute = Callable[[ToolCallRequest], Awaitable[Any]]


class ToolCallDecisions:
    def __init__(self, claims: Claims, settled: Settled, invocation: Invocation, store: Store) -> None:
        self._claims, self._store = claims, store
        self._notes, self._open_claims = invocation.notes, invocation.open_claims
        self._settled = [(wait, action) for wait, action in settled if wait.call is not None]
        self._unrouted = list(self._settled)
        self._first_steps: dict[str, int] = {}
        self._reached: set[str] = set()
        self._lock = threading.Lock()
        for wait, action in self._settled:
            claims.approvals.add(action, wait.name or "", scope=wait.graph, hint=action.id)

    def unreached(self) -> Settled:
        """The decisions that are still to be carried out."""
        return [
            (wait, action)
            for wait, action in self._settled
            if action.id not in self._reached
            and (self._claims.untried(action) if action.approved else wait.form == "pause")
        ]

    def route(self, slot: Slot, step: int, turn: str | None) -> None:
        """Finds the decision about a call. That approves nothing: it selects the edit or rejection."""
        name, asked = slot.call["name"], call_digest(slot.call)
        with self._lock:
            first = self._first_steps.setdefault(slot.graph, step) == step
            here = [pair for pair in self._settled if pair[0].reaches(slot.graph, slot.node)]
            unused = any(action.status == "approved" for _, action in here)
            due = [
                wait for wait, _ in here if (turn and turn == wait.turn) or (first and (unused or not turn))
            ]
            own = [pair for pair in self._unrouted if pair[0] in due and pair[0].name == name]
            if any(asked in wait.unasked for wait in due) and not any(wait.asked == asked for wait, _ in own):
                return
            ranked = [(rank, pair) for pair in own if any((rank := _match_rank(*pair, slot, asked))[:-1])]
            if ranked:
                slot.decided = max(ranked, key=lambda one: one[0])[1]
                self._unrouted.remove(slot.decided)
            slot.gated = bool(ranked) or any(wait.holds(name) for wait in due)

    async def execute(
        self, io: IO, pad: Scratchpad, slot: Slot, request: ToolCallRequest, work: Execute
    ) -> Any:
        """Runs inside all hooks, so that none can change a call, or repeat it, afterwards."""
        call = request.tool_call
        if begun := self._notes.begun.get(slot.key):
            return with_notice(
                await self._checked(slot, request, begun["payload"], work), call["id"], begun["notice"]
            )
        if not slot.gated:
            if slot.approved_args is None:
                return await work(request)
            return await self._checked(slot, request, slot.approved_args, work, substitute=False)

        arguments, hint = call["args"], None
        if slot.decided:
            action = slot.decided[1]
            self._reached.add(hint := action.id)
            # The middleware answers these itself, unless it is gone or its `when` has changed its mind.
            if not action.approved:
                return result_of(call, refusal(action), status="error")
            if action.approval().answer is not None:
                return result_of(call, action.approval().answer)
            arguments = action.approval().payload
        try:
            name = request.tool.name if request.tool else call["name"]
            # A hook that tries again gets the first attempt's outcome, since the claim is granted once.
            slot.taken = slot.taken or self._claims.approvals.take(
                Call(name, arguments, scope=slot.graph, hint=hint)
            )
        except NotRun as stopped:
            return result_of(call, not_run(stopped), status="error")
        return await self._under_claim(io, pad, slot, slot.taken, request, work)

    async def _under_claim(
        self, io: IO, pad: Scratchpad, slot: Slot, action: Action, request: ToolCallRequest, work: Execute
    ) -> Any:
        call, decision = request.tool_call, action.approval()
        run = partial(catching, partial(self._checked, slot, request, decision.payload, work, raises=False))

        def replay(record: Json) -> Any:
            return run if record.get("paused_again") else replayed(self._store, call, record)

        claim = partial(
            self._claims.call,
            io,
            action,
            record=lambda result: None if slot.refused else recorded(self._store, call, result),
            replay=replay,
            as_result=partial(result_of, call, status="error"),
            unused=lambda _: slot.refused,
        )
        result = await self._open_claims.run(io, pad, claim, run)
        if result is run:  # it got only as far as an `interrupt()` of its own, and is to get there again
            result = await run()
        # The middleware announces the edits that it applies.
        text = (
            ""
            if slot.refused
            else notice(decision, of_edit=with_plain_floats(decision.payload) != call["args"])
        )
        if isinstance(result, GraphInterrupt):
            self._notes.begun[slot.key] = {"payload": decision.payload, "notice": text}
        return with_notice(raising(result), call["id"], text)

    async def _checked(
        self,
        slot: Slot,
        request: ToolCallRequest,
        payload: Json,
        work: Execute,
        *,
        substitute: bool = True,
        raises: bool = True,
    ) -> Any:
        """Runs the tool if, after its validation and callbacks, its body is about to get `payload`."""
        call = request.tool_call
        arguments = with_plain_floats(payload) if substitute else call["args"]
        request = request.override(tool_call={**call, "id": call["id"] or "", "args": arguments})
        if request.tool is None:
            slot.refused = f"The graph has no tool {call['name']}."
            return await work(request)
        check = _ArgumentCheck(request.tool, payload)
        try:
            with parsing(request.tool, check):
                result = await work(request)
        except Exception as error:
            if not check.failure:
                raise
            result = error
        slot.refused = check.failure
        if check.failure and check.parsed:
            return result_of(call, not_run(NotRun(check.failure)), status="error")
        return raising(result) if raises else result


def _match_rank(wait: Wait, action: Action, slot: Slot, asked: str) -> tuple[bool, ...]:
    """The last part only breaks ties: a call that the middleware has answered does not get here."""
    if wait.form == "per_call" and wait.slot:
        return (wait.slot == slot.key, True)
    same_id = wait.call == (slot.call["id"] or "")
    return (False, wait.asked == asked, same_id, action.approved or wait.form == "pause")


@dataclass
class _ArgumentCheck:
    tool: BaseTool
    payload: Json
    parsed: bool = False
    failure: str | None = None

    def __call__(self, given: Any, parse: Parse) -> Any:
        if self.parsed and not self.failure:  # the body is calling its own tool
            return parse(given)
        self.failure = f"The approved arguments do not fit {self.tool.name}."
        arguments = parse(given)
        self.parsed = True
        hidden = injected_arguments(self.tool)
        injected = {name: given[name] for name in hidden if name in given}

        def visible(positional: tuple[Any, ...], named: dict[str, Any]) -> dict[Any, Any]:
            return {**dict(enumerate(positional)), **{name: named[name] for name in named.keys() - hidden}}

        def convert(payload: Json) -> Any:
            return visible(*parse({**with_plain_floats(payload), **injected}))

        self.failure = Call(self.tool.name, visible(*arguments), convert).mismatch(self.payload)
        if self.failure:
            raise NotRun(self.failure)
        return arguments
