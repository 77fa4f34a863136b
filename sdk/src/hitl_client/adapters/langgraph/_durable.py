"""`DurableGraph`: start a graph, park it when it pauses, check it and carry it on."""

import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hitl_client._client import Client
from hitl_client._errors import ConfigurationError, InvalidValue
from hitl_client._io import BLOCKING, IO, awaitable, blocking
from hitl_client._json import Json
from hitl_client._records import Action, Ask
from hitl_client._workflow import Workflow
from hitl_client.adapters._asks import tool_ask
from hitl_client.adapters._claims import Claims, shown
from hitl_client.adapters._core import Adapter, Ended, Misfit, Outcome, Paused
from hitl_client.adapters.langgraph._answers import OnReject, answer
from hitl_client.adapters.langgraph._guards import Guards, Settled
from hitl_client.adapters.langgraph._shape import Graph, differences, shape, with_old_names
from hitl_client.adapters.langgraph._store import Store, copy_thread
from hitl_client.adapters.langgraph._waits import (
    Level,
    Wait,
    messages_in,
    read_levels,
    transcript_of,
    waits_of,
)

_RESUMED_FOR = "hitl_resumed_for"


@dataclass(frozen=True)
class _Thread:
    io: IO
    id: str
    graph: Graph  # with the checkpointer that holds the thread
    options: dict[str, Any]
    renamed: dict[str, str]

    async def invoke(self, graph: Graph, value: Any, **metadata: str) -> Any:
        ours: Any = {"configurable": {"thread_id": self.id}, "metadata": metadata}
        # In memory, one checkpoint for each leg keeps what is parked small.
        durability = "exit" if isinstance(graph.checkpointer, InMemorySaver) else "sync"
        config = merge_configs(self.options.get("config"), ours)
        options = {"durability": durability, **self.options, "config": config}
        return (
            graph.invoke(value, **options) if self.io is BLOCKING else await graph.ainvoke(value, **options)
        )

    async def read(self) -> Level:
        if level := await read_levels(self.io, self.graph, self.id):
            return level
        raise Misfit(f"the graph's checkpointer has no thread {self.id}")


