"""The base class of the adapters: run the agent until it stops, then park or finish.

An *invocation* is one stretch of an agent, from its start or a decision to its end or its next pause.

A parked agent is a stored format, so every format ever written must stay readable.

    format 1:  {"adapter": FRAMEWORK, "format": 1, "written_by": the framework's version,
                "data": the caller's JSON, "agent": the adapter's own}

An `Outcome` that 0.1.0 pickled names this module, so it keeps its name.
"""

import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from itertools import zip_longest
from typing import Any, ClassVar, Generic, TypedDict, TypeVar, Unpack, get_args

from hitl_client import _json
from hitl_client._client import Client, api_of
from hitl_client._errors import (
    CannotLoad,
    ConfigurationError,
    Conflict,
    ConversationParked,
    Refused,
    Unavailable,
    describe,
)
from hitl_client._http import path_of
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._leases import Lease
from hitl_client._pauses import outlasting_pauses
from hitl_client._records import Action, Ask, Run, has_ended, parse_run
from hitl_client._resumed import Park, ResumedRun
from hitl_client._workflow import Migration, Workflow
from hitl_client.adapters._asks import loosen_refused_schema, with_conversation
from hitl_client.adapters._claims import Claims, FilesOfCalls
from hitl_client.adapters._conversations import Conversations, IfParked, key_of
from hitl_client.adapters._notices import refusal
from hitl_client.adapters._outcomes import Outcome, outcome_of
from hitl_client.adapters._streams import Stream, astreamed, streamed
from hitl_client.adapters._tools import (
    Misfit,
    ToolOptions,
    approved_files,
    checked_options,
    with_tool_options,
)

AgentT = TypeVar("AgentT")

_FORMAT = 1


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This adapter needs {error.name}. In a clone of hitl, run: pip install './sdk[{extra}]'",
            name=error.name,
        ) from error
    except ImportError as error:
        raise ImportError(
            f"This adapter does not fit the installed version of its framework: {error}. Upgrade "
            f"hitl_client, or in a clone of hitl, run: pip install './sdk[{extra}]'",
            name=error.name,
        ) from error


class StartOptions(TypedDict, total=False):
    """The keywords with which every adapter starts an agent."""

    data: Json
    title: str | None
    callback_url: str | None
    if_parked: IfParked
    requested_by: str | None


@dataclass(frozen=True)
class Turn:
    """What an agent starts with. `earlier` is its conversation's latest run, which has ended."""

    io: IO
    options: dict[str, Any]
    stream: Stream | None
    earlier: Run | None
    withdrew: bool  # whether this turn ended it


@dataclass(frozen=True)
class Ended:
    """An invocation that ran to the agent's end."""

    output: Any
    result: Any  # what the server records, and reviewers may read
    stopped_by: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Paused:
    """An invocation that stopped for approval. `agent` is the state that `_restore` will be given."""

    output: Any
    agent: dict[str, Json]
    asks: Sequence[Ask]
    conversation: str | None = None  # if the framework has just made one up
    tools: Sequence[str | None] = ()  # for each ask, the tool that made it, where its kind does not say


@dataclass
class Restored:
    """A parked agent that is known to fit the current code."""

    data: Json
    io: IO
    resume: Callable[[Claims], Awaitable[Ended | Paused]]
    files: FilesOfCalls
    stream: Stream | None = None
    stop: Ended | Paused | None = None  # once it has been resumed


