"""Reads what a paused graph waits for, whatever the shape of its interrupts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from hitl_client._io import BLOCKING, IO
from hitl_client._json import Json
from hitl_client._records import Ask
from hitl_client.adapters._asks import kind_of, tool_ask
from hitl_client.adapters._claims import shown
from hitl_client.adapters.langgraph._shape import Graph, code_digest, place_of

Form = Literal["batched", "per_call", "inbox", "bare", "question", "pause"]

_STOCK_DESCRIPTION = "Tool execution requires approval"
_INBOX_NAMES = {"accept": "approve", "edit": "edit", "respond": "respond", "ignore": "reject"}


@dataclass(frozen=True, kw_only=True)
class Wait:
    """What one action stands for. Its fields are stored with the run."""

    form: Form
    path: str  # of the subgraph
    scope: str  # the id of the task that runs that subgraph
    node: str
    task: str
    interrupt: str | None = None
    allowed: Sequence[str] = ()
    name: str | None = None  # of the tool
    call: str | None = None  # set if a ToolNode runs the call, and so can hold the claim in the node's place
    turn: str | None = None  # the id of the message that holds the call, since some models reuse call ids
    had_tool: bool = False
    code: str | None = None

    @property
    def place(self) -> str:
        return place_of(self.path, self.node)

    @property
    def subject(self) -> tuple[str | None, ...]:
        return (self.scope, self.call) if self.call else (self.task, self.interrupt)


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
        return [node.bound for node in self.graph.nodes.values() if isinstance(node.bound, ToolNode)]

    def tool(self, name: str | None) -> BaseTool | None:
        return next(filter(None, (node.tools_by_name.get(name or "") for node in self.tool_nodes)), None)

    @property
    def turn(self) -> str | None:
        replies = [one for one in messages_in(self.snapshot.values) if isinstance(one, AIMessage)]
        return replies[-1].id if replies else None

    def open_calls(self) -> list[ToolCall]:
        """The model's latest tool calls that have no result yet, if a ToolNode is there to run them."""
        answered = set()
        for message in reversed(messages_in(self.snapshot.values) if self.tool_nodes else []):
            if isinstance(message, AIMessage):
                return [call for call in message.tool_calls if call["id"] and call["id"] not in answered]
            if isinstance(message, ToolMessage):
                answered.add(message.tool_call_id)
        return []

    def lost_nodes(self) -> Iterator[str]:
        """Those that the thread is due to go to, and the graph lacks. LangGraph would skip them silently."""
        due = [*self.saved.checkpoint["channel_values"].items()]
        due += [(channel, value) for _, channel, value in self.saved.pending_writes or ()]
        for channel, value in due:
            if channel == "__pregel_tasks":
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
        for task in _unfinished(snapshot):
            bound = one.nodes[task.name].bound
            if isinstance(bound, Pregel) and isinstance(task.state, StateSnapshot):
                inner = await read(place_of(path, task.name), task.id, bound, task.state)
                level.inner.update({task.id: inner} if inner else {})
        return level

    state: Any = graph.get_state if io is BLOCKING else graph.aget_state
    snapshot = state(config, subgraphs=True)
    return await read("", "", graph, snapshot if io is BLOCKING else await snapshot)


def waits_of(level: Level, outer: Sequence[Json] = ()) -> list[tuple[Wait, Ask]]:
    transcript = transcript_of(level.snapshot.values) or list(outer)
    tasks = _unfinished(level.snapshot)
    named = level.graph.interrupt_before_nodes
    only_named = named != "*" and any(task.name in named for task in tasks)
    found: list[tuple[Wait, Ask]] = []
    for task in tasks:
        inner = level.inner.get(task.id)
        if inner and (below := waits_of(inner, transcript)):
            found += below
            continue
        reader = _Reader(level, task, transcript)
        for interrupt in task.interrupts:
            found += reader.interrupted(interrupt)
        if not task.interrupts and (task.name in named or not only_named):
            asked = {wait.subject for wait, _ in found}
            found += [pair for pair in reader.paused() if pair[0].subject not in asked]
    return found


def _unfinished(snapshot: StateSnapshot) -> list[PregelTask]:
    return [
        task
        for task in snapshot.tasks
        if task.interrupts or (task.name in snapshot.next and task.result is None)
    ]


