"""A copy of the graph in which what was asked about runs only under its claim.

The claim is held around a tool call where a ToolNode runs it, and otherwise around the node that waited.
"""

import copy
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.pregel import Pregel
from langgraph.types import Command

from hitl_client._errors import HitlError
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._records import Action
from hitl_client.adapters._claims import Claims, ToolError, notice, ordinary, refusal, shown
from hitl_client.adapters.langgraph._shape import Graph, place_of, rebuilt
from hitl_client.adapters.langgraph._store import Store
from hitl_client.adapters.langgraph._waits import Wait

Settled = Sequence[tuple[Wait, Action]]


class Guards:
    def __init__(self, claims: Claims, settled: Settled, stopped: Sequence[str], store: Store) -> None:
        self._claims, self._settled, self._stopped, self._store = claims, settled, stopped, store

    def around(self, graph: Graph) -> Graph:
        return self._around_nodes(rebuilt(graph, self._guard_tool_nodes), "")

    def _guard_tool_nodes(self, path: str, graph: Graph) -> dict[str, Any]:
        nodes = dict(graph.nodes)
        for name, node in nodes.items():
            if isinstance(node.bound, ToolNode):
                nodes[name] = node.copy({"bound": self._tool_node(path, node.bound)})
        return {"nodes": nodes}

    def _around_nodes(self, graph: Graph, path: str) -> Graph:
        nodes = dict(graph.nodes)
        for name, node in nodes.items():
            place, bound = place_of(path, name), node.bound
            if isinstance(bound, Pregel):
                bound = self._around_nodes(bound, place)
            nodes[name] = node.copy({"bound": bound})
            if any(wait.place == place for wait, _ in self._settled):
                # A cache could answer for the node with what another run was allowed to do.
                nodes[name] = node.copy({"bound": _GuardedNode(bound, self._node), "cache_policy": None})
        return graph.copy({"nodes": nodes})

    def _tool_node(self, path: str, original: ToolNode) -> ToolNode:
        """Guards the innermost step, so that no middleware can change a call, or repeat it, afterwards."""

        def execute(request: ToolCallRequest, *rest: Any) -> Any:
            async def work(approved: ToolCallRequest) -> Any:
                return original._execute_tool_sync(approved, *rest)

            return block(self._call(BLOCKING, path, request, work))

        async def aexecute(request: ToolCallRequest, *rest: Any) -> Any:
            return await self._call(
                ASYNC, path, request, lambda one: original._execute_tool_async(one, *rest)
            )

        node = copy.copy(original)
        vars(node).update(func=node._func, afunc=node._afunc)
        vars(node).update(_execute_tool_sync=execute, _execute_tool_async=aexecute)
        return node

    def _action_for(self, path: str, request: ToolCallRequest) -> Action | None:
        call = request.tool_call
        found = [pair for pair in self._settled if (pair[0].path, pair[0].call) == (path, call["id"])]
        found = [pair for pair in found if pair[0].call and pair[0].name == call["name"]]
        if len(found) > 1:  # one subgraph runs several times at once, and its model reuses ids
            found = [pair for pair in found if pair[0].scope in _namespace(request.runtime.config)]
            if len(found) != 1:
                raise HitlError(f"Several calls to {call['name']} have the id {call['id']}, so none is run.")
        return found[0][1] if found else None

    async def _call(
        self, io: IO, path: str, request: ToolCallRequest, work: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        call, action = request.tool_call, self._action_for(path, request)
        if action is None:
            return await work(request)
        say = partial(ToolMessage, name=call["name"], tool_call_id=call["id"])
        # The middleware answers these itself, unless it has been removed or its `when` has changed its mind.
        if not action.approved:
            return say(refusal(action), status="error")
        decision = action.approval()
        if decision.answer is not None:
            return say(decision.answer)

        arguments = ordinary(decision.payload)
        unannounced = bool(decision.edited) and arguments != call["args"]  # the middleware announces its own
        approved = request.override(tool_call={**call, "args": arguments})
        result = await self._claims.call(
            io,
            action,
            partial(_catching, partial(work, approved)),
            record=self._record_call,
            replay=lambda recorded: (
                say(recorded["content"]) if "content" in recorded else self._replay(recorded)
            ),
            say=partial(say, status="error"),
        )
        return _with_notice(_raising(result), call["id"], notice(decision, of_edit=unannounced))

    async def _node(
        self, io: IO, config: RunnableConfig, work: Callable[[RunnableConfig], Awaitable[Any]]
    ) -> Any:
        task = config["configurable"]["__pregel_task_id"]
        if task in self._stopped:
            raise GraphInterrupt
        own = [(wait, action) for wait, action in self._settled if wait.task == task and not wait.call]
        if not own:
            return await work(config)
        config = merge_configs(config, {"callbacks": [_Veto(own)]})
        approved = [action for _, action in own if action.approved]
        result = await self._claims.under(
            io,
            approved,
            partial(_catching, partial(work, config)),
            record=self._record,
            replay=self._replay,
            lost=partial(self._replay, {}),
        )
        return _raising(result)

    def _record_call(self, result: Any) -> Json:
        if not isinstance(result, ToolMessage):
            return self._record(result)
        if result.status == "error":
            raise ToolError(result.text)
        return {"content": shown(result.content)} if result.artifact is None else self._record(result)

    def _record(self, result: Any) -> Json:
        if isinstance(result, ParentCommand):
            return {"to_parent": self._store.freeze(result.args[0])}
        return (
            {"paused_again": True}
            if isinstance(result, GraphBubbleUp)
            else {"update": self._store.freeze(result)}
        )

    def _replay(self, recorded: Json) -> Any:
        if recorded.get("to_parent"):
            return ParentCommand(self._store.thaw(recorded["to_parent"]))
        if recorded.get("update"):
            return self._store.thaw(recorded["update"])
        raise HitlError(
            "An approved step ran in an earlier attempt and left no result, so it is not run again."
        )


class _GuardedNode(Runnable[Any, Any]):
    def __init__(self, bound: Runnable[Any, Any], guard: Callable[..., Any]) -> None:
        self._bound, self._guard = bound, guard

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        async def work(guarded: RunnableConfig) -> Any:
            return self._bound.invoke(input, guarded, **kwargs)

        return block(self._guard(BLOCKING, config, work))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        return await self._guard(ASYNC, config, partial(self._bound.ainvoke, input, **kwargs))


class _Veto(BaseCallbackHandler):
    """Stops a tool deep inside a node, where no guard reaches, from running a call that was turned down."""

    raise_error = run_inline = True

    def __init__(self, settled: Settled) -> None:
        asked = [
            (wait.name, action.document.get("original_payload") or action.document["payload"])
            for wait, action in settled
        ]
        kept = [(wait.name, action.approval().payload) for wait, action in settled if action.approved]
        self._refused = [call for call in asked if call[0] and call not in kept]

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **kwargs: Any) -> None:
        if (serialized["name"], shown(kwargs.get("inputs"))) in self._refused:
            raise HitlError(f"This call to {serialized['name']} was not approved, so it was not run.")


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"]["checkpoint_ns"])


async def _catching(work: Callable[[], Awaitable[Any]]) -> Any:
    """LangGraph pauses and jumps by raising, and neither is a failure."""
    try:
        return await work()
    except GraphBubbleUp as signal:
        return signal


def _raising(result: Any) -> Any:
    if isinstance(result, GraphBubbleUp):
        raise result
    return result


def _with_notice(result: Any, call_id: str | None, text: str) -> Any:
    if not text:
        return result
    if isinstance(result, list):
        return [_with_notice(one, call_id, text) for one in result]
    if isinstance(result, Command) and isinstance(result.update, dict) and "messages" in result.update:
        messages = _with_notice(result.update["messages"], call_id, text)
        return replace(result, update={**result.update, "messages": messages})
    if not isinstance(result, ToolMessage) or result.tool_call_id != call_id:
        return result
    if isinstance(result.content, str):
        return result.model_copy(update={"content": f"{text}\n\n{result.content}"})
    return result.model_copy(update={"content": [{"type": "text", "text": text}, *result.content]})