class Adapter(Workflow, Generic[AgentT]):
    """A subclass starts its agent through `_start`, and implements `_restore`."""

    _framework: ClassVar[str]  # stored with each run, so it never changes
    _distribution: ClassVar[str]  # the framework's package name

    def __init__(
        self,
        name: str,
        agent: AgentT,
        *,
        version: int | str = 1,
        options: Callable[[Any], Any] | None = None,
        on_finish: Callable[[Outcome], Any] | None = None,
        on_end: Callable[[Outcome], Any] | None = None,
        tools: Mapping[str, ToolOptions] | None = None,
        client: Client | None = None,
    ) -> None:
        super().__init__(name, self._resume_agent, version=version, load=self._load_agent, client=client)
        self._agent = agent
        self._make_options = options
        self._on_finish = on_finish
        self._on_end = on_end
        self._wants_endings = on_end is not None
        self._tools = checked_options(tools or {})
        self._conversations = Conversations(name, self.client)
        self._written_by = metadata.version(self._distribution)

    def migration(self, old: int | str, new: int | str) -> Callable[[Migration], Migration]:
        """Declares that runs of version `old` fit `new`. The function takes their `data`, and returns it."""
        declare = super().migration(old, new)

        def over_data(function: Migration) -> Migration:
            declare(lambda parked: {**parked, "data": function(parked["data"])})
            return function

        return over_data

    def stream_resume(self, run_id: str, **options: Any) -> Generator[Any, None, None]:
        """As `resume`, yielding the framework's events and then an `Outcome`. `options` go to the framework.

        A run that is not ready, or that another process took, yields only an `Outcome` of how it stands.
        """
        return streamed(partial(self._resume_streaming, run_id), options)

    def astream_resume(self, run_id: str, **options: Any) -> AsyncGenerator[Any, None]:
        """As `stream_resume`, in async code."""
        return astreamed(partial(self._resume_streaming, run_id), options)

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        """Checks a parked agent, changing nothing, and returns what resumes it. Raises `Misfit`."""
        raise NotImplementedError

    async def _options(self, io: IO, data: Json) -> dict[str, Any]:
        _json.dumps(data)  # refused now, not after the agent has worked
        return dict(await io.call(self._make_options, data)) if self._make_options else {}

    # Starting

    async def _start(
        self,
        io: IO,
        stream: Stream | None,
        *,
        begin: Callable[[Turn], Awaitable[Ended | Paused]],
        conversation: str | None = None,
        options: dict[str, Any] | None = None,
        **starting: Unpack[StartOptions],
    ) -> Outcome:
        """Takes one turn: `begin` runs the framework until it stops. `options` are made if not given."""
        if unknown := starting.keys() - StartOptions.__annotations__.keys():
            raise TypeError(f"{self.name} got an unexpected keyword argument {min(unknown)!r}")
        data, if_parked = starting.get("data"), starting.get("if_parked", "raise")
        if if_parked not in get_args(IfParked):
            raise ConfigurationError(f'if_parked must be "raise" or "withdraw", not {if_parked!r}.')
        options = await self._options(io, data) if options is None else options
        try:
            async with self._conversations.turn(io, conversation):
                earlier = None if conversation is None else await self._latest_run(io, conversation)
                withdrew = False
                if earlier and not has_ended(earlier):
                    if if_parked == "raise":
                        raise ConversationParked(earlier)
                    earlier, withdrew = await self._conversations.withdraw(io, earlier), True
                stop = await begin(Turn(io, options, stream, earlier, withdrew))
                if isinstance(stop, Paused):
                    conversation = stop.conversation if conversation is None else conversation
                    session = self._conversations.session_of(conversation)
                    with outlasting_pauses(math.inf):  # nothing else holds what this turn has done
                        run = await self._park_first(
                            io,
                            self._park_of(stop, data, session, starting.get("requested_by")),
                            title=starting.get("title"),
                            callback_url=starting.get("callback_url"),
                            conversation=None if conversation is None else key_of(conversation),
                        )
                    return outcome_of(run, data, stop.output)
        except ConversationParked:
            raise
        except Exception as error:
            await self._call_on_end(
                io, Outcome(output=None, data=data, status="failed", reason=describe(error))
            )
            raise
        return await self._ended(io, stop, data)

    async def _latest_run(self, io: IO, conversation: str) -> Run | None:
        return await self._conversations.latest_run(io, conversation)

    async def _parked_agent(self, io: IO, run: Run) -> Json:
        """The adapter's own part of a run's latest park."""
        return (await self._load_checkpoint(io, run, self._check_format)).state["agent"]

    # Ending

    async def _ended(self, io: IO, stop: Ended, data: Json, run_id: str | None = None) -> Outcome:
        outcome = _completed(stop, data, run_id)
        if self._on_finish:
            await io.call(self._on_finish, outcome)
        await self._call_on_end(io, outcome)
        return outcome

    async def _call_on_end(self, io: IO, outcome: Outcome) -> None:
        """A run is reported only after this, so it stalls if `on_end` raises."""
        if not self._on_end:
            return
        try:
            await io.call(self._on_end, outcome)
        except Exception as error:
            if outcome.run_id is None:
                raise
            raise Unavailable(f"on_end failed with {describe(error)}") from error

    async def _fail(self, io: IO, run: ResumedRun, lease: Lease, error: Exception) -> Run:
        failed = Outcome(output=None, data=run.state.data, status="failed", run_id=run.id)
        await self._call_on_end(io, replace(failed, reason=describe(error)))
        return await super()._fail(io, run, lease, error)

    async def _tell_ending(self, io: IO, run: Run) -> bool:
        path = f"{path_of('runs', run.id)}/ending"
        post = partial(api_of(self.client).connection.request, io, "POST", path)
        data = await self._data_of(io, run)
        try:
            run = parse_run(await post({"lease_s": api_of(self.client).lease_s}))
        except Conflict:
            return False
        await self._call_on_end(io, outcome_of(run, data))
        await post({"heard": True})
        return True

    async def _data_of(self, io: IO, run: Run) -> Json:
        return (await self._load_checkpoint(io, run, self._check_format)).state["data"]

    # Parking and resuming

    def _park_of(
        self, stop: Paused, data: Json, session: str | None = None, requested_by: str | None = None
    ) -> Park:
        """A later park needs no `session` or `requested_by`: the server keeps the first one's."""
        marks = {"adapter": self._framework, "format": _FORMAT, "written_by": self._written_by}
        state = {**marks, "data": data, "agent": stop.agent}
        asks = []
        for index, (ask, tool) in enumerate(zip_longest(stop.asks, stop.tools)):
            name = tool if tool and self._tools.get(tool) else ask.kind
            options: ToolOptions = self._tools.get(name, {})
            asks.append(with_tool_options(ask, options))
            if "attachments" in options:  # its action's kind need not say which tool it is
                state.setdefault("attaching", []).append([index, name])
        return Park(state, *with_conversation(asks), session=session, requested_by=requested_by)

    async def _submit(self, send: Callable[[dict[str, Json]], Awaitable[Json]], park: dict[str, Json]) -> Run:
        if self._wants_endings:
            park = {**park, "tell_ending": True}
        while True:
            try:
                return await super()._submit(send, park)
            except Refused as refused:
                if not loosen_refused_schema(park["actions"], refused):
                    raise

    def _check_format(self, parked: Json, run: Run) -> Json:
        if not isinstance(parked, Mapping) or parked.get("adapter") != self._framework:
            raise CannotLoad(run, f"it was not parked by the {self._framework} adapter")
        if parked["format"] != _FORMAT:
            raise CannotLoad(
                run, f"its state has format {parked['format']!r}, which needs a newer hitl_client"
            )
        return parked

    def _load_agent(self, parked: Json, run: Run) -> Any:
        io = BLOCKING if self._check_format(parked, run)["agent"].get("blocking") else ASYNC
        return _run_if_blocking(io, self._load_with(io, parked, run))

    async def _load_with(self, io: IO, parked: Json, run: Run) -> Restored:
        options = await self._options(io, parked["data"])
        try:
            resume = await self._restore(io, parked["agent"], run.actions, options)
        except Misfit as misfit:
            raise CannotLoad(run, str(misfit)) from None
        files = {
            run.actions[index].id: partial(approved_files, self._tools[name], run.actions[index])
            for index, name in parked.get("attaching", ())
            if "attachments" in self._tools.get(name, {})
        }
        return Restored(parked["data"], io, resume, files)

    async def _resume_streaming(self, run_id: str, io: IO, stream: Stream) -> Outcome:
        if "requested_by" in stream.options:  # the framework would ignore it, or fail the run
            raise ConfigurationError("A resume takes no requested_by: a run keeps the one it started with.")
        if loaded := await self._load_by_id(io, run_id):
            restored: Restored = loaded.state
            restored.stream = stream
            if run := await self._claim_and_resume(io, loaded):
                if isinstance(restored.stop, Ended) and run.status == "completed":
                    return _completed(restored.stop, restored.data, run.id)
                return outcome_of(run, restored.data, restored.stop and restored.stop.output)
        run = await api_of(self.client).get_run(io, run_id)
        return outcome_of(run, await self._data_of(io, run))

    def _resume_agent(self, run: ResumedRun) -> Any:
        return _run_if_blocking(run.state.io, self._run_restored(run, run.state))

    async def _run_restored(self, run: ResumedRun, restored: Restored) -> Any:
        claims = Claims(run, restored.stream, restored.files)
        try:
            stop = restored.stop = await restored.resume(claims)
        except Exception as error:
            if _is_outage(error):  # the run stalls, and can be retried once the model is back
                raise Unavailable(f"The agent met an outage: {describe(error)}") from error
            raise
        await claims.close(restored.io)
        if isinstance(stop, Paused):
            return self._park_of(stop, restored.data)
        await self._ended(restored.io, stop, restored.data, run.id)
        return stop.result


def _completed(stop: Ended, data: Json, run_id: str | None) -> Outcome:
    answer = None if stop.stopped_by else stop.result
    reason = refusal(stop.stopped_by[0]) if stop.stopped_by else None
    return Outcome(
        output=stop.output, data=data, stopped_by=stop.stopped_by, run_id=run_id, answer=answer, reason=reason
    )


def _is_outage(error: BaseException) -> bool:
    """Each provider has errors of its own, but they have an HTTP status or wrap the HTTP library's error."""
    if isinstance(status := getattr(error, "status_code", None), int):
        return status in (408, 429) or status >= 500
    # By name, since there are several HTTP libraries.
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & {"ConnectionError", "TimeoutError", "TransportError"}:
        return True
    cause = error.__cause__
    return cause is not None and cause is not error and _is_outage(cause)


def _run_if_blocking(io: IO, coroutine: Any) -> Any:
    """A workflow awaits what its functions return, so only a blocking agent is run here."""
    return block(coroutine) if io is BLOCKING else coroutine
