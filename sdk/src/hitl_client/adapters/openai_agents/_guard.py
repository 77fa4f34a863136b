"""Gives a run guarded copies of its gated tools, so that each call passes the last check.

Handoffs and agent tools hold on to their agents, sandbox agents run as clones, and MCP tools are made on
demand, so a copy of the agent would not do. `get_all_tools` is wrapped, and changes nothing in other runs.
"""

import copy
import functools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    HostedMCPTool,
    ShellTool,
    Tool,
    ToolApprovalItem,
)

from hitl_client._errors import UnsafeShape
from hitl_client._io import ASYNC
from hitl_client.adapters.openai_agents._calls import CallsToTool, ParkedCalls
from hitl_client.adapters.openai_agents._function_tools import guarded_function
from hitl_client.adapters.openai_agents._internals import (
    agents_behind,
    agents_from,
    filter_hosted_approvals,
    get_public_agent,
)
from hitl_client.adapters.openai_agents._native_tools import guarded_native

_current: ContextVar["ToolGuard | None"] = ContextVar("tool_guard", default=None)


class ToolGuard:
    """The guarded tools of one invocation."""

    def __init__(self, agent: Agent[Any], calls: ParkedCalls) -> None:
        self.calls = calls
        self.functions: dict[tuple[int, str | None], FunctionTool] = {}  # by agent and name
        self._known: set[str] = set()
        self._guarded: dict[tuple[int, int], tuple[Tool, Tool]] = {}
        self._unsafe: UnsafeShape | None = None
        _wrap_lookup(Agent)
        filter_hosted_approvals(_a_person_approved)
        self._register(agents_from(agent))

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            if self._unsafe:  # the SDK turns an error inside a tool into a result
                raise self._unsafe

    def tools_of(self, agent: Agent[Any], tools: list[Tool]) -> list[Tool]:
        if self._unsafe:
            raise self._unsafe
        agent = get_public_agent(agent)
        if agent.name in self._known:
            self._register([behind for tool in tools for behind in agents_behind(tool)])
        return [self._once_guarded(agent, tool) for tool in tools]

    def _register(self, agents: list[Agent[Any]]) -> None:
        for agent in agents:
            self._known.add(agent.name)
            _wrap_lookup(type(agent))

    def _once_guarded(self, agent: Agent[Any], tool: Tool) -> Tool:
        """The SDK compares tools by identity. A subclass's lookup can pass through here twice."""
        if (id(agent), id(tool)) not in self._guarded:
            pair = tool, self._guard(agent, tool)
            self._guarded |= {(id(agent), id(one)): pair for one in pair}
        return self._guarded[id(agent), id(tool)][1]

    def _guard(self, agent: Agent[Any], tool: Tool) -> Tool:
        if isinstance(tool, HostedMCPTool) and tool.on_approval_request:
            self._unsafe = UnsafeShape(
                f"The hosted MCP server {tool.tool_config['server_label']} is approved by a callback",
                "Remove on_approval_request, and list calls that need no person under require_approval.",
            )
            raise self._unsafe
        if not isinstance(tool, (FunctionTool, ShellTool, ApplyPatchTool, CustomTool)):
            return tool
        calls = CallsToTool(self.calls, agent, getattr(tool, "qualified_name", tool.name))
        needs = tool.runtime_needs_approval() if isinstance(tool, CustomTool) else tool.needs_approval
        if isinstance(tool, FunctionTool):
            self.functions[id(agent), calls.name] = tool
        if needs is False and not calls.parked:
            return tool
        if agent.name not in self._known:
            tool = copy.copy(tool)
            tool.needs_approval = functools.partial(self._refuse_to_wait, calls, needs)
            return tool
        if isinstance(tool, FunctionTool):
            return guarded_function(tool, calls)
        return guarded_native(tool, calls)

    async def _refuse_to_wait(self, calls: CallsToTool, needs: Any, *about: Any) -> bool:
        if not (await ASYNC.call(needs, *about) if callable(needs) else needs):
            return False
        self._unsafe = UnsafeShape(
            f"The agent {calls.agent.name} is run by a tool's own code, where {calls.name} cannot be parked",
            "Reach that agent with as_tool() or handoff().",
        )
        raise self._unsafe


def _a_person_approved(hosted: ToolApprovalItem) -> bool:
    """True also outside an adapter. The provider runs the call, so a hook's approval must not reach it."""
    guard = _current.get()
    return not guard or hosted.call_id in guard.calls.hosted


def _wrap_lookup(kind: type[Agent[Any]]) -> None:
    look_up: Callable[..., Awaitable[list[Tool]]] = kind.get_all_tools
    if hasattr(look_up, "_hitl"):
        return

    @functools.wraps(look_up)
    async def get_all_tools(self: Agent[Any], *args: Any, **keywords: Any) -> list[Tool]:
        tools, guard = await look_up(self, *args, **keywords), _current.get()
        return guard.tools_of(self, tools) if guard else tools

    vars(get_all_tools)["_hitl"] = True
    kind.get_all_tools = get_all_tools  # type: ignore[method-assign, assignment]
