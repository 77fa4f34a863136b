"""Reads a paused thread as a tree: the graph's snapshot, and those of its paused subgraphs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import PregelTask, StateSnapshot

from hitl_client._io import BLOCKING, IO
from hitl_client.adapters.langgraph._internals import PUSH, TASKS
from hitl_client.adapters.langgraph._shape import Graph, place_of, tool_node_in


@dataclass
class Level:
    """The graph, or one paused subgraph that is a node of it."""

    path: str
    scope: str
    graph: Graph
    snapshot: StateSnapshot
    saved: CheckpointTuple
    inner: dict[str, "Level"] = field(default_factory=dict)

    def walk(self) -> Iterator["Level"]:
        yield self
        for level in self.inner.values():
            yield from level.walk()

    @property
    def tool_nodes(self) -> list[ToolNode]:
        return [node for one in self.graph.nodes.values() if (node := tool_node_in(one.bound))]

    def tool(self, name: str | None) -> BaseTool | None:
        return next(filter(None, (node.tools_by_name.get(name or "") for node in self.tool_nodes)), None)

    @property
    def ns(self) -> str:
        return str(self.snapshot.config["configurable"]["checkpoint_ns"])

    def input_of(self, task: PregelTask) -> Any:
        if task.path[0] == PUSH:  # a `Send` brings its own
            return self.saved.checkpoint["channel_values"][TASKS][task.path[1]].arg
        return self.snapshot.values

    def lost_nodes(self) -> Iterator[str]:
        """Those that the thread is due to go to, and the graph lacks. LangGraph would skip them silently."""
        due = [*self.saved.checkpoint["channel_values"].items()]
        due += [(channel, value) for _, channel, value in self.saved.pending_writes or ()]
        for channel, value in due:
            if channel == TASKS:
                sends = value if isinstance(value, list) else [value]
                lost = [send.node for send in sends if send.node not in self.graph.nodes]
            else:
                routes = channel.startswith("branch:to:") or (channel.startswith("join:") and value)
                lost = [channel.rpartition(":")[2]] if routes and channel not in self.graph.channels else []
            yield from (place_of(self.path, node) for node in lost)


async def read_levels(io: IO, graph: Graph, thread: str) -> Level | None:
    """None for an empty thread."""
    saver, config = graph.checkpointer, {"configurable": {"thread_id": thread}}
    assert isinstance(saver, BaseCheckpointSaver)

    async def read(path: str, scope: str, one: Graph, snapshot: StateSnapshot) -> Level | None:
        if snapshot.created_at is None:
            return None
        saved = (
            saver.get_tuple(snapshot.config) if io is BLOCKING else await saver.aget_tuple(snapshot.config)
        )
        assert saved
        level = Level(path, scope, one, snapshot, saved)
        for task in unfinished(snapshot):
            bound = one.nodes[task.name].bound
            if isinstance(bound, Pregel) and isinstance(task.state, StateSnapshot):
                inner = await read(place_of(path, task.name), task.id, bound, task.state)
                level.inner.update({task.id: inner} if inner else {})
        return level

    state: Any = graph.get_state if io is BLOCKING else graph.aget_state
    snapshot = state(config, subgraphs=True)
    return await read("", "", graph, snapshot if io is BLOCKING else await snapshot)


def unfinished(snapshot: StateSnapshot) -> list[PregelTask]:
    return [
        task
        for task in snapshot.tasks
        if task.interrupts or (task.name in snapshot.next and task.result is None)
    ]
