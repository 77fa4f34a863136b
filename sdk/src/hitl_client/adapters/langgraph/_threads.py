"""A graph's thread: invoking it once, and starting a new turn after one that ended while paused."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import StateSnapshot

from hitl_client._io import BLOCKING, IO
from hitl_client._last_check import same
from hitl_client._log import log
from hitl_client._records import Action, Run
from hitl_client.adapters._notices import describe_outcome
from hitl_client.adapters._streams import Stream
from hitl_client.adapters._tools import Misfit
from hitl_client.adapters._values import displayable
from hitl_client.adapters.langgraph._guard import GraphGuard
from hitl_client.adapters.langgraph._internals import top_config
from hitl_client.adapters.langgraph._messages import messages_in, open_calls, result_of
from hitl_client.adapters.langgraph._shape import Graph
from hitl_client.adapters.langgraph._snapshots import Level, read_levels, unfinished
from hitl_client.adapters.langgraph._store import Store, checkpoints_of

_NO_RESULT = "The turn ended without this call's result. It may have run, wholly or in part."


@dataclass(frozen=True)
class Thread:
    io: IO
    id: str
    graph: Graph  # with the checkpointer that holds the thread
    options: dict[str, Any]
    store: Store
    renamed: dict[str, str] = field(default_factory=dict)
    lasting: bool = False  # whether it is a conversation, with more turns to come

    async def run(
        self, graph: Graph, value: Any, guard: GraphGuard, stream: Stream | None, **metadata: str
    ) -> tuple[Level, Any]:
        """The thread as it then stands, and the graph's output."""
        ours: Any = {
            "configurable": {"thread_id": self.id, **top_config(guard, self.graph)},
            "metadata": metadata,
        }
        config = merge_configs(self.options.get("config"), ours)
        # With less than "sync", a sub-agent that has finished is forgotten when another pauses.
        options = {**self.options, "config": config, "durability": "sync"}
        memory = graph.checkpointer if isinstance(graph.checkpointer, InMemorySaver) else None
        earlier = checkpoints_of(memory, self.id) if memory else set()
        async with guard.invocation.open_claims.scope(self.io):
            output = await self._drive(graph, value, options, stream)
            root = await self.read()
            waiting = [task.id for task in unfinished(root.snapshot)]
            await guard.invocation.branches.close(self.io, waiting)
        if memory:
            self.store.compact(memory, self.id, earlier, waiting)
        return root, _output_of(root) if stream else output

    async def _drive(self, graph: Graph, value: Any, options: dict[str, Any], stream: Stream | None) -> Any:
        if not stream:
            if self.io is BLOCKING:
                return graph.invoke(value, **options)
            return await graph.ainvoke(value, **options)
        if self.io is BLOCKING:
            for event in graph.stream(value, **options | dict(stream.options)):
                stream.emit(event)
        else:
            async for event in graph.astream(value, **options | dict(stream.options)):
                stream.emit(event)
        return None

    async def read(self) -> Level:
        if level := await read_levels(self.io, self.graph, self.id):
            return level
        raise Misfit(f"the graph's checkpointer has no thread {self.id}")

    async def paused(self) -> Level | None:
        root = await read_levels(self.io, self.graph, self.id)
        return root if root and unfinished(root.snapshot) else None

    async def after_ended_turn(self, value: Any, run: Run | None, *, with_answer: bool) -> Any:
        """The new input, after a result for each call that the thread still has open, as models require."""
        if not (root := await self.paused()):
            return value
        if not (isinstance(value, dict) and "messages" in value):
            log.warning("Thread %s goes on from where an earlier turn paused.", self.id)
            return value
        # A new input drops what the step's finished tasks wrote, which this reading leaves out.
        state: Any = self.graph.get_state if self.io is BLOCKING else self.graph.aget_state
        saved = state(root.snapshot.config)
        saved = messages_in((saved if self.io is BLOCKING else await saved).values)
        finished = [
            one for one in messages_in(root.snapshot.values)[len(saved) :] if isinstance(one, ToolMessage)
        ]
        actions = list(run.actions) if run else []
        told: list[BaseMessage] = []
        private = {level.scope for level in root.walk() if "messages" not in level.graph.output_channels}
        for messages in _in_subgraphs(root.snapshot, saved, private):
            told += [*messages, *_results(open_calls(messages), actions)]
        told[:0] = [*finished, *_results(open_calls([*saved, *finished]), actions)]
        if with_answer and run and run.status == "completed" and isinstance(run.result, str):
            told.append(AIMessage(run.result))  # it was resumed in another process
        given = value["messages"]
        return {**value, "messages": [*told, *(given if isinstance(given, list) else [given])]}


def _output_of(root: Level) -> Any:
    values, keys = root.snapshot.values, root.graph.output_channels
    return values if isinstance(keys, str) else {key: values[key] for key in keys if key in values}


def _in_subgraphs(
    snapshot: StateSnapshot, saved: list[BaseMessage], private: set[str]
) -> Iterator[list[BaseMessage]]:
    """What each paused subgraph has added to the conversation. It would have handed that up at its end."""
    known = {one.id for one in saved} - {None}
    for task in unfinished(snapshot):
        # A task has a state also where its node's function calls the subgraph.
        if isinstance(task.state, StateSnapshot) and task.id not in private:
            messages = messages_in(task.state.values)
            if given := [place for place, one in enumerate(messages) if one.id in known]:
                yield messages[given[-1] + 1 :]
                yield from _in_subgraphs(task.state, messages, private)


def _results(calls: list[ToolCall], left: list[Action]) -> list[ToolMessage]:
    matched = [(call, _take(left, call)) for call in calls]
    # What no call matches was asked from inside one, as by a sub-agent.
    inside = "".join(f" {action.title}: {_outcome_text(action)}" for action in left)
    return [result_of(call, _outcome_text(one) if one else _NO_RESULT + inside) for call, one in matched]


def _outcome_text(action: Action) -> str:
    """Any other result than a message's content is recorded in a form that only the graph reads."""
    output = action.result.get("output") if isinstance(action.result, dict) else None
    return (
        "This call ran." if isinstance(output, dict) and "content" not in output else describe_outcome(action)
    )


def _take(actions: list[Action], call: ToolCall) -> Action | None:
    for action in actions:
        if same(
            action.document.get("original_payload") or action.document["payload"], displayable(call["args"])
        ):
            actions.remove(action)
            return action
    return None
