"""Uses of the SDK's private names. The extra's upper bound is the version that these were tested on."""

import copy
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from agents import Agent, FunctionTool, RunContextWrapper, Tool, ToolApprovalItem
from agents._public_agent import get_public_agent
from agents._run_state_agent_identity import _iter_agent_graph
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.run_internal.tool_execution import (
    coerce_apply_patch_operations,
    coerce_shell_call,
    normalize_apply_patch_result,
)
from agents.tool import (
    _DEFAULT_FAILURE_HANDLED_ATTR,
    _FailureHandlingFunctionToolInvoker,
    _invoke_function_tool_with_metadata,
)
from agents.tool_context import ToolContext

__all__ = [
    "coerce_apply_patch_operations",
    "coerce_shell_call",
    "get_public_agent",
    "normalize_apply_patch_result",
]

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]


def agents_from(agent: Agent[Any]) -> list[Agent[Any]]:
    """The agent, and all that it reaches by handoffs and `as_tool`."""
    return list(_iter_agent_graph(agent))


def agents_behind(tool: Tool) -> list[Agent[Any]]:
    agent = getattr(tool, "_agent_instance", None)
    return agents_from(agent) if agent else []


def filter_hosted_approvals(may_stand: Callable[[ToolApprovalItem], bool]) -> None:
    """Where the SDK reads whether a hosted MCP call is approved, a yes that may not stand is undecided."""
    read = RunContextWrapper._resolve_hosted_mcp_approval_decision
    if hasattr(read, "_hitl"):
        return

    def filtered(self: RunContextWrapper[Any], item: ToolApprovalItem, **how: Any) -> Any:
        approved, reason = read(self, item, **how)
        return (None, None) if approved and not may_stand(item) else (approved, reason)

    vars(filtered)["_hitl"] = True
    RunContextWrapper._resolve_hosted_mcp_approval_decision = filtered  # type: ignore[method-assign, assignment]


def has_paused_agent(context: ToolContext[Any]) -> bool:
    """Whether this call to an `as_tool` agent has begun, and that agent has stopped for an approval."""
    scope = get_agent_tool_state_scope(context)
    return bool(context.tool_call and peek_agent_tool_run_result(context.tool_call, scope_id=scope))


async def called(function: Any, *arguments: Any) -> Any:
    """On the event loop, as the SDK calls it."""
    result = function(*arguments)
    return await result if inspect.isawaitable(result) else result


async def invoke(tool: FunctionTool, context: ToolContext[Any], arguments: str) -> Any:
    """Within the tool's time limit."""
    result = await _invoke_function_tool_with_metadata(
        function_tool=tool, context=context, arguments=arguments
    )
    return in_place_of_a_result(context, result.output) if result.is_sdk_generated_error else result.output


def validated(tool: FunctionTool, arguments: str) -> Any:
    """What a `function_tool` makes of its arguments, or raises. None for any other tool."""
    prepared = _prepared(tool, arguments, tool.name)
    return prepared and prepared.owner(arguments, tool.name)


def validate_ahead(tool: FunctionTool, context: ToolContext[Any], arguments: str) -> None:
    """The body will get these very values, so its validators still run once."""
    context._function_tool_arguments = validated(tool, arguments)


def in_place_of_a_result(context: ToolContext[Any], text: str) -> str:
    """Exempts the text from the tool's output schema, as the SDK does for its own errors."""
    setattr(context, _DEFAULT_FAILURE_HANDLED_ATTR, True)
    return text


def invoked_by(tool: FunctionTool, function: Invoke) -> FunctionTool:
    """A copy of the tool, which calls `function`. That keeps the time, so that it can report a time-out."""
    guarded = copy.copy(tool)
    guarded.timeout_seconds = None
    guarded.on_invoke_tool = _Invoker(tool, function)
    return guarded


def _prepared(tool: FunctionTool, arguments: str, name: str) -> Any:
    invoker = tool.on_invoke_tool
    is_sdks = isinstance(invoker, _FailureHandlingFunctionToolInvoker)
    return invoker.prepare_arguments(arguments, name) if is_sdks else None  # type: ignore[attr-defined]


class _Invoker(_FailureHandlingFunctionToolInvoker):
    """Only for this class does the SDK ask a person whenever validation would change what a condition saw."""

    def __init__(self, tool: FunctionTool, function: Invoke) -> None:
        self._tool, self._function = tool, function

    def __agents_bind_function_tool__(self, function_tool: FunctionTool) -> "_Invoker":
        return self

    def prepare_arguments(self, input: str, tool_name: str) -> Any:  # noqa: A002
        return _prepared(self._tool, input, tool_name)

    def _get_wrapped_callable(self) -> Any:
        return self._tool.__wrapped__

    async def __call__(self, ctx: ToolContext[Any], input: str) -> Any:  # noqa: A002
        return await self._function(ctx, input)
