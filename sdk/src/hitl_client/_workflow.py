"""Workflows: park a run, and resume it once, in any process."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from hitl_client import _checkpoints
from hitl_client._client import Client, api_of
from hitl_client._errors import (
    CannotLoad,
    ConfigurationError,
    Conflict,
    InvalidValue,
    Refused,
    Unavailable,
    describe,
)
from hitl_client._execution import recordable
from hitl_client._http import path_of
from hitl_client._io import IO, awaitable, blocking
from hitl_client._json import Json
from hitl_client._leases import Lease, random_id
from hitl_client._log import log
from hitl_client._records import Ask, Run, member, park_number, parse_run, version_of, without_nulls
from hitl_client._resumed import Park, ResumedRun, claim_of, park_document

Migration = TypeVar("Migration", bound=Callable[[Any], Any])

_FIRST_VERSION = "1"


@dataclass(frozen=True)
class Loaded:
    """A run whose checkpoint was read and migrated, and which is not claimed yet."""

    run: Run
    version: str
    state: Any


@dataclass(frozen=True)
class Claimed:
    """A loaded run that `lease` holds."""

    run: Run
    state: Any
    lease: Lease


@dataclass(frozen=True)
class WorkerInterface:
    """The methods of a workflow that a worker calls, and an application does not."""

    list_runs: Callable[..., Coroutine[Any, Any, list[Run]]]
    load: Callable[[IO, Run], Coroutine[Any, Any, Loaded | None]]
    claim: Callable[[IO, Loaded], Coroutine[Any, Any, Claimed | None]]
    resume: Callable[[IO, Claimed], Coroutine[Any, Any, Run]]
    tell_ending: Callable[[IO, Run], Coroutine[Any, Any, bool]]
    wants_endings: bool


class Workflow:
    """A kind of run, and the function that resumes it once its actions are settled.

    `function(run)`, plain or async, returns a `Park` to wait again; anything else completes the run, and an
    exception fails it, except that `Unavailable` leaves it to be retried. `load(state, run)` is called before
    the run is claimed, after any migrations: it returns what `run.state` will be, or raises to refuse the
    run. An `idempotent` workflow's runs are offered again by themselves when they stall.
    """

    _wants_endings = False  # of runs that end on the server, through `_tell_ending`
    _server_has_outlines = True

    def __init__(
        self,
        name: str,
        function: Callable[[ResumedRun], Any],
        *,
        version: int | str = 1,
        load: Callable[[Any, Run], Any] | None = None,
        idempotent: bool = False,
        client: Client | None = None,
    ) -> None:
        self.name = name
        self.version = str(version)
        self.client = client or Client()
        self._function = function
        self._load_state = load
        self._idempotent = idempotent
        self._migrations: dict[str, tuple[str, Callable[[Any], Any]]] = {}

    def migration(self, old: int | str, new: int | str) -> Callable[[Migration], Migration]:
        """Declares a function that takes the state of version `old` and returns that of `new`. They chain."""

        def declare(function: Migration) -> Migration:
            if str(old) in self._migrations:
                raise ConfigurationError(f"{self.name} already has a migration from version {old}.")
            self._migrations[str(old)] = (str(new), function)
            return function

        return declare

    async def _park(
        self,
        io: IO,
        state: Json,
        /,
        *asks: Ask,
        title: str | None = None,
        context: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        callback_url: str | None = None,
        session: str | None = None,
        requested_by: str | None = None,
    ) -> Run:
        """Starts a run that waits, with any JSON `state`, until every ask is settled."""
        park = Park(state, *asks, context=context, session=session, requested_by=requested_by)
        return await self._park_first(
            io, park, title=title, idempotency_key=idempotency_key, callback_url=callback_url
        )

    async def _park_first(self, io: IO, park: Park, idempotency_key: str | None = None, **more: Json) -> Run:
        body = {
            "workflow": self.name,
            "idempotency_key": random_id() if idempotency_key is None else idempotency_key,
            "idempotent": self._idempotent,
            **more,
            **await park_document(io, self.client, park, self.version),
        }
        send = partial(api_of(self.client).connection.request, io, "POST", "runs")
        return await self._submit(send, without_nulls(body))

    async def _submit(self, send: Callable[[dict[str, Json]], Awaitable[Json]], park: dict[str, Json]) -> Run:
        """Every park goes through here, so that an adapter can correct one that the server refuses."""
        return parse_run(await send(park))

    async def _resume(self, io: IO, run_id: str) -> Run | None:
        """Resumes one run here, and returns it as it ends up. None if it is not ready, or was taken."""
        loaded = await self._load_by_id(io, run_id)
        return await self._claim_and_resume(io, loaded) if loaded else None

    async def _load_by_id(self, io: IO, run_id: str) -> Loaded | None:
        run = await api_of(self.client).get_run(io, run_id)
        if run.workflow != self.name:
            raise CannotLoad(run, f"this workflow is {self.name}")
        return await self._load_ready(io, run) if run.status == "ready" else None

    async def _handle_webhook(self, io: IO, body: bytes | str, headers: Mapping[str, str]) -> Run | None:
        """Verifies a webhook, and resumes its run. None for a duplicate, or an event about something else."""
        run = (await api_of(self.client).verify_webhook(io, body, headers)).run
        if run is None or run.workflow != self.name:
            return None
        if run.status == "ready":
            return await self._resume(io, run.id)
        return run if self._wants_endings and await self._tell_ending(io, run) else None

    async def _tell_ending(self, io: IO, run: Run) -> bool:
        """Tells the application of a run that ended on the server. False if another process has, or will."""
        raise NotImplementedError

    async def _dry_run(self, io: IO) -> list[tuple[Run, CannotLoad | None]]:
        """Tries to load every run that waits now, changing nothing. Pairs each with its error, or None."""
        checked: dict[str, tuple[Run, CannotLoad | None]] = {}
        for status in ("parked", "ready", "stalled"):
            for run in await self._runs(io, status):
                try:
                    await self._load(io, run)
                except CannotLoad as error:
                    checked[run.id] = (run, error)
                else:
                    checked[run.id] = (run, None)
        return list(checked.values())

    park, apark = blocking(_park), awaitable(_park)
    resume, aresume = blocking(_resume), awaitable(_resume)
    handle_webhook, ahandle_webhook = blocking(_handle_webhook), awaitable(_handle_webhook)
    dry_run, adry_run = blocking(_dry_run), awaitable(_dry_run)

    def _for_worker(self) -> WorkerInterface:
        return WorkerInterface(
            self._outlines,
            self._load_outline,
            self._claim,
            self._resume_claimed,
            self._tell_ending,
            self._wants_endings,
        )

    async def _runs(self, io: IO, status: str | None = None, **filters: str) -> list[Run]:
        """Oldest first."""
        runs = await api_of(self.client).list_runs(io, {"workflow": self.name, "status": status, **filters})
        return runs[::-1]

    async def _outlines(self, io: IO, status: str | None = None, **filters: str) -> list[Run]:
        """As `_runs`, but without their actions, which may be megabytes."""
        if self._server_has_outlines:
            try:
                return await self._runs(io, status, with_actions="false", **filters)
            except Refused as refusal:
                if refusal.status != 400:
                    raise
                self._server_has_outlines = False  # it is 0.2.0 or earlier
        return await self._runs(io, status, **filters)

    async def _load_outline(self, io: IO, outline: Run) -> Loaded | None:
        if not self._load_state:  # nothing else looks at the actions before the claim brings them
            return await self._load_ready(io, outline)
        return await self._load_by_id(io, outline.id)

    async def _load_ready(self, io: IO, run: Run) -> Loaded | None:
        """None if loading failed only because another process moved the run on after it was listed."""
        try:
            return await self._load(io, run)
        except CannotLoad:
            now = await api_of(self.client).get_run(io, run.id)
            if (now.status, park_number(now)) == ("ready", park_number(run)):
                raise
            return None

    async def _load(self, io: IO, run: Run) -> Loaded:
        return await self._load_checkpoint(io, run, self._load_state)

    async def _load_checkpoint(
        self, io: IO, run: Run, load: Callable[[Any, Run], Any] | None = None
    ) -> Loaded:
        stored = await api_of(self.client).connection.request(
            io, "GET", f"{path_of('runs', run.id)}/checkpoint"
        )
        checkpoint = member(stored, "checkpoint", object)
        version = version_of(stored) or _FIRST_VERSION
        migrations = self._migration_path(run, version)
        doing = "reading the checkpoint"
        try:
            state = _checkpoints.unwrap(checkpoint)
            for old, migrate in migrations.items():
                doing = f"the migration from version {old}"
                before, state = state, await io.call(migrate, state)
                if state is None and before is not None:
                    raise TypeError("it returned None, not the new state")
            if load:
                doing = "loading the state"
                state = await io.call(load, state, run)
        except CannotLoad:
            raise
        except Exception as error:
            raise CannotLoad(run, f"{doing} failed with {describe(error)}") from error
        return Loaded(run, version, state)

    def _migration_path(self, run: Run, parked_at: str) -> dict[str, Callable[[Any], Any]]:
        path: dict[str, Callable[[Any], Any]] = {}
        version = parked_at
        while version != self.version:
            if version in path or version not in self._migrations:
                raise CannotLoad(
                    run, f"no migrations lead from its version {parked_at} to version {self.version}"
                )
            path[version] = self._migrations[version][1]
            version = self._migrations[version][0]
        return path

    async def _claim_and_resume(self, io: IO, loaded: Loaded) -> Run | None:
        claimed = await self._claim(io, loaded)
        return await self._resume_claimed(io, claimed) if claimed else None

    async def _claim(self, io: IO, loaded: Loaded) -> Claimed | None:
        """None if the run is no longer ready as it was loaded."""
        api, path = api_of(self.client), path_of("runs", loaded.run.id)
        lease = Lease(api.connection, api.lease_s)
        # Naming the park ties the claim to the checkpoint that was read.
        wanted = {"park": park_number(loaded.run), "version": self.version, "migrates_from": [loaded.version]}
        try:
            grant = await api.connection.request(io, "POST", f"{path}/resume", lease.terms | wanted)
        except Conflict:
            return None
        run = parse_run(grant)
        await lease.accept(io, path, grant, status="running")
        return Claimed(run, loaded.state, lease)

    async def _resume_claimed(self, io: IO, claimed: Claimed) -> Run:
        """Calls the function, and parks or finishes."""
        lease = claimed.lease
        run = ResumedRun(self.client, claimed.run, claimed.state, lease)
        try:
            with lease.kept_alive():
                return await self._conclude(io, run, lease)
        except Exception:
            # Neither finished nor failed: it stalls with its checkpoint, and a reviewer can retry it.
            await lease.expire_soon(io)
            raise

    async def _conclude(self, io: IO, run: ResumedRun, lease: Lease) -> Run:
        claim = claim_of(run)
        try:
            outcome = await io.call(self._function, run)
        except Exception as error:
            if claim.interruption:
                raise claim.interruption from None
            if isinstance(error, Unavailable):  # a passing outage must not end the run for good
                raise
            return await self._fail(io, run, lease, error)
        if claim.interruption:
            raise claim.interruption
        for action in claim.skipped():
            log.warning("Run %s goes on without executing its approved action %s.", run.id, action.id)

        if not isinstance(outcome, Park):
            return parse_run(await lease.report(io, "completed", **recordable(outcome)))
        try:
            park = await park_document(io, self.client, outcome, self.version)
            return await self._submit(partial(lease.post, io, "park"), park)
        except Conflict:
            raise
        except (InvalidValue, Refused) as error:
            return await self._fail(io, run, lease, error)

    async def _fail(self, io: IO, run: ResumedRun, lease: Lease, error: Exception) -> Run:
        log.error("Run %s of %s failed.", run.id, self.name, exc_info=error)
        return parse_run(await lease.report(io, "failed", detail=describe(error)))


def worker_interface(workflow: Workflow) -> WorkerInterface:
    return workflow._for_worker()  # noqa: SLF001


def workflow(
    name: str,
    *,
    version: int | str = 1,
    load: Callable[[Any, Run], Any] | None = None,
    idempotent: bool = False,
    client: Client | None = None,
) -> Callable[[Callable[[ResumedRun], Any]], Workflow]:
    """Makes a `Workflow` of the function that it decorates."""
    if not isinstance(name, str):
        raise ConfigurationError('A workflow needs a name that outlives its code: @workflow("refunds").')
    return lambda function: Workflow(
        name, function, version=version, load=load, idempotent=idempotent, client=client
    )
