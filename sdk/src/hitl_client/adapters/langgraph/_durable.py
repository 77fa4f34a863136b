"""`DurableGraph`: start a graph, park it when it pauses, check it and resume it."""

import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property, partial
from typing import Any, Unpack

from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, GraphOutput

from hitl_client._client import Client, api_of
from hitl_client._errors import CannotLoad, ConfigurationError, InvalidValue, UnsafeShape
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._log import log
from hitl_client._records import Action, Run
from hitl_client._workflow import Workflow
from hitl_client.adapters._claims import Claims
from hitl_client.adapters._core import Adapter, Ended, Paused, StartOptions, Turn
from hitl_client.adapters._outcomes import Outcome
from hitl_client.adapters._streams import Stream, astreamed, streamed
from hitl_client.adapters._tools import Misfit, ToolOptions
from hitl_client.adapters._values import displayable
from hitl_client.adapters.langgraph import _compatibility, _self_test
from hitl_client.adapters.langgraph._answers import OnReject, answer
from hitl_client.adapters.langgraph._guard import GraphGuard
from hitl_client.adapters.langgraph._interrupt_claims import InterruptClaims
from hitl_client.adapters.langgraph._interrupts import waits_of
from hitl_client.adapters.langgraph._invocation import Invocation, Notes
from hitl_client.adapters.langgraph._messages import messages_in
from hitl_client.adapters.langgraph._shape import Graph, differences, names_now, shape, with_old_names
from hitl_client.adapters.langgraph._snapshots import Level, read_levels
from hitl_client.adapters.langgraph._store import Store, copy_thread
from hitl_client.adapters.langgraph._threads import Thread
from hitl_client.adapters.langgraph._tool_calls import ToolCallDecisions
from hitl_client.adapters.langgraph._waits import Settled

_MAX_UNUSED_ANSWERS = 3


