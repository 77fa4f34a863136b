"""Starts, parks and resumes an agent of the OpenAI Agents SDK."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Unpack

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    ToolApprovalItem,
    TResponseInputItem,
    UserError,
)
from agents.sandbox import SandboxAgent

from hitl_client import _json
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._last_check import Call
from hitl_client._records import Action, Ask, Run
from hitl_client.adapters._asks import parsed_arguments, tool_ask
from hitl_client.adapters._claims import Claims
from hitl_client.adapters._core import Adapter, Ended, Paused, StartOptions, Turn
from hitl_client.adapters._notices import describe_outcome, notice, refusal
from hitl_client.adapters._outcomes import Outcome
from hitl_client.adapters._streams import Stream, astreamed, streamed
from hitl_client.adapters._tools import Misfit, require_fit
from hitl_client.adapters._values import displayable
from hitl_client.adapters.openai_agents._calls import ParkedCalls
from hitl_client.adapters.openai_agents._guard import ToolGuard
from hitl_client.adapters.openai_agents._history import open_calls, results, transcript_of, with_results
from hitl_client.adapters.openai_agents._internals import Waiting, validated, waiting_in
from hitl_client.adapters.openai_agents._states import restored, stored

Prompt = str | list[TResponseInputItem]
Result = RunResult | RunResultStreaming

_RAN_BEFORE = "This call was already made in an earlier attempt. Do not repeat it."


class ChatOptions(StartOptions, total=False):
    """`conversation` defaults to the id of the `session`, or the `conversation_id`, in `options`."""

    conversation: str | None


class DurableAgent(Adapter[Agent[Any]]):
    """An agent whose tool approvals park it on the server, and the workflow that resumes it.

    `options(data)` returns keywords for `Runner.run`, such as `context`. It is called in each process, and
    what it returns is never sent. `on_finish(outcome)` is called wherever the agent completes, and `on_end`
    for every ending. `tools` says how each tool's calls are shown.
    """

    _framework = _distribution = "openai-agents"

    async def run(self, prompt: Prompt, **chat: Unpack[ChatOptions]) -> Outcome:
        """Runs the agent until it ends or needs a person. `data` is JSON that stays with the run."""
        return await self._start_turn(prompt, ASYNC, None, **chat)

    def run_sync(self, prompt: Prompt, **chat: Unpack[ChatOptions]) -> Outcome:
        """As `run`, blocking."""
        return block(self._start_turn(prompt, BLOCKING, None, **chat))

    def astream(self, prompt: Prompt, **chat: Unpack[ChatOptions]) -> AsyncGenerator[Any, None]:
        """As `run`, yielding the SDK's stream events and then the `Outcome`."""
        return astreamed(partial(self._start_turn, prompt, **chat), {})

    def stream(self, prompt: Prompt, **chat: Unpack[ChatOptions]) -> Generator[Any, None, None]:
        """As `astream`, blocking."""
        return streamed(partial(self._start_turn, prompt, **chat), {})

    # Starting

    async def _start_turn(
        self,
        prompt: Prompt,
        io: IO,
        stream: Stream | None,
        *,
        conversation: str | None = None,
        **starting: Unpack[StartOptions],
    ) -> Outcome:
        options = await self._options(io, starting.get("data"))
        conversation = _conversation_of(options) if conversation is None else conversation
        begin = partial(self._begin, prompt)
        return await self._start(
            io, stream, begin=begin, conversation=conversation, options=options, **starting
        )

    async def _begin(self, prompt: Prompt, turn: Turn) -> Ended | Paused:
        if turn.earlier:
            prompt = await self._after(turn.earlier, prompt, turn)
        guard = ToolGuard(self._agent, ParkedCalls())
        return _stop_of(
            await self._run(turn.io, turn.stream, guard, prompt, turn.options), guard, turn.options
        )

    async def _after(self, earlier: Run, prompt: Prompt, turn: Turn) -> Prompt:
        """The prompt, with results for the calls that the conversation's last run left open."""
        items: list[Any] = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        in_session: dict[str, str] = {}
        if earlier.status != "completed" and (session := turn.options.get("session")):
            in_session = open_calls(await turn.io.call(session.get_items))
        at_provider = turn.withdrew and any(
            map(turn.options.get, ("conversation_id", "previous_response_id"))
        )
        if not (in_session or at_provider or open_calls(items)):
            return prompt
        parked = await self._parked_agent(turn.io, earlier)
        told = partial(_outcome_text, list(zip(parked["calls"], earlier.actions, strict=True)))
        left = {key: kind for key, kind in parked.get("open", {}).items() if at_provider or key in in_session}
        return [*results(left, told), *with_results(items, told)]

    # Running until it stops

    async def _run(
        self,
        io: IO,
        stream: Stream | None,
        guard: ToolGuard,
        start: Prompt | RunState[Any],
        options: dict[str, Any],
    ) -> Result:
        async def streaming(stream: Stream) -> Result:
            result = Runner.run_streamed(self._agent, start, **{**options, **stream.options})
            async for event in result.stream_events():
                stream.emit(event)
            return result

        with guard.active():
            if stream:
                result: Result = await io.call(streaming, stream)
            else:
                result = await io.call(
                    Runner.run_sync if io is BLOCKING else Runner.run, self._agent, start, **options
                )
        return result

    # Resuming

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        context = options.get("context")
        guard = ToolGuard(
            self._agent, ParkedCalls([(call["agent"], call["name"]) for call in parked["calls"]])
        )
        with guard.active():
            state = await restored(self._agent, parked["state"], context)
            items = state.get_interruptions()
            if [_identity(item) for item in items] != parked["calls"]:
                names = ", ".join(call["name"] for call in parked["calls"])
                raise Misfit(f"the agent no longer waits for the calls to {names}")
            for item, action in zip(items, actions, strict=True):
                if _has_arguments(item):
                    await item.agent.get_all_tools(RunContextWrapper(context))
                _require_fit(item, action, _function(item, guard))
        return partial(self._answer, state, waiting_in(state), guard, options)

    async def _answer(
        self,
        state: RunState[Any],
        calls: list[Waiting],
        guard: ToolGuard,
        options: dict[str, Any],
        claims: Claims,
    ) -> Ended | Paused:
        guard.calls.claims, hosted = claims, []
        for waiting, action in zip(calls, claims.actions, strict=True):
            item = waiting.item
            if not action.approved:
                waiting.context.reject_tool(item, rejection_message=refusal(action))
                continue
            if _is_hosted(item) and action.status in ("executed", "execute_failed"):
                waiting.context.reject_tool(item, rejection_message=_RAN_BEFORE)
                continue
            name, scope = item.qualified_name or "", id(item.agent)
            claims.approvals.add(action, name, scope=scope, hint=waiting.key)
            guard.calls.approved.append((waiting, action))
            if _is_hosted(item):  # checked here, since the provider runs it as soon as it is approved
                call = Call(name, _call_payload(item.raw_item), _call_payload, scope, waiting.key)
                hosted.append(claims.approvals.take(call))
                guard.calls.hosted.add(item.call_id)
            waiting.context.approve_tool(item)
            tool = _function(item, guard)
            if (not tool or tool.output_json_schema) and (text := notice(action.approval())):
                with suppress(UserError):  # the result ends the run, so there is no model left to tell
                    state.add_input(f"About your call {item.call_id} to {item.name}: {text}")

        def cannot_replay(*_: Json) -> Result:
            raise UserError(_RAN_BEFORE)

        resume = partial(self._run, ASYNC, claims.stream, guard, state, options)
        async with guard.calls.shield:
            result = await claims.holding_all(
                ASYNC, hosted, resume, record=lambda _: None, replay=cannot_replay, lost=cannot_replay
            )
        return _stop_of(result, guard, options)


