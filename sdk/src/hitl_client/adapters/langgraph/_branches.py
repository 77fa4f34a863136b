"""Tools and sub-agents that one node runs at once, as with `asyncio.gather` or `batch`."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.errors import GraphInterrupt

from hitl_client._errors import UnsafeShape
from hitl_client._io import ASYNC, IO
from hitl_client.adapters.langgraph._internals import Scratchpad
from hitl_client.adapters.langgraph._messages import digest, messages_in, transcript_of
from hitl_client.adapters.langgraph._shape import Graph, tool_node_in

_POLL_S = 0.02


class Branches:
    """When one branch of a `gather` pauses, its node ends, and the others keep running."""

    def __init__(self) -> None:
        self._busy = Counter[str]()
        self._closed: set[str] = set()
        self._lock = threading.Lock()

    def is_closed(self, pad: Scratchpad) -> bool:
        return not self._closed.isdisjoint(pad.units)

    @contextmanager
    def busy(self, pad: Scratchpad) -> Iterator[None]:
        with self._lock:
            if self.is_closed(pad):
                raise GraphInterrupt
            self._busy.update(pad.units)
        try:
            yield
        finally:
            with self._lock:
                self._busy.subtract(pad.units)

    async def close(self, io: IO, units: Collection[str]) -> None:
        """Waits for what paused units are running. The rest is left to the next invocation."""
        if io is ASYNC and units:
            await io.sleep(_POLL_S)  # a branch may be on its way to a thread
        while not self._close_if_idle(units):
            await io.sleep(_POLL_S)

    def _close_if_idle(self, units: Collection[str]) -> bool:
        with self._lock:
            if idle := not any(self._busy[unit] for unit in units):
                self._closed.update(units)
        return idle


class SubAgentNumbers:
    """LangGraph numbers a task's sub-agents as they start. Here each keeps its number, in whatever order.

    One whose input has changed, as a prompt with the time in it does, is known by its order alone.
    """

    def __init__(self, earlier: dict[str, dict[str, str]]) -> None:
        self._earlier = earlier
        self._taken = defaultdict[str, dict[str, str]](dict)
        self._lock = threading.Lock()

    def take(self, pad: Scratchpad, graph: Graph, value: Any) -> int:
        who = _identity(graph, value)
        own = [number for number, one in self._earlier.get(pad.key, {}).items() if one == who]
        with self._lock:
            taken = self._taken[pad.key]
            if any(taken.get(number, who) != who for number in own):
                raise UnsafeShape(
                    f"The node {pad.node} starts its sub-agents in another order each time",
                    "Start each from a `Send` or a ToolNode.",
                )
            number = str(pad.subgraph_counter())
            if (free := [one for one in own if one not in taken]) and number not in free:
                number = free[0]
            while number in taken:
                number = str(pad.subgraph_counter())
            taken[number] = who
        return int(number)

    def given(self) -> dict[str, dict[str, str]]:
        return self._earlier | {key: self._earlier.get(key, {}) | now for key, now in self._taken.items()}


def _identity(graph: Graph, value: Any) -> str:
    """Without the ids of messages, which are made up anew each time."""
    if isinstance(value, dict) and messages_in(value):
        value = {**value, "messages": transcript_of(value)}
    tools = [list(node.tools_by_name) for one in graph.nodes.values() if (node := tool_node_in(one.bound))]
    return digest([graph.name, list(graph.nodes), tools, value])
