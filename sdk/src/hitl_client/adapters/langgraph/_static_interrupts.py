"""Turns a sub-agent's `interrupt_before` and `interrupt_after` into `interrupt()` calls.

Such a pause leaves no trace in the graph that called the sub-agent, and resuming that graph would pass it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import EphemeralValue
from langgraph.constants import TAG_HIDDEN
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from hitl_client._errors import NotRun
from hitl_client.adapters.langgraph._internals import (
    ChannelWrite,
    ChannelWriteEntry,
    current,
    task_value,
    with_outer_hook,
)
from hitl_client.adapters.langgraph._messages import open_calls, without_messages
from hitl_client.adapters.langgraph._shape import Graph

_AFTER_PAUSE = "hitl:after_pause"  # set for one step
_MARK = ChannelWrite((ChannelWriteEntry(_AFTER_PAUSE, True),))


def with_dynamic_interrupts(graph: Graph, options: dict[str, Any]) -> tuple[Graph, dict[str, Any]]:
    """A graph, and keywords for its `stream`, that ask wherever these would pause."""
    before = options.get("interrupt_before") or graph.interrupt_before_nodes
    after = options.get("interrupt_after") or graph.interrupt_after_nodes
    if not before and not after:
        return graph, options
    nodes = dict(graph.nodes)
    for name, node in graph.nodes.items():
        if TAG_HIDDEN in (node.tags or ()):
            continue
        is_held = partial(_is_held, always=before == "*" or name in before)
        bound = node.bound
        bound = _asking_each(bound, is_held) if isinstance(bound, ToolNode) else _Asking(name, bound, is_held)
        writers = [*node.writers, _MARK] if after == "*" or name in after else node.writers
        nodes[name] = node.copy({"bound": bound, "writers": writers})
    channels = {**graph.channels, _AFTER_PAUSE: EphemeralValue(bool, guard=False)}
    never: dict[str, Any] = {"interrupt_before_nodes": (), "interrupt_after_nodes": ()}
    copied = graph.copy({"nodes": nodes, "channels": channels, **never})
    return copied, {**options, "interrupt_before": None, "interrupt_after": None}


def _is_held(*, always: bool) -> bool:
    return always or bool(task_value(_AFTER_PAUSE))


def _asking_each(node: ToolNode, is_held: Callable[[], bool]) -> ToolNode:
    """A copy whose outermost hook asks about each call."""

    def review(request: ToolCallRequest) -> HumanInTheLoopMiddleware[Any, Any, Any]:
        how: Any = {"allowed_decisions": ["approve", "edit", "reject"]}
        held = {request.tool_call["name"]: how} if is_held() else {}
        return HumanInTheLoopMiddleware(held, interrupt_mode="per_call")

    def hook(method: str, own: Any, request: ToolCallRequest, execute: Any) -> Any:
        return getattr(review(request), method)(request, (lambda one: own(one, execute)) if own else execute)

    return with_outer_hook(node, hook)


class _Asking(Runnable[Any, Any]):
    def __init__(self, node: str, bound: Runnable[Any, Any], is_held: Callable[[], bool]) -> None:
        self._node, self._bound, self._is_held = node, bound, is_held

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        self._ask(input, config or {})
        return self._bound.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        self._ask(input, config or {})
        return await self._bound.ainvoke(input, config, **kwargs)

    def _ask(self, state: Any, config: RunnableConfig) -> None:
        with current(config):
            if not self._is_held():
                return
            calls = [{"name": call["name"], "args": call["args"]} for call in open_calls(state)]
            request = {"next": self._node, "state": without_messages(state), "tool_calls": calls}
            if interrupt(request) is not True:  # it is what `on_reject` gave, for the outer node
                raise NotRun(f"The sub-agent's node {self._node} was not approved.")
