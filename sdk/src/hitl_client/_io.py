"""One core for blocking and async callers.

The logic is written once, as coroutines that do all their waiting through an `IO`. With `BLOCKING` they
never suspend, so `block` runs them to their end in the calling thread, with no event loop.
"""

import asyncio
import functools
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


class IO(Protocol):
    async def sleep(self, seconds: float) -> None: ...

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs the user's function, plain or async, to its end."""


class _Blocking:
    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result


class _Async:
    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        result = await asyncio.to_thread(_without_stop_iteration, function, *args, **kwargs)
        return await result if inspect.isawaitable(result) else result


BLOCKING: IO = _Blocking()
ASYNC: IO = _Async()


def can_await(io: IO) -> bool:
    """A blocking call runs an async function in an event loop of its own, and loops do not nest."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return True
    return io is not BLOCKING


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _without_stop_iteration(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    # A future cannot hold StopIteration: before Python 3.12 its waiter would hang, lease and all.
    try:
        return function(*args, **kwargs)
    except StopIteration as error:
        raise RuntimeError("The function raised StopIteration.") from error


def block(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    coroutine.close()
    raise RuntimeError("A blocking call tried to suspend.")


def blocking(
    core: Callable[Concatenate[S, IO, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[S, P], T]:
    """The blocking form of a method written against an `IO`."""

    def method(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return block(core(self, BLOCKING, *args, **kwargs))

    _copy_signature(method, core, prefix="")
    return method


def awaitable(
    core: Callable[Concatenate[S, IO, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """The async form of a method written against an `IO`."""

    async def method(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await core(self, ASYNC, *args, **kwargs)

    _copy_signature(method, core, prefix="a")
    return method


def _copy_signature(method: Any, core: Callable[..., Any], *, prefix: str) -> None:
    """Makes `help()` show the method as its callers see it."""
    functools.update_wrapper(method, core, assigned=("__module__", "__doc__"))
    method.__name__ = prefix + core.__name__.removeprefix("_")
    method.__qualname__ = core.__qualname__.removesuffix(core.__name__) + method.__name__
    signature = inspect.signature(core)
    self, _io, *rest = signature.parameters.values()
    method.__signature__ = signature.replace(parameters=[self, *rest])
