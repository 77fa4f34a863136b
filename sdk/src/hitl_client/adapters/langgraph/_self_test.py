"""Checks, on a small graph, that the installed LangGraph still calls every hook."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from importlib import metadata
from types import FrameType
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from langsmith import tracing_context

from hitl_client._errors import ConfigurationError, describe
from hitl_client._io import IO
from hitl_client.adapters.langgraph import _internals
from hitl_client.adapters.langgraph._shape import Graph

_PACKAGES = ("langgraph", "langgraph-prebuilt", "langchain", "langchain-core")
_STEPS = ["sub-agent", "ToolNode", "hooks", "call", "arguments", "interrupt", "tool"]


@functools.cache
def install() -> None:
    """Installs the hooks. One that is bypassed would let a call run unchecked, so that is an error."""
    try:
        _internals.install()
        with ThreadPoolExecutor(1) as thread:  # away from the caller's event loop and callbacks
            thread.submit(_probe).result()
    except Exception as error:
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in _PACKAGES)
        raise ConfigurationError(
            f"hitl_client cannot guard calls in {versions} ({describe(error)}). Upgrade hitl_client, "
            "or install the versions that it names: pip install './sdk[langgraph]'"
        ) from error


def _probe() -> None:
    inner = StructuredTool.from_function(lambda: "", name="inner", description="Does nothing.")
    outer = StructuredTool.from_function(
        lambda: inner.invoke(interrupt({})), name="outer", description="Asks."
    )
    agent = StateGraph(MessagesState).add_node(ToolNode([outer])).add_edge(START, "tools").compile()
    graph = StateGraph(MessagesState).add_node("agent", agent.with_retry(stop_after_attempt=1))
    run = graph.add_edge(START, "agent").compile()
    value: Any = {"messages": [AIMessage("", tool_calls=[{"id": "1", "name": "outer", "args": {}}])]}
    with tracing_context(enabled=False):
        for invoke in (run.invoke, lambda *args: asyncio.run(run.ainvoke(*args))):
            hooks = _RecordingHooks(outer)
            invoke(value, {"configurable": _internals.top_config(hooks, run)})
            if missed := [step for step in _STEPS if step not in hooks.seen]:
                raise LookupError(f"nothing reached the hook for {missed[0]}")


class _RecordingHooks:
    def __init__(self, checked: BaseTool) -> None:
        self._checked = checked
        self.seen: set[str] = set()

    def interrupt(self, pad: _internals.Scratchpad, value: Any, caller: FrameType) -> Any:
        self.seen.add("interrupt")
        return value

    def busy(self, pad: _internals.Scratchpad) -> AbstractContextManager[None]:
        return nullcontext()

    def failed(self, pad: _internals.Scratchpad) -> None:
        """Nothing fails here. Without this hook, a failure would only cut its siblings short."""

    def sub_agent(self, pad: _internals.Scratchpad, graph: Graph, value: Any, options: dict[str, Any]) -> Any:
        self.seen.add("sub-agent")
        return graph, options, 0

    async def tool(
        self, pad: _internals.Scratchpad, name: str, given: Any, run: Callable[[], Awaitable[Any]]
    ) -> Any:
        self.seen.add("tool")
        return await run()

    async def tool_node(self, pad: _internals.Scratchpad, node: ToolNode, invoke: Any) -> Any:
        async def around(step: str, io: IO, work: Any, *args: Any) -> Any:
            self.seen.add(step)
            with _internals.parsing(self._checked, self._parse):
                return await work(*args)

        arounds = (functools.partial(around, step) for step in ("hooks", "call"))
        return await invoke(_internals.intercepted(node, lambda calls: self.seen.add("ToolNode"), *arounds))

    def _parse(self, given: Any, parse: _internals.Parse) -> Any:
        self.seen.add("arguments")
        return parse(given)