def _conversation_of(options: dict[str, Any]) -> str | None:
    with suppress(ValueError):  # a session at OpenAI has no id before its first turn
        return options.get("conversation_id") or getattr(options.get("session"), "session_id", None)
    return None


def _outcome_text(parked: Sequence[tuple[Json, Action]], call_id: str) -> str:
    """A call to an agent is answered with what became of the calls that it waited on."""
    if own := [action for call, action in parked if call["id"] == call_id]:
        return describe_outcome(own[0])
    return " ".join(
        f"About the call to {call['name']}: {describe_outcome(action)}" for call, action in parked
    )


def _require_fit(item: ToolApprovalItem, action: Action, tool: FunctionTool | None) -> None:
    if not _has_arguments(item):
        if action.approved and action.approval().edited:
            raise Misfit(f"the edit to {item.name} can no longer be applied")
    elif tool:
        require_fit(
            tool.qualified_name,
            action,
            then=None,
            now=tool.params_json_schema,
            convert=lambda payload: validated(tool, _json.dumps(payload)),
        )
    elif action.approved:
        raise Misfit(f"the agent {item.agent.name} no longer has the tool {item.name}")


def _has_arguments(item: ToolApprovalItem) -> bool:
    """Whether its payload is a function's arguments. Any other's is the whole call, and is not editable."""
    is_function = getattr(item.raw_item, "type", None) == "function_call"
    return is_function and not isinstance(item.agent, SandboxAgent)


def _is_hosted(item: ToolApprovalItem) -> bool:
    return displayable(item.raw_item).get("type") in ("mcp_approval_request", "hosted_tool_call")


def _call_payload(call: Any) -> Json:
    """Without ids, which would fill the queue's row in place of the command."""
    return {
        name: value for name, value in displayable(call).items() if name not in ("id", "call_id", "status")
    }


def _identity(item: ToolApprovalItem) -> Json:
    return {"agent": item.agent.name, "name": item.qualified_name or "", "id": item.call_id}


def _function(item: ToolApprovalItem, guard: ToolGuard) -> FunctionTool | None:
    return guard.functions.get((id(item.agent), item.qualified_name))


def _stop_of(result: Result, guard: ToolGuard, options: dict[str, Any]) -> Ended | Paused:
    if not result.interruptions:
        return Ended(result, result.final_output)
    state, history = result.to_state(), result.to_input_list()
    items, transcript = state.get_interruptions(), list(transcript_of(history))
    parked = {
        "state": stored(state),
        "calls": [_identity(item) for item in items],
        "open": open_calls(history),
    }
    asks = [_ask(item, _function(item, guard), transcript) for item in items]
    return Paused(result, parked, asks, conversation=_conversation_of(options))


def _ask(item: ToolApprovalItem, tool: FunctionTool | None, transcript: list[Json]) -> Ask:
    name = item.qualified_name or "tool"
    if not _has_arguments(item):
        return tool_ask(name, _call_payload(item.raw_item), transcript, editable=False)
    description, schema = (tool.description, tool.params_json_schema) if tool else (None, None)
    return tool_ask(
        name, parsed_arguments(item.arguments), transcript, description=description, schema=schema
    )
