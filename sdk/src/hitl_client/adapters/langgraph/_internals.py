"""Every use of LangGraph's and LangChain's private names, and the hooks that are built on them.

A sub-agent may be any graph in any closure, so copying the top graph cannot reach it. These hooks are on the
classes instead. They act only in a task that has our `Scratchpad`, which only a `DurableGraph` passes down.
"""

import copy
import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import AbstractContextManager, aclosing, closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, Protocol

from langchain.agents.middleware import human_in_the_loop
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import (
    CONFIG_KEY_READ,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_TASK_ID,
    PUSH,
    TASKS,
)
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph._internal._serde import build_serde_allowlist
from langgraph.config import get_config
from langgraph.errors import EmptyChannelError, GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import _get_all_injected_args
from langgraph.pregel import Pregel, _algo
from langgraph.pregel._runner import PregelRunner
from langgraph.pregel._write import ChannelWrite, ChannelWriteEntry
from langgraph.types import _interrupt_id

from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client.adapters.langgraph._shape import Graph
from hitl_client.adapters.langgraph._waits import Slot

__all__ = ["PUSH", "TASKS", "ChannelWrite", "ChannelWriteEntry", "build_serde_allowlist"]

Parse = Callable[[Any], tuple[tuple[Any, ...], dict[str, Any]]]

NO_ANSWER = object()
_END = object()

_parsing: ContextVar[tuple[BaseTool, Callable[[Any, Parse], Any]] | None] = ContextVar(
    "parsing", default=None
)