class DurableGraph(Adapter[Graph]):
    """A compiled graph whose interrupts park it on the server, and the workflow that resumes it.

    `options(data)` returns keywords for the graph's `invoke`, such as `context`, in each process.
    `on_finish(outcome)` is called wherever the graph completes, and `on_end(outcome)` for every ending.
    `tools` says how each tool's calls, or node's requests, are shown. `on_reject` maps a node that handles a
    no to a function from the rejected action to what its `interrupt()` returns. `types` are classes, beyond
    those in the state's schema, that a parked state may hold.
    """

    _framework = _distribution = "langgraph"

    def __init__(
        self,
        name: str,
        graph: Graph,
        *,
        version: int | str = 1,
        options: Callable[[Any], Any] | None = None,
        on_finish: Callable[[Outcome], Any] | None = None,
        on_end: Callable[[Outcome], Any] | None = None,
        on_reject: OnReject | None = None,
        tools: Mapping[str, ToolOptions] | None = None,
        types: Iterable[type] = (),
        client: Client | None = None,
    ) -> None:
        if not hasattr(graph, "checkpointer"):
            raise ConfigurationError(f"{name} needs a compiled graph: call compile() first.")
        super().__init__(
            name,
            graph,
            version=version,
            options=options,
            on_finish=on_finish,
            on_end=on_end,
            tools=tools,
            client=client,
        )
        _self_test.install()
        self._graph = graph
        self._on_reject = dict(on_reject or {})
        self._store = Store(graph, types)
        saver = graph.checkpointer
        self._memory = saver if isinstance(saver, InMemorySaver) else None
        self._has_durable_saver = isinstance(saver, BaseCheckpointSaver) and self._memory is None
        self._unnamed: dict[str, str] | None = None

    def migrate(
        self,
        old: int | str,
        new: int | str,
        *,
        renamed: Mapping[str, str] | None = None,
        update: Callable[[Any], Mapping[str, Any]] | None = None,
    ) -> None:
        """Declares that runs parked at version `old` may go on in the graph of version `new`. These chain.

        `renamed` maps nodes' old names to their new ones. `update(values)` returns an update to the state.
        """

        def migrated(parked: Json) -> Json:
            agent = parked["agent"]
            names = {**agent["renamed"], **(renamed or {})}
            updates = [*agent.get("updates", ()), *filter(None, [update])]
            return {**parked, "agent": {**agent, "shape": None, "renamed": names, "updates": updates}}

        Workflow.migration(self, old, new)(migrated)

    def invoke(
        self, value: Any, /, *, thread_id: str | None = None, **starting: Unpack[StartOptions]
    ) -> Outcome:
        """Runs the graph until it ends or needs a person. `data` is JSON that stays with the run.

        If the thread's last turn is still parked, this raises `ConversationParked`, unless `if_parked` is
        "withdraw".
        """
        return block(self._start_turn(value, thread_id, starting, BLOCKING, None))

    async def ainvoke(
        self, value: Any, /, *, thread_id: str | None = None, **starting: Unpack[StartOptions]
    ) -> Outcome:
        """As `invoke`, in async code."""
        return await self._start_turn(value, thread_id, starting, ASYNC, None)

    def stream(
        self,
        value: Any,
        /,
        *,
        thread_id: str | None = None,
        stream_mode: Any = None,
        subgraphs: bool = False,
        **starting: Unpack[StartOptions],
    ) -> Generator[Any, None, None]:
        """As `invoke`, yielding what the graph's own `stream` does, and then the `Outcome`."""
        how = {"stream_mode": stream_mode, "subgraphs": subgraphs}
        return streamed(partial(self._start_turn, value, thread_id, starting), how)

    def astream(
        self,
        value: Any,
        /,
        *,
        thread_id: str | None = None,
        stream_mode: Any = None,
        subgraphs: bool = False,
        **starting: Unpack[StartOptions],
    ) -> AsyncGenerator[Any, None]:
        """As `stream`, in async code."""
        how = {"stream_mode": stream_mode, "subgraphs": subgraphs}
        return astreamed(partial(self._start_turn, value, thread_id, starting), how)

    # Starting

    async def _start_turn(
        self, value: Any, thread_id: str | None, starting: StartOptions, io: IO, stream: Stream | None
    ) -> Outcome:
        options = await self._options(io, starting.get("data"))
        configured = merge_configs(options.get("config")).get("configurable", {}).get("thread_id")
        named = configured if thread_id is None else thread_id
        if named is not None and (value is None or isinstance(value, Command)):
            raise ConfigurationError("Only a decision carries a paused thread on. Give the graph an input.")
        name = str(uuid.uuid4() if named is None else named)
        # Without a checkpointer, an id in the config only labels traces, as in LangGraph itself.
        lasting = thread_id is not None or (named is not None and bool(self._graph.checkpointer))
        begin = partial(self._begin, value, name, lasting)
        conversation = name if lasting else None
        return await self._start(
            io, stream, begin=begin, conversation=conversation, options=options, **starting
        )

    async def _latest_run(self, io: IO, conversation: str) -> Run | None:
        if self._has_durable_saver:
            root = await read_levels(io, self._graph, conversation)
            # A run outlasts its graph's last step, and a retry of it would resume a later turn.
            if not root or not (root.snapshot.tasks or _compatibility.RESUMED_FOR in root.saved.metadata):
                return None
        if run := await super()._latest_run(io, conversation):
            return run
        # Listing is slow, so it is repeated only for a thread that is known to have paused.
        if self._unnamed is None or self._has_durable_saver:
            self._unnamed = await self._unnamed_runs(io)
        run_id = self._unnamed.get(conversation)
        return await api_of(self.client).get_run(io, run_id) if run_id else None

    async def _unnamed_runs(self, io: IO) -> dict[str, str]:
        """The ids of open runs by their threads. Version 0.1.0 parked a run without its conversation."""
        found = {}
        for status in ("parked", "ready", "running", "stalled"):
            for run in await self._runs(io, status):
                with suppress(CannotLoad):
                    if not run.document.get("conversation"):
                        found[(await self._parked_agent(io, run))["thread"]] = run.id
        return found

    async def _begin(self, value: Any, name: str, lasting: bool, turn: Turn) -> Ended | Paused:
        thread = Thread(turn.io, name, self._graph, turn.options, self._store, lasting=lasting)
        recalled = False
        if not self._has_durable_saver:
            saver = self._store.new_saver()
            thread = replace(thread, graph=self._graph.copy({"checkpointer": saver}))
            if lasting:
                copy_thread(self._conversations_memory, saver, name)
                recalled = await self._recall(turn, thread, saver)
        if lasting:
            value = await thread.after_ended_turn(value, turn.earlier, with_answer=recalled)
        invocation = Invocation(self._store, Notes())
        root, output = await thread.run(thread.graph, value, GraphGuard(invocation), turn.stream)
        return self._stop(thread, root, output, invocation)

    async def _recall(self, turn: Turn, thread: Thread, saver: InMemorySaver) -> bool:
        """After a restart, or once another process has resumed it, the server's copy is the newer one."""
        if not turn.earlier or not (turn.withdrew or await thread.paused()):
            return False
        parked = await self._parked_agent(turn.io, turn.earlier)
        if parked["store"] is None or parked["checkpoint"] < max(saver.storage[thread.id][""], default=""):
            return False
        copy_thread(self._store.load(parked["store"], thread.id), saver, thread.id)
        return True

    @cached_property
    def _conversations_memory(self) -> InMemorySaver:
        if self._memory:
            return self._memory
        log.warning("%s has no checkpointer, so only this process remembers its threads.", self.name)
        return self._store.new_saver()

    @cached_property
    def _shape(self) -> list[str]:
        return shape(self._graph)

    def _remember(self, thread: Thread) -> None:
        """A graph's own `InMemorySaver` goes on holding its conversations."""
        saver = thread.graph.checkpointer
        known = self._memory and self._memory.storage.get(thread.id)
        if not self._has_durable_saver and isinstance(saver, InMemorySaver) and (thread.lasting or known):
            copy_thread(saver, self._conversations_memory, thread.id)

    def _stop(
        self,
        thread: Thread,
        root: Level,
        output: Any,
        invocation: Invocation,
        unreached: Settled = (),
        *,
        ran: bool = True,
    ) -> Ended | Paused:
        self._remember(thread)
        if not (pairs := waits_of(root, invocation.sites)):
            value = output.value if isinstance(output, GraphOutput) else output
            messages = messages_in(value)
            return Ended(output, displayable(messages[-1].content if messages else value))
        if invocation.would_repeat:
            node, effect = invocation.would_repeat
            raise UnsafeShape(
                f"The node {node} calls {effect} after a yes and then asks again, "
                "which would repeat that call",
                f"Make {effect} a `@task` or a tool, or call it after the last interrupt().",
            )
        pairs = _compatibility.with_unreached(pairs, root, unreached)
        notes = invocation.notes_for([wait for wait, _ in pairs], by_position=not ran)
        if notes.in_vain >= _MAX_UNUSED_ANSWERS:
            raise UnsafeShape(
                f"The node {pairs[0][0].place} asks something else each time that it runs",
                "Work out what it shows in an earlier node, and give no sub-agent checkpointer=False.",
            )
        saver = thread.graph.checkpointer
        try:
            store = self._store.dump(saver, thread.id) if isinstance(saver, InMemorySaver) else None
        except Misfit as misfit:
            raise InvalidValue(f"{self.name} cannot be parked: {misfit}.") from None
        agent = {
            "blocking": thread.io is BLOCKING,
            "thread": thread.id,
            "lasting": thread.lasting,
            "checkpoint": root.saved.checkpoint["id"],
            "shape": self._shape,
            "renamed": thread.renamed,
            "waits": [asdict(wait) for wait, _ in pairs],
            "notes": asdict(notes),
            "store": store,
        }
        return Paused(
            output,
            agent,
            [ask for _, ask in pairs],
            tools=[wait.inside and wait.inside["name"] for wait, _ in pairs],
        )

    # Resuming

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        if parked["shape"] not in (None, self._shape):
            raise _compatibility.changed(differences(parked["shape"], self._shape))
        graph = with_old_names(self._graph, parked["renamed"])
        if parked["store"] is not None:
            if self._has_durable_saver:
                raise Misfit("its state is parked with the run, and the graph now has a checkpointer")
            graph = graph.copy({"checkpointer": self._store.load(parked["store"], parked["thread"])})
        elif not self._has_durable_saver:
            raise Misfit("its state is in a durable checkpointer, which the graph no longer has")
        lasting = parked.get("lasting", False)
        thread = Thread(io, parked["thread"], graph, options, self._store, parked["renamed"], lasting)
        _compatibility.checked(await thread.read(), parked, actions)
        return partial(self._answer, thread, parked)

    async def _answer(self, thread: Thread, parked: Json, claims: Claims) -> Ended | Paused:
        root = await thread.read()
        # Checked again, since a thread in a durable checkpointer may have moved on.
        settled = _compatibility.checked(root, parked, claims.actions)
        first_release = Notes(undivided=[wait.task for wait, _ in settled], by_position=True)
        notes = Notes(**parked["notes"]) if "notes" in parked else first_release
        if _compatibility.got_further(root, settled):
            return self._stop(thread, root, root.snapshot.values, Invocation(self._store, notes), ran=False)

        names = names_now(thread.renamed)
        handlers = {old: self._on_reject[new] for old, new in names.items() if new in self._on_reject}
        answers, stopped = answer(settled, self._on_reject | handlers)
        update: dict[str, Any] = {}
        if root.saved.checkpoint["id"] == parked["checkpoint"]:
            for migrate in parked.get("updates", ()):
                update |= migrate({**root.snapshot.values, **update})

        invocation = Invocation(
            self._store, notes, answers, {new: old for old, new in reversed(names.items())}
        )
        calls = ToolCallDecisions(claims, settled, invocation, self._store)
        units = InterruptClaims(claims, settled, stopped, invocation, self._store)
        output = root.snapshot.values
        if any(wait.unit not in stopped for wait, _ in settled):
            root, output = await thread.run(
                units.around_nodes(thread.graph),
                Command(update=update) if update else None,
                GraphGuard(invocation, calls, units),
                claims.stream,
                **{_compatibility.RESUMED_FOR: claims.actions[0].id},
            )
        if not stopped:
            return self._stop(thread, root, output, invocation, calls.unreached())
        self._remember(thread)
        by = tuple(action for actions in stopped.values() for action in actions)
        reasons = [{"action": one.id, "comment": one.decision and one.decision.comment} for one in by]
        return Ended(output, {"stopped_by": reasons}, by)
