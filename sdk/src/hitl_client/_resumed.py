"""What a workflow's function is given, and what it returns to park again."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, overload

from hitl_client import _attachments, _checkpoints
from hitl_client._client import Client, api_of
from hitl_client._errors import AlreadyUsed, ClaimLost, ConfigurationError, HitlError, NotApproved
from hitl_client._execution import Step
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._leases import Lease
from hitl_client._records import Action, Ask, Run, without_nulls
from hitl_client._sessions import session_of

T = TypeVar("T")


class Park:
    """Returned from a workflow's function, parks the run again with this state and these asks."""

    def __init__(
        self,
        state: Json,
        /,
        *asks: Ask,
        context: Mapping[str, Any] | None = None,
        session: str | None = None,
        requested_by: str | None = None,
    ) -> None:
        if not asks or not all(isinstance(ask, Ask) for ask in asks):
            raise ConfigurationError("A run parks with its state, then one Ask or more: park(state, *asks).")
        self.state = state
        self.asks = asks
        self.context = context
        self.session = session
        self.requested_by = requested_by


async def park_document(io: IO, client: Client, park: Park, version: str) -> dict[str, Json]:
    connection = api_of(client).connection
    return without_nulls(
        {
            "version": version,
            "context": park.context,
            "session": session_of(park.session),
            "requested_by": park.requested_by,
            "checkpoint": _checkpoints.wrap(park.state),
            "actions": [await _attachments.uploaded(io, connection, ask) for ask in park.asks],
        }
    )


class RunClaim:
    """Executes a run's actions under its lease, and records what would keep the run from ending."""

    def __init__(self, client: Client, run: Run, lease: Lease) -> None:
        self._client, self._run, self._lease = client, run, lease
        self.attempted: set[str] = set()
        self.interruption: HitlError | None = None

    async def execute(self, io: IO, action: Action, step: Step) -> Any:
        self.attempted.add(action.id)
        execution = api_of(self._client).execution(step)
        try:
            if self._lease.lost:
                raise ClaimLost(
                    f'"{action.title}" was not started: the claim on run {self._run.id} has ended.'
                )
            return await execution.of(io, action, self._lease.id)
        except NotApproved:
            raise
        except AlreadyUsed as used:
            if used.action.status == "outcome_unknown":
                self.interruption = used
            raise
        except HitlError as error:
            # Agent frameworks catch a tool's errors and carry on. The run must not then look finished.
            if not execution.reported:
                self.interruption = error
            raise

    def skipped(self) -> list[Action]:
        """Approved steps that the workflow's function never tried to execute."""
        steps = (action for action in self._run.actions if action.document.get("answer_schema") is None)
        return [action for action in steps if action.status == "approved" and action.id not in self.attempted]


class ResumedRun:
    """A run that this process has claimed: its `state`, and its settled `actions` in the order asked."""

    def __init__(self, client: Client, run: Run, state: Any, lease: Lease) -> None:
        self.id = run.id
        self.session = run.session
        self.requested_by = run.requested_by
        self.state = state
        self.actions = run.actions
        self._claim = RunClaim(client, run, lease)
        self._lease = lease

    @property
    def lost(self) -> bool:
        """Whether the lease is known to have ended. Long work can look, and stop early."""
        return self._lease.lost

    def execute(self, action: Action, function: Callable[..., T], /, **extra: Any) -> T:
        """As `Client.execute`, under this run's claim. `extra` goes to the function. Thread-safe."""
        result: T = block(self._claim.execute(BLOCKING, action, Step.of(function, **extra)))
        return result

    @overload
    async def aexecute(self, action: Action, function: Callable[..., Awaitable[T]], /, **extra: Any) -> T: ...
    @overload
    async def aexecute(self, action: Action, function: Callable[..., T], /, **extra: Any) -> T: ...
    async def aexecute(self, action: Action, function: Callable[..., Any], /, **extra: Any) -> Any:
        return await self._claim.execute(ASYNC, action, Step.of(function, **extra))


def claim_of(run: ResumedRun) -> RunClaim:
    """How the rest of the package uses a resumed run."""
    return run._claim  # noqa: SLF001
