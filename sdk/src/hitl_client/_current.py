"""The action that gated code is executing, from which it gets its receipt and its files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from hitl_client._errors import ConfigurationError
from hitl_client._http import Connection, path_of
from hitl_client._io import ASYNC, BLOCKING, IO, block
from hitl_client._records import Action, Attachment, member

_NOT_GATED = (
    "Only code that is executing an approved action has a receipt or files. Ask inside the gated "
    "function, and not in a thread that the function started."
)
_SEVERAL = (
    "This code is executing several approved actions at once, so no receipt or files are its own. "
    "Give each action a tool or a node to itself."
)


class _Executing(NamedTuple):
    connection: Connection
    action: Action


# The innermost action, or else why there is none.
_current: ContextVar[_Executing | str] = ContextVar("hitl_executing", default=_NOT_GATED)


def get_receipt() -> str:
    """Signed proof that the action now being executed was approved. It is good for five minutes.

    Call it inside gated code, and send it to the service that acts. It waits while the agent is paused.
    """
    return block(_fetch(BLOCKING))


async def aget_receipt() -> str:
    """As `get_receipt`, for async code."""
    return await _fetch(ASYNC)


def approved_attachments() -> tuple[Attachment, ...]:
    """Inside gated code, the files of the action that it executes. Pass one to `Client.download`."""
    return _own().action.attachments


def executing(connection: Connection, action: Action) -> AbstractContextManager[None]:
    return _as_current(_Executing(connection, action))


def executing_several() -> AbstractContextManager[None]:
    return _as_current(_SEVERAL)


@contextmanager
def _as_current(current: _Executing | str) -> Iterator[None]:
    outer = _current.get()
    _current.set(current)
    try:
        yield
    finally:
        _current.set(outer)  # not `reset`, for the reason given in `outlasting_pauses`


def _own() -> _Executing:
    if isinstance(current := _current.get(), str):
        raise ConfigurationError(current)
    return current


async def _fetch(io: IO) -> str:
    connection, action = _own()
    answer = await connection.request(io, "GET", f"{path_of('actions', action.id)}/receipt")
    receipt: str = member(answer, "receipt", str)
    return receipt
