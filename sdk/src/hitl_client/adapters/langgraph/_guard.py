"""The hooks of one invocation. Each call of a ToolNode gets its own namespace, as a task does.

In LangGraph the calls of one ToolNode share their task's answers and its sub-agents' namespaces, all in the
order in which they happen to arrive, and those that have finished run again when another is resumed.
"""

import itertools
import threading
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime

from hitl_client._errors import AlreadyUsed, UnsafeShape
from hitl_client._io import IO
from hitl_client.adapters._notices import failed_before
from hitl_client.adapters.langgraph._internals import Scratchpad, current, intercepted, pad_in, with_pad
from hitl_client.adapters.langgraph._interrupt_claims import InterruptClaims
from hitl_client.adapters.langgraph._invocation import Invocation
from hitl_client.adapters.langgraph._messages import call_digest, result_of, turn_of
from hitl_client.adapters.langgraph._shape import Graph
from hitl_client.adapters.langgraph._static_interrupts import with_dynamic_interrupts
from hitl_client.adapters.langgraph._tool_calls import ToolCallDecisions
from hitl_client.adapters.langgraph._waits import Slot


class GraphGuard:
    """A first invocation has no decisions, and so no `calls` or `units`."""

    def __init__(
        self,
        invocation: Invocation,
        calls: ToolCallDecisions | None = None,
        units: InterruptClaims | None = None,
    ) -> None:
        self.invocation, self.calls, self.units = invocation, calls, units
        self.interrupt, self.busy = invocation.interrupt, invocation.branches.busy
        self.failed = invocation.open_claims.failed

    async def tool(self, pad: Scratchpad, name: str, given: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        with self.busy(pad):
            return await self.invocation.tools.run(pad, name, given, run)

    def sub_agent(
        self, pad: Scratchpad, graph: Graph, value: Any, options: dict[str, Any]
    ) -> tuple[Graph, dict[str, Any], int]:
        return (*with_dynamic_interrupts(graph, options), self.invocation.numbers.take(pad, graph, value))

    async def tool_node(self, pad: Scratchpad, node: ToolNode, invoke: Callable[[ToolNode], Any]) -> Any:
        step = _ToolStep(self, pad)
        with self.busy(pad):
            output = await invoke(intercepted(node, step.note, step.around_hooks, step.around_tool))
        step.pause_if_any_has()
        return output


class _ToolStep:
    """One invocation of a ToolNode."""

    def __init__(self, guard: GraphGuard, pad: Scratchpad) -> None:
        self._invocation, self._calls, self._units = guard.invocation, guard.calls, guard.units
        self._pad = pad
        self._undivided = any(task in pad.ns for task in guard.invocation.notes.undivided)
        self._slots: list[Slot] = []
        self._pauses: dict[str, GraphInterrupt] = {}
        self._lock = threading.Lock()

    def note(self, calls: list[ToolCall]) -> None:
        for call in calls:
            number = len(self._slots) if self._undivided else self._pad.subgraph_counter()
            own = f"{self._pad.ns}|{number}"
            ns = self._pad.ns if self._undivided or (number, len(calls)) == (0, 1) else own
            self._slots.append(Slot(f"{own}|{call_digest(call)}", ns, self._pad.graph, self._pad.node, call))

    def _slot_of(self, call: ToolCall) -> Slot:
        with self._lock:
            if not any(one.call is call and not one.started for one in self._slots):
                self.note([call])  # a subclass has added this call
            slot = next(one for one in self._slots if one.call is call and not one.started)
            slot.started = True
        return slot

    def _pad_of(self, slot: Slot) -> Scratchpad:
        graphs = itertools.count()

        def next_graph() -> int:
            slot.nested = True
            number = next(graphs)
            # Where the call has its task's namespace, the task's count is the one that tells graphs apart.
            counted_by_task = self._undivided or (slot.ns == self._pad.ns and number > 0)
            return self._pad.subgraph_counter() if counted_by_task else number

        stored = self._pad.stored if len(self._slots) == 1 else []
        units = (*self._pad.units, slot.key)
        return replace(
            self._pad, ns=slot.ns, slot=slot, units=units, stored=stored, subgraph_counter=next_graph
        )

    async def around_hooks(
        self, io: IO, run_one: Any, call: ToolCall, input_type: str, runtime: ToolRuntime[Any, Any]
    ) -> Any:
        slot = self._slot_of(call)

        async def work(config: RunnableConfig) -> Any:
            if self._calls:
                self._calls.route(slot, self._pad.step, turn_of(runtime.state))
            with current(config):
                return await run_one(call, input_type, replace(runtime, config=config))

        config = with_pad(runtime.config, self._pad_of(slot))
        guarded = partial(self._units.run, io, config, work, slot) if self._units else partial(work, config)
        try:
            result = await self._invocation.once(slot.key, guarded)
        except GraphInterrupt as pause:
            self._pauses[slot.key] = pause
            return result_of(call, "Paused.")
        except AlreadyUsed as used:
            if not (self._units and self._units.failed(slot.key, used.action)):
                raise
            return result_of(call, failed_before(used.action), status="error")
        self._invocation.open_claims.raise_if_unclaimed(slot.key)
        if self._undivided and slot.nested:  # leaving it out would shift its siblings' namespaces
            self._invocation.forget(slot.key)
        return result

    async def around_tool(
        self, io: IO, execute: Any, request: ToolCallRequest, input_type: str, config: RunnableConfig
    ) -> Any:
        pad = pad_in(config)
        assert pad
        slot = pad.slot
        assert slot

        def work(approved: ToolCallRequest) -> Any:
            slot.running = approved.tool_call
            return execute(approved, input_type, config)

        return await (self._calls.execute(io, pad, slot, request, work) if self._calls else work(request))

    def pause_if_any_has(self) -> None:
        """With what all of the calls ask, so that people get them at once."""
        paused = [(slot, self._pauses[slot.key].args[0]) for slot in self._slots if slot.key in self._pauses]
        for slot, interrupts in paused:
            if not interrupts and not (self._units and self._units.stopped):
                raise UnsafeShape(
                    f"The tool {slot.call['name']} pauses without saying what it waits for",
                    "Ask with HumanInTheLoopMiddleware or interrupt().",
                )
        if paused:
            raise GraphInterrupt(tuple(one for _, interrupts in paused for one in interrupts))
