"""The last check for function tools, which include local MCP tools and agents as tools."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from agents import (
    FunctionTool,
    ModelBehaviorError,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolTimeoutError,
)
from agents.sandbox import SandboxAgent
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from hitl_client import _json
from hitl_client._errors import NotRun
from hitl_client._io import ASYNC
from hitl_client._json import Json
from hitl_client._records import Action
from hitl_client.adapters._asks import parsed_arguments
from hitl_client.adapters._notices import not_run, notice
from hitl_client.adapters._values import displayable
from hitl_client.adapters.openai_agents import _internals
from hitl_client.adapters.openai_agents._calls import CallsToTool

_PAUSED = "This agent began its work, and was stopped by a call that needs an approval of its own."


def guarded_function(tool: FunctionTool, calls: CallsToTool) -> FunctionTool:
    def show_edit(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        calls.if_not_taken(context, context.tool_call_id, "An input guardrail or a hook stopped the call.")
        context.tool_arguments = _with_edit(calls, context, context.tool_arguments)
        return ToolGuardrailFunctionOutput.allow()

    guarded = _internals.invoked_by(tool, partial(_invoke, tool, calls))
    if calls.parked:  # guardrails and hooks must judge what will run
        guarded.tool_input_guardrails = [ToolInputGuardrail(show_edit), *(tool.tool_input_guardrails or ())]
    return guarded


def _with_edit(calls: CallsToTool, context: ToolContext[Any], arguments: str) -> str:
    if pair := calls.approved(context, context.tool_call_id):
        waiting, action = pair
        if waiting.item.arguments == arguments and action.approval().edited:
            return _json.dumps(action.approval().payload)
    return arguments


async def _invoke(tool: FunctionTool, calls: CallsToTool, context: ToolContext[Any], arguments: str) -> Any:
    # The SDK looks at this again before a call, but only for the agent's own objects.
    if callable(tool.is_enabled) and not await ASYNC.call(tool.is_enabled, context, calls.agent):
        raise ModelBehaviorError(f"Tool {tool.name} is currently disabled for agent {calls.agent.name}.")
    call_id = context.tool_call_id
    # A paused agent passed the check when it began. The SDK may take a twin's for this call's.
    going_on = _internals.has_paused_agent(context) and not calls.approved(context, call_id)
    if going_on or not calls.is_gated(tool.needs_approval, context, call_id):
        return await _internals.invoke(tool, context, arguments)

    as_result = partial(_internals.in_place_of_a_result, context)
    context.tool_arguments = arguments = _with_edit(calls, context, arguments)
    try:
        action = calls.take(context, call_id, parsed_arguments(arguments), _arguments_of(calls))
    except NotRun as stopped:
        return as_result(str(stopped))
    output = await _run(tool, calls, context, action, as_result)
    if tool.output_json_schema or not (text := notice(action.approval())):
        return output
    return _with_notice(text, output)


def _arguments_of(calls: CallsToTool) -> Callable[[Json], Json]:
    """A sandbox agent's payload is the whole call."""
    if isinstance(calls.agent, SandboxAgent):
        return lambda payload: parsed_arguments(payload["arguments"])
    return lambda payload: payload


async def _run(
    tool: FunctionTool,
    calls: CallsToTool,
    context: ToolContext[Any],
    action: Action,
    as_result: Callable[[str], str],
) -> Any:
    raising = set_function_tool_failure_error_function(copy.copy(tool), None)
    raising.timeout_behavior = "raise_exception"
    # Written out again, so that no parser can read it otherwise than the reviewer's did.
    approved = _arguments_of(calls)(action.approval().payload)
    arguments = approved if isinstance(approved, str) else _json.dumps(approved)

    async def work() -> Any:
        try:
            _internals.validate_ahead(raising, context, arguments)
        except Exception as error:  # a validator of the user's may raise anything
            raise NotRun(f"The approved arguments do not fit {calls.name}.") from error
        return await _internals.invoke(raising, context, arguments)

    def record(output: Any) -> Json:
        return _PAUSED if _internals.has_paused_agent(context) else displayable(output)

    try:
        return await calls.run(action, work, record=record, as_result=as_result)
    except NotRun as stopped:
        return as_result(not_run(stopped))
    except Exception as error:
        if calls.calls.claims and calls.calls.claims.interrupted:
            raise
        if isinstance(error, ToolTimeoutError) and tool.timeout_seconds:
            if tool.timeout_behavior == "raise_exception":
                raise
            if not tool.timeout_error_function:
                return as_result(str(error))
            return await _internals.called(tool.timeout_error_function, context, error)
        output = await maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=error
        )
        if output is None:
            raise
        return output


def _with_notice(text: str, output: Any) -> Any:
    parts = output if isinstance(output, (list, tuple)) else [output]
    kinds = {part.get("type") if isinstance(part, dict) else getattr(part, "type", None) for part in parts}
    if kinds and all(kind in ("text", "image", "file") for kind in kinds):
        return [{"type": "text", "text": text}, *parts]
    return f"{text}\n\n{output}"
