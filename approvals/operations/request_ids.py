"""Records when each request arrived, and gives it an id that its response and its log lines carry."""

import logging
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

Application = Callable[..., Awaitable[None]]

current: ContextVar[str | None] = ContextVar("request_id", default=None)

_access_log = logging.getLogger("hitl.access")
_is_valid_id = re.compile(rb"[A-Za-z0-9-]{8,64}").fullmatch


def middleware(inner: Application) -> Application:
    """Wraps an ASGI application. Every request passes here, so it does little."""

    async def application(scope: Any, receive: Any, send: Any) -> None:
        request_id = _id_of(scope)
        current.set(request_id.decode())  # each connection is a task, with a context of its own
        arrived_at = scope["arrived_at"] = time.monotonic()

        async def send_with_id(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"X-Request-ID", request_id)]
                if _access_log.isEnabledFor(logging.INFO):
                    _log(scope, message["status"], time.monotonic() - arrived_at)
            await send(message)

        await inner(scope, receive, send_with_id)

    return application


def _id_of(scope: Any) -> bytes:
    """The proxy's id if it sent one, so that the two logs can be joined."""
    for name, value in scope.get("headers", ()):
        if name == b"x-request-id" and _is_valid_id(value):
            return bytes(value)
    return os.urandom(8).hex().encode()


def _log(scope: Any, status: int, seconds: float) -> None:
    # The query stays out: one-time links and searches travel in it.
    facts = {"method": scope["method"], "path": scope["path"], "status": status, "ms": round(seconds * 1000)}
    _access_log.info("%(method)s %(path)s %(status)d %(ms)d ms", facts, extra={"facts": facts})