class Hooks(Protocol):
    def interrupt(self, pad: "Scratchpad", value: Any, caller: FrameType) -> Any:
        """What `interrupt(value)` returns, or `NO_ANSWER`."""

    async def tool_node(self, pad: "Scratchpad", node: ToolNode, invoke: Callable[[ToolNode], Any]) -> Any:
        """Replaces a ToolNode's `invoke`."""

    async def tool(self, pad: "Scratchpad", name: str, given: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        """Replaces a tool's `run`, where no ToolNode runs it under an approval."""

    def sub_agent(
        self, pad: "Scratchpad", graph: Graph, value: Any, options: dict[str, Any]
    ) -> tuple[Graph, dict[str, Any], int]:
        """For a graph that a task's code runs: what to stream in its place, how, and under which number."""

    def busy(self, pad: "Scratchpad") -> AbstractContextManager[None]:
        """Is held while a sub-agent works."""

    def failed(self, pad: "Scratchpad") -> None:
        """A task has failed for good, and LangGraph is about to cancel its siblings."""


@dataclass(frozen=True, kw_only=True)
class Scratchpad(PregelScratchpad):  # type: ignore[misc]  # mypy cannot see that its base is frozen
    """One attempt at a task, or at one call of a ToolNode. `resume` holds the answers given in it so far."""

    hooks: Hooks
    ns: str
    graph: str  # the namespace of the task's graph
    slot: Slot | None  # the innermost tool call that this is, or is inside
    units: tuple[str, ...]  # the tasks and tool calls that this is, or is inside
    level: Graph | None  # the graph that this task is, if it is the top graph or reached from it by nodes
    stored: list[Any]  # the answers that LangGraph kept by position
    used: list[Any] = field(init=False, default_factory=list)
    counted: list[str] = field(init=False, default_factory=list)  # each use of a counter, by its name

    def __post_init__(self) -> None:
        # LangGraph replaces the counter for a retry, which must not bypass this.
        object.__setattr__(self, "resume", [])
        object.__setattr__(self, "interrupt_counter", self._place_of_answer)
        for name in ("subgraph_counter", "call_counter"):
            object.__setattr__(self, name, functools.partial(self._count, name, getattr(self, name)))

    @property
    def own_slot(self) -> Slot | None:
        return self.slot if self.slot and self.slot.graph == self.graph else None

    @property
    def node(self) -> str:
        return _node_of(self.ns)

    @property
    def key(self) -> str:
        return self.own_slot.key if self.own_slot else self.ns

    def interrupt_id(self, answered: int | None = None) -> str:
        return _interrupt_id(self.ns, len(self.resume) if answered is None else answered)

    def _count(self, name: str, counter: Callable[[], int]) -> int:
        self.counted.append(name)
        return counter()

    def _place_of_answer(self) -> int:
        # `interrupt()` does not pass its value to this counter, so it is read from the caller's frame.
        frame = sys._getframe(1)
        assert frame.f_back
        answer = self.hooks.interrupt(self, frame.f_locals["value"], frame.f_back)
        if answer is NO_ANSWER:
            return sys.maxsize
        self.resume.append(answer)
        return next(place for place, one in enumerate(self.resume) if one is answer)


def top_config(hooks: Hooks, graph: Graph) -> dict[str, Any]:
    """What a graph's `configurable` needs for all of its tasks to get a `Scratchpad`."""
    never: Any = {"call_counter": int, "subgraph_counter": int, "interrupt_counter": int, "resume": []}
    nowhere: Any = {"ns": "", "graph": "", "slot": None, "units": (), "stored": [], "step": 0, "stop": 0}
    pad = Scratchpad(hooks=hooks, level=graph, get_null_resume=_none, **nowhere, **never)
    return {CONFIG_KEY_SCRATCHPAD: pad}


def with_pad(config: RunnableConfig, pad: Scratchpad) -> RunnableConfig:
    ours = {CONFIG_KEY_SCRATCHPAD: pad, "checkpoint_ns": pad.ns}
    return {**config, "configurable": {**config["configurable"], **ours}}


@contextmanager
def current(config: RunnableConfig) -> Iterator[None]:
    """Makes `config` the one that `interrupt()` and sub-agents find."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def task_id(config: RunnableConfig) -> str:
    return str(config["configurable"][CONFIG_KEY_TASK_ID])


def task_value(channel: str) -> Any:
    """From the state of the graph whose task is running, as the same objects that its node was given."""
    with suppress(KeyError, EmptyChannelError):
        return get_config()["configurable"][CONFIG_KEY_READ](channel)
    return None


def injected_arguments(tool: BaseTool) -> set[str]:
    return {*_get_all_injected_args(tool).all_injected_keys, *tool._injected_args_keys}


def calls_for(node: ToolNode, given: Any) -> list[Any]:
    with suppress(ValueError):
        return node._parse_input(given)[0]
    return []


@contextmanager
def parsing(tool: BaseTool, check: Callable[[Any, Parse], Any]) -> Iterator[None]:
    """`check(input, parse)` replaces the step between a tool's callbacks and its body."""
    token = _parsing.set((tool, check))
    try:
        yield
    finally:
        _parsing.reset(token)


def intercepted(
    node: ToolNode,
    on_calls: Callable[[list[Any]], object],
    around_hooks: Callable[..., Any],
    around_tool: Callable[..., Any],
) -> ToolNode:
    """A copy of the node. The two coroutines run outside and inside all of its `wrap_tool_call` hooks."""
    ours = copy.copy(node)

    def parse_input(given: Any) -> Any:
        parsed = node._parse_input(given)
        on_calls(parsed[0])
        return parsed

    def stand_in(io: IO, name: str, around: Callable[..., Any]) -> None:
        work = _as_coroutine(io, getattr(ours, name))
        vars(ours)[name] = _in_form(io, functools.partial(around, io, work))

    stand_in(BLOCKING, "_run_one", around_hooks)
    stand_in(ASYNC, "_arun_one", around_hooks)
    stand_in(BLOCKING, "_execute_tool_sync", around_tool)
    stand_in(ASYNC, "_execute_tool_async", around_tool)
    vars(ours).update(func=ours._func, afunc=ours._afunc, _parse_input=parse_input)
    return ours


def with_outer_hook(node: ToolNode, hook: Callable[..., Any]) -> ToolNode:
    """A copy of the node. `hook(method, inner, request, execute)` replaces its `wrap_tool_call`, `inner`."""
    ours = copy.copy(node)
    vars(ours).update(func=ours._func, afunc=ours._afunc)
    ours._wrap_tool_call = functools.partial(hook, "wrap_tool_call", node._wrap_tool_call)
    if node._awrap_tool_call or not node._wrap_tool_call:  # otherwise the blocking hook serves both
        ours._awrap_tool_call = functools.partial(hook, "awrap_tool_call", node._awrap_tool_call)
    return ours


def _as_coroutine(io: IO, function: Callable[..., Any]) -> Callable[..., Any]:
    async def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return call if io is BLOCKING else function


def _in_form(io: IO, function: Callable[..., Any]) -> Callable[..., Any]:
    return (lambda *args: block(function(*args))) if io is BLOCKING else function


def _none(consume: bool = False) -> None:
    return None


def pad_in(config: RunnableConfig | None = None) -> Scratchpad | None:
    for one in (config, var_child_runnable_config.get()):
        if pad := (one or {}).get("configurable", {}).get(CONFIG_KEY_SCRATCHPAD):
            return pad if isinstance(pad, Scratchpad) else None
    return None


def _scratchpad(original: Any, parent: Any, writes: Any, task: str, ns: str, *rest: Any, **more: Any) -> Any:
    plain = original(parent, writes, task, ns, *rest, **more)
    if not isinstance(parent, Scratchpad):
        return plain
    kept = {name: getattr(plain, name) for name in PregelScratchpad.__dataclass_fields__}
    node = parent.level.nodes.get(_node_of(ns)) if parent.level else None
    return Scratchpad(
        hooks=parent.hooks,
        ns=ns,
        graph=ns.rpartition("|")[0],
        slot=parent.slot,
        units=(*parent.units, task),
        level=node.bound if node and isinstance(node.bound, Pregel) else None,
        stored=plain.resume,
        **kept,
    )


def _node_of(ns: str) -> str:
    return ns.rpartition("|")[2].partition(":")[0]


def _stream(
    io: IO,
    original: Any,
    graph: Graph,
    input: Any,  # noqa: A002
    config: Any = None,
    **options: Any,
) -> Any:
    # A graph that is given a thread of its own is no part of the graph that calls it.
    pad = pad_in(config) and ensure_config(graph.config, config)["configurable"].get(CONFIG_KEY_SCRATCHPAD)
    if not isinstance(pad, Scratchpad) or pad.level:
        return original(graph, input, config, **options)
    graph, options, number = pad.hooks.sub_agent(pad, graph, input, options)
    ours = {CONFIG_KEY_SCRATCHPAD: replace(pad, subgraph_counter=lambda: number)}
    config = {**(config or {}), "configurable": {**(config or {}).get("configurable", {}), **ours}}
    return (_watched if io is BLOCKING else _awatched)(pad, original(graph, input, config, **options))


def _watched(pad: Scratchpad, events: Generator[Any, None, None]) -> Generator[Any, None, None]:
    with closing(events):
        while True:
            with pad.hooks.busy(pad):
                event = next(events, _END)
            if event is _END:
                return
            yield event


async def _awatched(pad: Scratchpad, events: AsyncGenerator[Any, None]) -> AsyncGenerator[Any, None]:
    async with aclosing(events):
        while True:
            with pad.hooks.busy(pad):
                event = await anext(events, _END)
            if event is _END:
                return
            yield event


def _invoke_tool_node(io: IO, original: Any, node: ToolNode, /, *args: Any, **more: Any) -> Any:
    def invoke(one: ToolNode) -> Any:
        return _as_coroutine(io, original)(one, *args, **more)

    if not (pad := pad_in(args[1] if len(args) > 1 else more.get("config"))):
        return original(node, *args, **more)
    return _in_form(io, pad.hooks.tool_node)(pad, node, invoke)


def _run_tool(io: IO, original: Any, tool: BaseTool, /, tool_input: Any, *args: Any, **more: Any) -> Any:
    pad, checked = pad_in(more.get("config")), _parsing.get()
    if not pad or (checked and checked[0] is tool):
        return original(tool, tool_input, *args, **more)
    run = functools.partial(_as_coroutine(io, original), tool, tool_input, *args, **more)
    given = tool._filter_injected_args(tool_input) if isinstance(tool_input, dict) else tool_input
    return _in_form(io, pad.hooks.tool)(pad, tool.name, given, run)


def _parse(original: Any, tool: BaseTool, tool_input: Any, tool_call_id: str | None) -> Any:
    parse = functools.partial(original, tool, tool_call_id=tool_call_id)
    checked = _parsing.get()
    return checked[1](tool_input, parse) if checked and checked[0] is tool else parse(tool_input)


def _commit(original: Any, runner: PregelRunner, task: Any, error: BaseException | None) -> None:
    original(runner, task, error)
    fatal = isinstance(error, Exception) and not isinstance(error, GraphBubbleUp)
    if fatal and task.name not in runner.node_error_handler_map and (pad := pad_in(task.config)):
        pad.hooks.failed(pad)


def _answer_message(original: Any, call: Any, decision: Any) -> Any:
    """The middleware would tell the model that the user said no, even to a timeout or a policy."""
    message = original(call, decision)
    if pad_in() and decision.get("message"):
        message.content = decision["message"]
    return message


def _wrap(owner: Any, name: str, hook: Callable[..., Any], *first: Any) -> None:
    original = getattr(owner, name)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return hook(*first, original, *args, **kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    ours = awaiting if inspect.iscoroutinefunction(original) else plain
    setattr(owner, name, functools.wraps(original)(ours))


@functools.cache
def install() -> None:
    _wrap(_algo, "_scratchpad", _scratchpad)
    _wrap(PregelRunner, "commit", _commit)
    _wrap(human_in_the_loop, "_answer_message", _answer_message)
    _wrap(BaseTool, "_to_args_and_kwargs", _parse)
    for io, prefix in ((BLOCKING, ""), (ASYNC, "a")):
        _wrap(BaseTool, f"{prefix}run", _run_tool, io)
        _wrap(ToolNode, f"{prefix}invoke", _invoke_tool_node, io)
        _wrap(Pregel, f"{prefix}stream", _stream, io)