class _Reader:
    """Turns one unfinished task into waits and asks."""

    def __init__(self, level: Level, task: PregelTask, transcript: list[Json]) -> None:
        self._level, self._task, self._calls = level, task, level.open_calls()
        own = transcript_of(task.state.values) if isinstance(task.state, StateSnapshot) else None
        self._transcript = own or transcript
        self._node = level.graph.nodes[task.name]
        self._wait = Wait(
            form="pause",
            path=level.path,
            scope=level.scope,
            node=task.name,
            task=task.id,
            turn=level.turn,
            code=code_digest(self._node),
        )

    def interrupted(self, interrupt: Interrupt[Any]) -> list[tuple[Wait, Ask]]:
        wait, value = replace(self._wait, interrupt=interrupt.id), interrupt.value
        schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else None
        match value:
            case {"action_requests": [_, *_] as requests, "review_configs": [*configs]}:
                allowed = {config["action_name"]: config["allowed_decisions"] for config in configs}
                wait = replace(wait, form="batched")
                return [self._tool(replace(wait, allowed=allowed[one["name"]]), one) for one in requests]
            case {"type": "tool_approval", "name": str(), "args": dict()} if schema:
                return [self._tool(replace(wait, form="per_call", allowed=_decisions_in(schema)), value)]
        requests = value if isinstance(value, list) else [value]
        if requests and all(
            isinstance(one, dict) and {"action_request", "config"} <= one.keys() for one in requests
        ):
            return [self._inbox(wait, one) for one in requests]
        verb = "asks" if schema is not None else "asks to go on"
        ask = self._node_ask(f"{self._task.name} {verb}", value if isinstance(value, str) else None, value)
        return [
            (replace(wait, form="bare" if schema is None else "question"), replace(ask, answer_schema=schema))
        ]

    def paused(self) -> list[tuple[Wait, Ask]]:
        if isinstance(self._node.bound, ToolNode) and self._calls:
            wait = replace(self._wait, allowed=["approve", "edit", "reject"])
            return [self._tool(wait, call) for call in list(self._calls)]
        values = self._level.snapshot.values
        if self._task.path[0] == "__pregel_push":  # a `Send` brings its own input
            values = self._level.saved.checkpoint["channel_values"]["__pregel_tasks"][self._task.path[1]].arg
        if isinstance(values, dict) and messages_in(values):
            values = {key: value for key, value in values.items() if key != "messages"}
        preview = f"The graph is paused, and will go on with {self._wait.place}."
        return [(self._wait, self._node_ask(f"Go on with {self._task.name}", preview, values))]

    def _node_ask(self, title: str, preview: str | None, value: Any) -> Ask:
        payload = None if value is preview else shown(value)
        context = {"transcript": self._transcript}
        return Ask(kind_of(self._task.name), title, preview or title, payload=payload, context=context)

    def _tool(self, wait: Wait, request: Mapping[str, Any]) -> tuple[Wait, Ask]:
        name, arguments, named_id = request["name"], request["args"], request.get("tool_call_id")
        alike = (call for call in self._calls if (call["name"], call["args"]) == (name, arguments))
        call = next((call for call in alike if named_id in (None, call["id"])), None)
        if call:
            self._calls.remove(call)
        tool = self._level.tool(name) if call else None
        # The middleware's stock description repeats the arguments, and would contradict an edit.
        description = (request.get("description") or "").removesuffix(f"\n\nTool: {name}\nArgs: {arguments}")
        description = "" if description == _STOCK_DESCRIPTION else description
        wait = replace(wait, name=name, call=call["id"] if call else None, had_tool=tool is not None)
        return wait, self._call_ask(wait, arguments, description or (tool.description if tool else ""), tool)

    def _inbox(self, wait: Wait, request: Mapping[str, Any]) -> tuple[Wait, Ask]:
        allowed = [ours for theirs, ours in _INBOX_NAMES.items() if request["config"].get(f"allow_{theirs}")]
        call = request["action_request"]
        wait = replace(wait, form="inbox", allowed=allowed, name=call["action"])
        return wait, self._call_ask(wait, call["args"], request.get("description"), None)

    def _call_ask(self, wait: Wait, arguments: Any, description: str | None, tool: BaseTool | None) -> Ask:
        return tool_ask(
            wait.name or "",
            shown(arguments),
            self._transcript,
            description=description,
            schema=_schema_of(tool) if tool else None,
            editable="edit" in wait.allowed,
            question="respond" in wait.allowed and {"approve", "edit"}.isdisjoint(wait.allowed),
        )


def _schema_of(tool: BaseTool) -> Json:
    """Without injected arguments, as the model sees it."""
    schema: Any = tool.tool_call_schema
    return schema if isinstance(schema, dict) else getattr(schema, "model_json_schema", schema.schema)()


def _decisions_in(schema: Mapping[str, Json]) -> list[str]:
    if "discriminator" in schema:
        return list(schema["discriminator"]["mapping"])
    return [schema["properties"]["type"]["const"]]


def messages_in(values: Any) -> list[BaseMessage]:
    held = values.get("messages") if isinstance(values, dict) else values
    return [one for one in held if isinstance(one, BaseMessage)] if isinstance(held, Sequence) else []


def transcript_of(values: Any) -> list[Json]:
    """Without system messages and tools' artifacts, which are often built from the run's context."""
    transcript = []
    for message in messages_in(values):
        entry = {"role": {"human": "user", "ai": "assistant"}.get(message.type, message.type)}
        entry["content"] = shown(message.content)
        for extra in ("name", "tool_call_id", "tool_calls"):
            if value := getattr(message, extra, None):
                entry[extra] = shown(value)
        if not isinstance(message, SystemMessage):
            transcript.append(entry)
    return transcript
