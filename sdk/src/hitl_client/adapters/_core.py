"""What the adapters share: run the agent until it stops, then park or finish.

A parked agent is a stored format, so every format ever written must stay readable.

    format 1:  {"adapter": FRAMEWORK, "format": 1, "written_by": the framework's version,
                "data": the caller's JSON, "agent": the adapter's own}
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from typing import Any, ClassVar

from hitl_client import _json
from hitl_client._client import Client
from hitl_client._errors import CannotLoad, Refused, Unavailable, describe
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._records import Action, Ask, Run
from hitl_client._resumed import Park, ResumedRun
from hitl_client._workflow import Migration, Workflow
from hitl_client.adapters._asks import loosen_refused_schema, with_conversation
from hitl_client.adapters._claims import Claims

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


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How far an agent got. `output` is what its framework returned, and `data` what it was started with.

    `run` is the parked run, or None if the agent has ended. `stopped_by` holds the rejected actions that
    ended it early.
    """

    output: Any
    data: Json = None
    run: Run | None = None
    stopped_by: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Ended:
    output: Any
    result: Any  # what the server records, and reviewers may read
    stopped_by: tuple[Action, ...] = ()


@dataclass(frozen=True)
class Paused:
    output: Any
    agent: dict[str, Json]
    asks: Sequence[Ask]


@dataclass(frozen=True)
class Restored:
    """A parked agent that is known to fit today's code."""

    data: Json
    io: IO
    go_on: Callable[[Claims], Awaitable[Ended | Paused]]


class Misfit(Exception):
    """A parked agent does not fit today's code."""


class Adapter(Workflow):
    _framework: ClassVar[str]
    _distribution: ClassVar[str]

    def __init__(
        self,
        name: str,
        *,
        version: int | str,
        options: Callable[[Any], Any] | None,
        on_finish: Callable[[Outcome], Any] | None,
        client: Client | None,
    ) -> None:
        super().__init__(name, self._resumed, version=version, load=self._loader, client=client)
        self._make_options = options
        self._on_finish = on_finish
        self._written_by = metadata.version(self._distribution)

    def migration(self, old: int | str, new: int | str) -> Callable[[Migration], Migration]:
        """Declares that runs of version `old` fit `new`. The function takes their `data`, and returns it."""
        declare = super().migration(old, new)

        def over_data(function: Migration) -> Migration:
            declare(lambda parked: {**parked, "data": function(parked["data"])})
            return function

        return over_data

    async def _restore(
        self, io: IO, parked: Json, actions: Sequence[Action], options: dict[str, Any]
    ) -> Callable[[Claims], Awaitable[Ended | Paused]]:
        """Checks a parked agent, changing nothing, and returns what carries it on. Raises `Misfit`."""
        raise NotImplementedError

    async def _options(self, io: IO, data: Json) -> dict[str, Any]:
        _json.dumps(data)  # refused now, not after the agent has worked
        return dict(await io.call(self._make_options, data)) if self._make_options else {}

    async def _started(self, io: IO, leg: Ended | Paused, data: Json, **parking: str | None) -> Outcome:
        if isinstance(leg, Ended):
            return await self._ended(io, leg, data)
        park = self._park_of(leg, data)
        run = await self._park(io, park.state, *park.asks, context=None, **parking)
        return Outcome(output=leg.output, data=data, run=run)

    async def _ended(self, io: IO, leg: Ended, data: Json) -> Outcome:
        outcome = Outcome(output=leg.output, data=data, stopped_by=leg.stopped_by)
        if self._on_finish:
            await io.call(self._on_finish, outcome)
        return outcome

    def _park_of(self, leg: Paused, data: Json) -> Park:
        marks = {"adapter": self._framework, "format": _FORMAT, "written_by": self._written_by}
        return Park({**marks, "data": data, "agent": leg.agent}, *with_conversation(leg.asks))

    async def _submit(self, send: Callable[[dict[str, Json]], Awaitable[Json]], park: dict[str, Json]) -> Run:
        while True:
            try:
                return await super()._submit(send, park)
            except Refused as refusal:
                if not loosen_refused_schema(park["actions"], refusal):
                    raise

    def _loader(self, parked: Json, run: Run) -> Any:
        if not isinstance(parked, Mapping) or parked.get("adapter") != self._framework:
            raise CannotLoad(run, f"it was not parked by the {self._framework} adapter")
        if parked["format"] != _FORMAT:
            raise CannotLoad(
                run, f"its state has format {parked['format']!r}, which needs a newer hitl_client"
            )
        io = BLOCKING if parked["agent"].get("blocking") else ASYNC
        return _driven(io, self._load_with(io, parked, run))

    async def _load_with(self, io: IO, parked: Json, run: Run) -> Restored:
        options = await self._options(io, parked["data"])
        try:
            return Restored(
                parked["data"], io, await self._restore(io, parked["agent"], run.actions, options)
            )
        except Misfit as misfit:
            raise CannotLoad(run, str(misfit)) from None

    def _resumed(self, run: ResumedRun) -> Any:
        return _driven(run.state.io, self._go_on(run, run.state))

    async def _go_on(self, run: ResumedRun, restored: Restored) -> Any:
        claims = Claims(run)
        try:
            leg = await restored.go_on(claims)
        except Exception as error:
            if _is_outage(error):  # the run stalls, and can be retried once the model is back
                raise Unavailable(f"The agent met an outage: {describe(error)}") from error
            raise
        await claims.close(restored.io)
        if isinstance(leg, Paused):
            return self._park_of(leg, restored.data)
        await self._ended(restored.io, leg, restored.data)
        return leg.result


def _is_outage(error: BaseException) -> bool:
    """Each provider has errors of its own, but they carry an HTTP status or wrap the transport's error."""
    if isinstance(status := getattr(error, "status_code", None), int):
        return status in (408, 429) or status >= 500
    # By name, since there are several HTTP libraries.
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & {"ConnectionError", "TimeoutError", "TransportError"}:
        return True
    cause = error.__cause__
    return cause is not None and cause is not error and _is_outage(cause)


def _driven(io: IO, coroutine: Any) -> Any:
    """A workflow awaits what its functions return, so only a blocking agent is run here."""
    return block(coroutine) if io is BLOCKING else coroutine
