"""Holds a claim around the *unit* that called `interrupt()`: the innermost tool call, or else the node."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.pregel import Pregel

from hitl_client._errors import HitlError, NotRun
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._last_check import Approvals, Call
from hitl_client._records import Action
from hitl_client.adapters._claims import Claims, ToolError
from hitl_client.adapters._values import displayable
from hitl_client.adapters.langgraph._internals import pad_in, task_id
from hitl_client.adapters.langgraph._invocation import Invocation
from hitl_client.adapters.langgraph._messages import result_of
from hitl_client.adapters.langgraph._shape import Graph, place_of
from hitl_client.adapters.langgraph._store import Store
from hitl_client.adapters.langgraph._waits import Settled, Slot

Work = Callable[[RunnableConfig], Awaitable[Any]]

_CHANGED = "When the graph went on, it did not ask this again, but something else."
_SKIPPED = "When the graph went on, the step ran to its end without asking this again."


class InterruptClaims:
    def __init__(
        self, claims: Claims, settled: Settled, stopped: Collection[str], invocation: Invocation, store: Store
    ) -> None:
        self._claims, self._invocation, self._store = claims, invocation, store
        self._settled = [(wait, action) for wait, action in settled if wait.call is None]
        self._places = {wait.place for wait, _ in settled}
        self.stopped = stopped

    def around_nodes(self, graph: Graph, path: str = "") -> Graph:
        nodes = dict(graph.nodes)
        for name, node in nodes.items():
            place, bound = place_of(path, name), node.bound
            if isinstance(bound, Pregel):
                bound = self.around_nodes(bound, place)
            nodes[name] = node.copy({"bound": bound})
            if place in self._places:
                # A cache could answer for the node with what another run was allowed to do.
                nodes[name] = node.copy({"bound": _GuardedNode(bound, self), "cache_policy": None})
        return graph.copy({"nodes": nodes})

    def failed(self, unit: str, action: Action) -> bool:
        """Whether `action` is the unit's own, and was tried without success."""
        own = any(wait.unit == unit and one.id == action.id for wait, one in self._settled)
        return own and action.status == "execute_failed"

    async def run(self, io: IO, config: RunnableConfig, work: Work, slot: Slot | None = None) -> Any:
        """Runs the call in `slot`, or else the task that `config` is for."""
        unit, call = (slot.key, slot.call) if slot else (task_id(config), None)
        if unit in self.stopped:
            raise GraphInterrupt
        if not (own := [(wait, action) for wait, action in self._settled if wait.unit == unit]):
            return await work(config)
        stop_unapproved = _StopUnapproved(own, self._invocation)
        callbacks = merge_configs(config, {"callbacks": [stop_unapproved]})["callbacks"]
        paused = False

        async def guarded() -> Any:
            nonlocal paused
            result = await catching(partial(work, {**config, "callbacks": callbacks}))
            if paused := isinstance(result, GraphInterrupt):
                await self._invocation.branches.close(io, [unit])
            return result

        def unused(action: Action) -> str | None:
            if self._invocation.was_given(action):
                return slot.refused if slot else None
            return _CHANGED if paused else _SKIPPED

        claim = partial(
            self._claims.holding_all,
            io,
            [action for _, action in own if action.approved],
            record=lambda result: None if slot and slot.refused else recorded(self._store, call, result),
            replay=partial(replayed, self._store, call),
            lost=partial(replayed, self._store, call, {}),
            unused=unused,
        )
        pad = pad_in(config)
        assert pad
        return raising(await self._invocation.open_claims.run(io, pad, claim, guarded))


class _GuardedNode(Runnable[Any, Any]):
    def __init__(self, bound: Runnable[Any, Any], units: InterruptClaims) -> None:
        self._bound, self._units = bound, units

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        async def work(guarded: RunnableConfig) -> Any:
            return self._bound.invoke(input, guarded, **kwargs)

        assert config
        return block(self._units.run(BLOCKING, config, work))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        assert config
        return await self._units.run(ASYNC, config, partial(self._bound.ainvoke, input, **kwargs))


class _StopUnapproved(BaseCallbackHandler):
    """Where a node asks about calls and then runs them itself, stops one that was rejected or edited.

    A tool may ask about its own call, and then hand it to a tool of the same name.
    """

    raise_error = run_inline = True

    def __init__(self, settled: Settled, invocation: Invocation) -> None:
        self._approvals, self._invocation = Approvals(), invocation
        self._asked = [(wait.name, action) for wait, action in settled if wait.name]
        self._allowed: dict[UUID | None, tuple[str, Json]] = {}
        for name, action in self._asked:
            self._approvals.add(action, name)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **kwargs: Any) -> None:
        name, arguments = call = serialized["name"], displayable(kwargs.get("inputs"))
        answered = [
            action.document.get("original_payload") or action.document["payload"]
            for tool, action in self._asked
            if tool == name and self._invocation.is_in_force(action)
        ]
        if not answered:
            return
        try:
            if self._allowed.get(kwargs.get("parent_run_id")) != call:
                self._approvals.take(Call(name, arguments))
            self._allowed[kwargs["run_id"]] = call
        except NotRun:
            if arguments in answered:
                raise HitlError(f"This call to {name} was not approved, so it was not run.") from None


async def catching(work: Callable[[], Awaitable[Any]]) -> Any:
    """LangGraph pauses and jumps by raising, and neither is a failure."""
    try:
        return await work()
    except GraphBubbleUp as signal:
        return signal


def raising(result: Any) -> Any:
    if isinstance(result, Exception):
        raise result
    return result


def recorded(store: Store, call: ToolCall | None, result: Any) -> Json:
    if isinstance(result, ToolMessage) and result.status == "error":
        raise ToolError(result.text)
    if call and isinstance(result, ToolMessage) and result.artifact is None:
        return {"content": displayable(result.content)}
    if isinstance(result, ParentCommand):
        return {"to_parent": store.freeze(result.args[0])}
    return {"paused_again": True} if isinstance(result, GraphBubbleUp) else {"update": store.freeze(result)}


def replayed(store: Store, call: ToolCall | None, record: Json) -> Any:
    if call and "content" in record:
        return result_of(call, record["content"])
    if record.get("to_parent"):
        return ParentCommand(store.thaw(record["to_parent"]))
    if record.get("update"):
        return store.thaw(record["update"])
    raise HitlError("An approved step ran in an earlier attempt and left no result, so it is not run again.")