class DurableGraph(Adapter):
    """A compiled graph whose interrupts park it on the server, and the workflow that resumes it.

    `options(data)` returns keywords for the graph's `invoke`, such as `context`, in each process.
    `on_finish(outcome)` is called wherever the graph ends. `on_reject` maps a node that handles a no to a
    function from the rejected action to what its `interrupt()` returns. `types` are classes, beyond those in
    the state's schema, that a parked state may hold.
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
        on_reject: OnReject | None = None,
        types: Iterable[type] = (),
        client: Client | None = None,
    ) -> None:
        if not hasattr(graph, "checkpointer"):
            raise ConfigurationError(f"{name} needs a compiled graph: call compile() first.")
        super().__init__(name, version=version, options=options, on_finish=on_finish, client=client)
        self._graph = graph
        self._on_reject = dict(on_reject or {})
        self._store = Store(graph, types)
        saver = graph.checkpointer
        self._memory = saver if isinstance(saver, InMemorySaver) else None
        self._keeps_its_own = isinstance(saver, BaseCheckpointSaver) and self._memory is None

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

    async def _invoke(
        self,
        io: IO,
        value: Any,
        /,
        *,
        thread_id: str | None = None,
        data: Json = None,
        title: str | None = None,
        callback_url: str | None = None,
    ) -> Outcome:
        """Runs the graph until it ends or needs a person. `data` is JSON that stays with the run."""
        options = await self._options(io, data)
        if thread_id is None:
            thread_id = merge_configs(options.get("config")).get("configurable", {}).get("thread_id")
        if thread_id is not None and (value is None or isinstance(value, Command)):
            raise ConfigurationError("Only a decision carries a paused thread on. Give the graph an input.")
        name = str(uuid.uuid4() if thread_id is None else thread_id)
        graph = self._graph
        if not self._keeps_its_own:
            graph = graph.copy({"checkpointer": (saver := self._store.new_saver())})
            if self._memory:
                copy_thread(self._memory, saver, name)
        thread = _Thread(io, name, graph, options, {})
        output = await thread.invoke(graph, value)
        self._remember(thread, even_if_new=thread_id is not None)
        leg = self._leg(thread, await thread.read(), output)
        return await self._started(io, leg, data, title=title, callback_url=callback_url)

    invoke, ainvoke = blocking(_invoke), awaitable(_invoke)

    @cached_property
    def _shape(self) -> list[str]:
        return shape(self._graph)

    def _remember(self, thread: _Thread, *, even_if_new: bool = False) -> None:
        """A graph's own `InMemorySaver` goes on holding its conversations."""
        saver = thread.graph.checkpointer
        if (
            self._memory
            and isinstance(saver, InMemorySaver)
            and (even_if_new or self._memory.storage.get(thread.id))
        ):
            copy_thread(saver, self._memory, thread.id)

    def _leg(self, thread: _Thread, root: Level, output: Any, unused: Settled = ()) -> Ended | Paused:
        if not (pairs := waits_of(root)):
            messages = messages_in(output)
            return Ended(output, shown(messages[-1].content if messages else output))
        pairs = _with_unused(pairs, root, unused)
        saver = thread.graph.checkpointer
        try:
            store = self._store.dump(saver, thread.id) if isinstance(saver, InMemorySaver) else None
        except Misfit as misfit:
            raise InvalidValue(f"{self.name} cannot be parked: {misfit}.") from None
        agent = {
            "blocking": thread.io is BLOCKING,
            "thread": thread.id,
            "checkpoint": root.saved.checkpoint["id"],
            "shape": self._shape,
            "renamed": thread.renamed,
            "waits": [asdict(wait) for wait, _ in pairs],
            "store": store,
        }
        return Paused(output, agent, [ask for _, ask in pairs])

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        if parked["shape"] not in (None, self._shape):
            raise _changed(differences(parked["shape"], self._shape))
        graph = with_old_names(self._graph, parked["renamed"])
        if parked["store"] is not None:
            if self._keeps_its_own:
                raise Misfit("its state is parked with the run, and the graph now has a checkpointer")
            graph = graph.copy({"checkpointer": self._store.load(parked["store"], parked["thread"])})
        elif not self._keeps_its_own:
            raise Misfit("its state is in a durable checkpointer, which the graph no longer has")
        thread = _Thread(io, parked["thread"], graph, options, parked["renamed"])
        settled = list(zip((Wait(**fields) for fields in parked["waits"]), actions, strict=True))
        self._check(await thread.read(), parked, settled)
        return partial(self._answer, thread, parked)

    def _check(self, root: Level, parked: Json, settled: Settled) -> None:
        if lost := [node for level in root.walk() for node in level.lost_nodes()]:
            raise Misfit(f"it waits at the node {lost[0]}, which is gone. Name its successor in `renamed`")
        if self._was_begun(root, settled):
            return
        if root.saved.checkpoint["id"] != parked["checkpoint"]:
            raise Misfit(f"the thread {parked['thread']} has moved on since it was parked")
        now = {wait.subject: wait for wait, _ in waits_of(root)}
        levels = {level.scope: level for level in root.walk()}
        for wait, action in settled:
            if wait.scope not in levels or (wait.task and wait.subject not in now):
                raise Misfit(f"the graph no longer waits at the node {wait.place}")
            if wait.had_tool and action.approved and not levels[wait.scope].tool(wait.name):
                raise Misfit(f"the graph no longer has the tool {wait.name}")
            code = now[wait.subject].code if wait.task and parked["shape"] else None
            if wait.code and code and wait.code != code:
                raise _changed(f"the code of node {wait.place} is different")
        if added := now.keys() - {wait.subject for wait, _ in settled}:
            raise Misfit(f"the graph now also waits at the node {now[added.pop()].place}")

    def _was_begun(self, root: Level, settled: Settled) -> bool:
        """Whether a stalled attempt at this very park has already written to the graph's own checkpointer."""
        tried = any(action.approved and action.status != "approved" for _, action in settled)
        marked = root.saved.metadata.get(_RESUMED_FOR) == settled[0][1].id
        return self._keeps_its_own and (tried or marked)

    async def _answer(self, thread: _Thread, parked: Json, claims: Claims) -> Ended | Paused:
        settled = list(zip((Wait(**fields) for fields in parked["waits"]), claims.actions, strict=True))
        root = await thread.read()
        self._check(root, parked, settled)  # again: a thread of its own can move until the run is claimed
        waiting = [wait for wait, _ in waits_of(root)]
        if {wait.subject for wait in waiting} - {wait.subject for wait, _ in settled}:
            return self._leg(thread, root, root.snapshot.values)  # a stalled attempt got further

        old_names = {old.rpartition(":")[2]: new for old, new in thread.renamed.items()}
        handlers = {old: self._on_reject[new] for old, new in old_names.items() if new in self._on_reject}
        answers = answer(settled, self._on_reject | handlers)
        pending = {wait.interrupt for wait in waiting}  # a used id would answer the node's next interrupt
        resume = {name: value for name, value in answers.resume.items() if name in pending}
        update: dict[str, Any] = {}
        if root.saved.checkpoint["id"] == parked["checkpoint"]:
            for migrate in parked.get("updates", ()):
                update |= migrate({**root.snapshot.values, **update})

        output = root.snapshot.values
        if any(wait.task not in answers.stopped for wait, _ in settled):
            graph = Guards(claims, settled, list(answers.stopped), self._store).around(thread.graph)
            command: Any = Command(resume=resume or None, update=update or None) if resume or update else None
            output = await thread.invoke(graph, command, **{_RESUMED_FOR: claims.actions[0].id})
            self._remember(thread)
        if stopped := tuple(action for actions in answers.stopped.values() for action in actions):
            reasons = [
                {"action": one.id, "comment": one.decision and one.decision.comment} for one in stopped
            ]
            return Ended(output, {"stopped_by": reasons}, stopped)
        unused = [(wait, action) for wait, action in settled if claims.untried(action) or not action.approved]
        return self._leg(thread, await thread.read(), output, unused)


def _changed(what: str) -> Misfit:
    return Misfit(f"the graph has changed ({what}). Raise its version, and declare that with `migrate`")


def _with_unused(pairs: list[tuple[Wait, Ask]], root: Level, unused: Settled) -> list[tuple[Wait, Ask]]:
    """Asks again about calls that the graph paused short of, edits kept: an approval ends with its park."""
    levels = {level.scope: level for level in root.walk()}
    pairs, places = list(pairs), {wait.subject: index for index, (wait, _) in enumerate(pairs)}
    for wait, action in unused:
        level = levels.get(wait.scope)
        if not level or level.turn != wait.turn or wait.call not in {one["id"] for one in level.open_calls()}:
            continue
        ask = tool_ask(
            wait.name or "",
            action.document["payload"],
            transcript_of(level.snapshot.values),
            description="The graph paused again before this call, so it needs a new decision.",
            schema=action.document.get("payload_schema"),
            editable="edit" in wait.allowed,
        )
        if (index := places.get(wait.subject)) is None:
            pairs.append((replace(wait, form="pause", task="", interrupt=None), ask))
        elif pairs[index][0].form == "pause":
            pairs[index] = (pairs[index][0], ask)
    return pairs
