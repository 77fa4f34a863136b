"""Every use of the OpenAI Agents SDK's private names."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from agents import Agent, FunctionTool, RunContextWrapper, RunState, Tool, ToolApprovalItem, UserError
from agents._public_agent import get_public_agent
from agents._run_state_agent_identity import _iter_agent_graph
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.run_internal.tool_execution import (
    coerce_apply_patch_operations,
    coerce_shell_call,
    normalize_apply_patch_result,
)
from agents.run_state import _NestedApprovalOwner
from agents.tool import (
    _DEFAULT_FAILURE_HANDLED_ATTR,
    _FailureHandlingFunctionToolInvoker,
    _invoke_function_tool_with_metadata,
)
from agents.tool_context import ToolContext

from hitl_client.adapters._tools import Misfit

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
    """Where the SDK reads whether a hosted MCP call is approved, one that fails `may_stand` is undecided."""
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
    """A copy of the tool, which calls `function`. That applies the time limit, and reports it."""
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


# Nested runs: an agent that is called as a tool has a state of its own.


@dataclass(frozen=True)
class Waiting:
    """A call, and the state of the run that made it. `RunState.approve` would look for that by id."""

    item: ToolApprovalItem
    state: RunState[Any]

    @property
    def context(self) -> RunContextWrapper[Any]:
        assert self.state._context
        return self.state._context

    @property
    def key(self) -> tuple[int, str | None]:
        return key_of(self.context, self.item.call_id)


class _WithTwins(RunState[Any]):
    """The SDK gives up where nested runs wait on calls that are alike in every way, even in their id.

    It looks for a call's run only to see that the call is decided. All of them are, so any will do.
    """

    def _find_nested_approval_owner(self, approval_item: ToolApprovalItem, **how: Any) -> Any:
        try:
            return super()._find_nested_approval_owner(approval_item, **how)
        except UserError:
            for one in _nested_in(self):
                if self._approval_items_match(one.item, approval_item):
                    return _NestedApprovalOwner(one.state, one.item, None, "")
            raise


def key_of(context: RunContextWrapper[Any], call_id: str | None) -> tuple[int, str | None]:
    """Tells apart calls with one id in several runs of an agent. A run's tools share its approvals."""
    return id(context._approvals), call_id


def waiting_in(state: RunState[Any]) -> list[Waiting]:
    """In the order of `get_interruptions`. Calls that are alike in every way are paired in order."""
    nested, found = _nested_in(state), []
    for item in getattr(state._current_step, "interruptions", ()):
        alike = [at for at, one in enumerate(nested) if state._approval_items_match(one.item, item)]
        if alike:
            found.append(nested.pop(alike[0]))
        elif item.agent is state._current_agent:
            found.append(Waiting(item, state))
        else:  # the SDK only logs that it could not restore a nested run
            raise Misfit(f"the run of the agent {item.agent.name} can no longer be restored")
    return found


def _children(state: RunState[Any]) -> Iterator[tuple[str, RunState[Any]]]:
    """Its paused `as_tool` runs, each with the id of the call that began it."""
    for run in getattr(state._last_processed_response, "functions", ()):
        result = peek_agent_tool_run_result(run.tool_call, scope_id=state._agent_tool_state_scope_id)
        if result and result.interruptions:
            yield run.tool_call.call_id, result.to_state()


def _nested_in(state: RunState[Any]) -> list[Waiting]:
    return [one for _, child in _children(state) for one in waiting_in(child)]


def allow_twins(state: RunState[Any]) -> list[ToolApprovalItem]:
    """Returns the calls that have a twin."""
    twins = [one for _, child in _children(state) for one in allow_twins(child)]
    for item in state.get_interruptions():
        try:
            RunState._find_nested_approval_owner(state, item)
        except UserError:
            twins.append(item)
            state.__class__ = _WithTwins
    return twins


def keep_agent_tools_approved(state: RunState[Any]) -> None:
    """The SDK forgets that an agent's start was approved if a call inside it has the same id."""
    for call_id, child in _children(state):
        assert state._context
        state._context._restored_unbound_approval_call_ids.discard(call_id)
        keep_agent_tools_approved(child)
