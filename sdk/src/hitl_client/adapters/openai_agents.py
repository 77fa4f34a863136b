"""Durable approval for agents of the OpenAI Agents SDK."""

import copy
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from hitl_client import _json
from hitl_client._client import Client
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._records import Action, Ask
from hitl_client.adapters._asks import parsed_arguments, tool_ask
from hitl_client.adapters._claims import Claims, notice, ordinary, refusal, shown
from hitl_client.adapters._core import Adapter, Ended, Misfit, Outcome, Paused, needs_extra

with needs_extra("openai-agents"):
    from agents import (
        Agent,
        FunctionTool,
        RunContextWrapper,
        Runner,
        RunResult,
        RunState,
        Tool,
        ToolApprovalItem,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
        TResponseInputItem,
        UserError,
    )
    from agents.sandbox import SandboxAgent
    from agents.tool import (
        invoke_function_tool,
        maybe_invoke_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
    from agents.tool_context import ToolContext

__all__ = ["DurableAgent"]

_RAN_BEFORE = "This call was already made in an earlier attempt. Do not repeat it."

_gate: ContextVar["_Gate | None"] = ContextVar("hitl_gate", default=None)


class DurableAgent(Adapter):
    """An agent whose tool approvals park it on the server, and the workflow that resumes it.

    `options(data)` returns keywords for `Runner.run`, such as `context`. It is called in each process, and
    what it returns is never sent. `on_finish(outcome)` is called wherever the agent ends.
    """

    _framework = _distribution = "openai-agents"

    def __init__(
        self,
        name: str,
        agent: Agent[Any],
        *,
        version: int | str = 1,
        options: Callable[[Any], Any] | None = None,
        on_finish: Callable[[Outcome], Any] | None = None,
        client: Client | None = None,
    ) -> None:
        super().__init__(name, version=version, options=options, on_finish=on_finish, client=client)
        self._agent = agent

    async def run(
        self,
        prompt: str | list[TResponseInputItem],
        *,
        data: Json = None,
        title: str | None = None,
        callback_url: str | None = None,
    ) -> Outcome:
        """Runs the agent until it ends or needs a person. `data` is JSON that stays with the run."""
        result = await Runner.run(self._agent, prompt, **await self._options(ASYNC, data))
        return await self._started(ASYNC, _leg(result), data, title=title, callback_url=callback_url)

    def run_sync(
        self,
        prompt: str | list[TResponseInputItem],
        *,
        data: Json = None,
        title: str | None = None,
        callback_url: str | None = None,
    ) -> Outcome:
        """As `run`, blocking."""
        result = Runner.run_sync(self._agent, prompt, **block(self._options(BLOCKING, data)))
        return block(self._started(BLOCKING, _leg(result), data, title=title, callback_url=callback_url))

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        context = options.get("context")
        state = await RunState.from_string(self._agent, parked["state"], context_override=context)
        items = state.get_interruptions()
        if [_identity(item) for item in items] != parked["calls"]:
            names = ", ".join(call["name"] for call in parked["calls"])
            raise Misfit(f"the agent no longer waits for the calls to {names}")
        for item, action in zip(items, actions, strict=True):
            if action.approved and _is_function_call(item):
                tools = await item.agent.get_all_tools(RunContextWrapper(context))
                if not _tool_of(item, tools):
                    raise Misfit(f"the agent {item.agent.name} no longer has the tool {item.name}")
            elif action.approved and action.approval().edited:
                raise Misfit(f"the edit to {item.name} can no longer be applied")
        return partial(self._answer, state, options)

    async def _answer(self, state: RunState[Any], options: dict[str, Any], claims: Claims) -> Ended | Paused:
        gate, opaque = _Gate(claims), []
        for item, action in zip(state.get_interruptions(), claims.actions, strict=True):
            if not action.approved:
                state.reject(item, rejection_message=refusal(action))
            elif _is_function_call(item):
                state.approve(item)
                await gate.admit(item, action, state, options.get("context"))
            elif action.status in ("executed", "execute_failed"):
                state.reject(item, rejection_message=_RAN_BEFORE)
            else:
                state.approve(item)
                opaque.append(action)

        async def go_on() -> RunResult:
            token = _gate.set(gate)
            try:
                return await Runner.run(self._agent, state, **options)
            finally:
                _gate.reset(token)

        def cannot_replay(*_: Json) -> RunResult:
            raise UserError(_RAN_BEFORE)

        # The SDK, or the provider, runs shell, patch and hosted calls itself: their claims span this leg.
        result = await claims.under(
            ASYNC, opaque, go_on, record=lambda _: None, replay=cannot_replay, lost=cannot_replay
        )
        return _leg(result)


class _Gate:
    """Runs each approved function call under its claim, with the approved arguments."""

    def __init__(self, claims: Claims) -> None:
        self._claims = claims
        self._approved: dict[tuple[int, str | None], dict[str | None, Action]] = {}

    async def admit(self, item: ToolApprovalItem, action: Action, state: RunState[Any], context: Any) -> None:
        calls = self._approved.setdefault((id(item.agent), item.qualified_name), {})
        if calls.setdefault(item.call_id, action) is not action:
            raise UserError(f"Two calls to {item.name} have the id {item.call_id}, so neither can be run.")
        tool = _tool_of(item, await item.agent.get_all_tools(RunContextWrapper(context)))
        if tool and tool.output_json_schema and (text := notice(action.approval())):
            with suppress(UserError):  # the result ends the run, so there is no model left to tell
                state.add_input(f"About your call {item.call_id} to {item.name}: {text}")
        # Handoffs and agent tools hold on to their agents, and MCP tools are made on demand, so a copy of
        # the agent would not do. Outside a resumed run the lookup changes nothing.
        if not isinstance(item.agent.get_all_tools, _Lookup):
            vars(item.agent)["get_all_tools"] = _Lookup(item.agent)

    def guarded(self, agent: Agent[Any], tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool):
            return tool
        calls = self._approved.get((id(agent), tool.qualified_name))
        if not calls:
            return tool

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            if action := calls.pop(context.tool_call_id, None):
                return await self._invoke(tool, context, action)
            return await invoke_function_tool(function_tool=tool, context=context, arguments=arguments)

        def show_edit(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
            if action := calls.get(data.context.tool_call_id):
                data.context.tool_arguments = _approved_arguments(action)
            return ToolGuardrailFunctionOutput.allow()

        guarded = copy.copy(tool)
        guarded.on_invoke_tool = invoke
        if tool.tool_input_guardrails:  # they must judge what will run
            guarded.tool_input_guardrails = [ToolInputGuardrail(show_edit), *tool.tool_input_guardrails]
        return guarded

    async def _invoke(self, tool: FunctionTool, context: ToolContext[Any], action: Action) -> Any:
        raising = set_function_tool_failure_error_function(copy.copy(tool), None)
        raising.timeout_seconds = None  # the guarded copy keeps the time
        context.tool_arguments = arguments = _approved_arguments(action)
        work = partial(invoke_function_tool, function_tool=raising, context=context, arguments=arguments)
        try:
            output = await self._claims.call(ASYNC, action, work, record=shown, replay=ordinary, say=str)
        except Exception as error:
            if self._claims.interrupted:
                raise
            output = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )
            if output is None:
                raise
        if tool.output_json_schema or not (text := notice(action.approval())):
            return output
        return _with_notice(text, output)


class _Lookup:
    """Stands in for one agent's `get_all_tools`."""

    def __init__(self, agent: Agent[Any]) -> None:
        self._agent = agent
        self._look_up = agent.get_all_tools

    async def __call__(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        tools, gate = await self._look_up(run_context), _gate.get()
        return [gate.guarded(self._agent, tool) for tool in tools] if gate else tools


def _approved_arguments(action: Action) -> str:
    payload = action.approval().payload
    return payload if isinstance(payload, str) else _json.dumps(payload)


def _with_notice(text: str, output: Any) -> Any:
    parts = output if isinstance(output, (list, tuple)) else [output]
    kinds = {part.get("type") if isinstance(part, dict) else getattr(part, "type", None) for part in parts}
    if kinds and all(kind in ("text", "image", "file") for kind in kinds):
        return [{"type": "text", "text": text}, *parts]
    return f"{text}\n\n{output}"


def _is_function_call(item: ToolApprovalItem) -> bool:
    """One that `_Gate` can reach. A sandbox agent runs as a copy of itself, which it cannot."""
    return getattr(item.raw_item, "type", None) == "function_call" and not isinstance(
        item.agent, SandboxAgent
    )


def _identity(item: ToolApprovalItem) -> Json:
    return {"agent": item.agent.name, "name": item.qualified_name or "", "id": item.call_id}


def _tool_of(item: ToolApprovalItem, tools: Sequence[Tool]) -> FunctionTool | None:
    functions = (tool for tool in tools if isinstance(tool, FunctionTool))
    return next((tool for tool in functions if tool.qualified_name == item.qualified_name), None)


def _leg(result: RunResult) -> Ended | Paused:
    if not result.interruptions:
        return Ended(result, result.final_output)
    state = result.to_state()
    items = state.get_interruptions()
    transcript = list(_transcript(result.to_input_list()))
    response = result._last_processed_response
    called = [run.function_tool for run in response.functions] if response else []  # MCP tools are only here
    asks = [_ask(item, _tool_of(item, [*item.agent.tools, *called]), transcript) for item in items]
    stored = json.dumps(_without_context(state.to_json(context_serializer=lambda _: {})))
    return Paused(result, {"state": stored, "calls": [_identity(item) for item in items]}, asks)


def _ask(item: ToolApprovalItem, tool: FunctionTool | None, transcript: list[Json]) -> Ask:
    name = item.qualified_name or "tool"
    if not _is_function_call(item):
        return tool_ask(name, shown(item.raw_item), transcript, editable=False)
    description, schema = (tool.description, tool.params_json_schema) if tool else (None, None)
    return tool_ask(
        name, parsed_arguments(item.arguments), transcript, description=description, schema=schema
    )


def _without_context(value: Json) -> Json:
    """The SDK writes the run context into the state, and into that of each nested agent."""
    if isinstance(value, list):
        return [_without_context(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$schemaVersion" in value and "context" in value:
        value = {**value, "context": {**value["context"], "context": None, "context_meta": None}}
    return {key: _without_context(item) for key, item in value.items()}


def _transcript(items: Sequence[Any]) -> Iterator[Json]:
    """Without system and developer messages, which are often built from the run context."""
    for item in map(shown, items):
        role = item.get("role")
        if role in ("user", "assistant"):
            yield {"role": role, "content": item.get("content")}
        elif item.get("type") == "function_call":
            call = {"id": item.get("call_id"), "name": item.get("name"), "arguments": item.get("arguments")}
            yield {"role": "assistant", "tool_calls": [call]}
        elif item.get("type") == "function_call_output":
            yield {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
        elif role is None and item.get("type") != "reasoning":
            yield {"role": "tool" if "output" in item else "assistant", "content": [item]}
