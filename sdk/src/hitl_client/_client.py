"""The client: ask, wait, execute."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar, overload

from hitl_client._api import Api
from hitl_client._errors import ConfigurationError
from hitl_client._execution import Step
from hitl_client._http import Connection
from hitl_client._io import ASYNC, BLOCKING, IO, awaitable, block, blocking
from hitl_client._records import Action, Ask, Decision
from hitl_client._webhooks import Verifier

P = ParamSpec("P")
T = TypeVar("T")


def _twins(
    operation: Callable[Concatenate[Api, IO, P], Coroutine[Any, Any, T]],
) -> tuple[Callable[Concatenate["Client", P], T], Callable[Concatenate["Client", P], Coroutine[Any, Any, T]]]:
    """An operation as a blocking and an async method of `Client`."""

    def method(self: "Client", io: IO, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
        return operation(api_of(self), io, *args, **kwargs)

    functools.update_wrapper(method, operation, assigned=("__name__", "__doc__"))
    method.__qualname__ = f"Client.{operation.__name__}"
    return blocking(method), awaitable(method)


class Client:
    """A connection to a hitl server, as one agent.

    `url` and `api_key` default to `HITL_URL` and `HITL_API_KEY`, read when they are needed. A request is
    repeated for up to `retry_for` seconds. A process that dies is missed within `lease_s` seconds.

    Each method has an async twin, named with a leading `a`. One client serves any number of threads and
    event loops, and needs no closing.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_for: float = 120,
        lease_s: int = 120,
    ) -> None:
        if lease_s not in range(1, 86_401):
            raise ConfigurationError("lease_s must be a whole number of seconds, from 1 to 86,400.")
        connection = Connection(url, api_key, retry_for)
        self._api = Api(connection, lease_s, Verifier(connection))

    def call(self, ask: Ask, function: Callable[[Decision], T], *, timeout: float | None = None) -> T:
        """Asks, waits, and then does as `execute` does."""
        result: T = block(self._api.call(BLOCKING, ask, Step.of(function), timeout))
        return result

    @overload
    async def acall(
        self, ask: Ask, function: Callable[[Decision], Awaitable[T]], *, timeout: float | None = None
    ) -> T: ...
    @overload
    async def acall(
        self, ask: Ask, function: Callable[[Decision], T], *, timeout: float | None = None
    ) -> T: ...
    async def acall(
        self, ask: Ask, function: Callable[[Decision], Any], *, timeout: float | None = None
    ) -> Any:
        return await self._api.call(ASYNC, ask, Step.of(function), timeout)

    def execute(self, action: Action, function: Callable[..., T]) -> T:
        """Claims an approved action, calls `function(decision)`, reports, and returns its result.

        A gated function is called with the approved arguments instead. If the action was executed before,
        nothing is called, and the recorded result is returned.
        """
        result: T = block(self._api.execution(Step.of(function)).of(BLOCKING, action))
        return result

    @overload
    async def aexecute(self, action: Action, function: Callable[..., Awaitable[T]]) -> T: ...
    @overload
    async def aexecute(self, action: Action, function: Callable[..., T]) -> T: ...
    async def aexecute(self, action: Action, function: Callable[..., Any]) -> Any:
        return await self._api.execution(Step.of(function)).of(ASYNC, action)

    create, acreate = _twins(Api.create)
    get, aget = _twins(Api.get)
    download, adownload = _twins(Api.download)
    wait_for, await_for = _twins(Api.wait_for)
    cancel, acancel = _twins(Api.cancel)
    ask, aask = _twins(Api.ask)
    choose, achoose = _twins(Api.choose)
    execute_next, aexecute_next = _twins(Api.execute_next)
    get_run, aget_run = _twins(Api.get_run)
    cancel_run, acancel_run = _twins(Api.cancel_run)
    verify_webhook, averify_webhook = _twins(Api.verify_webhook)


def api_of(client: Client) -> Api:
    """How the rest of the package uses a client."""
    return client._api  # noqa: SLF001
