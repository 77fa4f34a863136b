"""Runs Daphne on a socket, with the background work, and stops it without dropping anyone."""

import asyncio
import gc
import os
import resource
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from daphne.server import Server, reactor, twisted_loop

from approvals.realtime import long_poll
from approvals.web.api import asgi as api
from hitl.asgi import application
from hitl.server.background import background_work
from hitl.server.daphne import BoundedFactory, BoundedRequest

_FINISHING_S = 20
_GOING_AWAY = 1001


class _Daphne(Server):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        super().__init__(
            application,
            endpoints=["adopted below"],
            signal_handlers=False,
            request_buffer_size=256 * 1024,
            websocket_max_message_size=16 * 1024,
            ready_callable=lambda: reactor.callWhenRunning(self._listen),
            server_name="hitl",
        )
        self.endpoints: list[str] = []
        self._listener = listener
        self._on_ready = on_ready
        self._stopping: asyncio.Task[None] | None = None
        self.failure: Exception | None = None
        self.gave_up = False

    def _listen(self) -> None:
        self._port = reactor.adoptStreamPort(
            self._listener.fileno(), self._listener.family, BoundedFactory(self)
        )
        self._listener.close()  # Twisted has its own copy
        for number in (signal.SIGTERM, signal.SIGINT):
            twisted_loop.add_signal_handler(number, self._begin_stopping)
        try:
            self._on_ready()
        except Exception as error:  # Twisted would swallow it
            self.failure = error
            self.stop()

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        if self._stopping and message["type"] == "http.response.start" and protocol.channel:
            # Clients that asked again on the same connection would never leave a quiet moment to stop in.
            protocol.channel.persistent = False
            protocol.setHeader(b"Connection", b"close")
        if message.get("more_body") and isinstance(protocol, BoundedRequest) and protocol.channel:
            await protocol.drained()
        await super().handle_reply(protocol, message)

    def _begin_stopping(self) -> None:
        self._stopping = self._stopping or twisted_loop.create_task(self._finish_and_stop())

    async def _finish_and_stop(self) -> None:
        self._port.stopListening()
        long_poll.answer_all()
        for protocol in self._open():
            if not isinstance(protocol, BoundedRequest):
                protocol.sendCloseFrame(_GOING_AWAY)
        deadline = time.monotonic() + _FINISHING_S
        while time.monotonic() < deadline and (self._has_requests() or reactor.getWriters()):
            await asyncio.sleep(0.02)
        self.gave_up = self._has_requests()
        self.stop()

    def _open(self) -> list[Any]:
        return [protocol for protocol, details in self.connections.items() if "disconnected" not in details]

    def _has_requests(self) -> bool:
        """A page whose reader has left counts too: its thread needs the event loop to finish."""
        for protocol, details in self.connections.items():
            task = details.get("application_instance")
            unfinished = "disconnected" not in details or (task and not task.done())
            if unfinished and isinstance(protocol, BoundedRequest):
                return True
        return False

    def kill_all_applications(self) -> None:
        # Daphne's own fails on a connection whose application has already been reaped.
        for details in self.connections.values():
            if task := details.get("application_instance"):
                task.cancel()


def run(listener: socket.socket, *, with_worker: bool, on_ready: Callable[[], None]) -> None:
    _allow_many_sockets()
    api.warm_up()
    gc.freeze()  # what is loaded by now lives for ever, so the collector need not walk it again
    server = _Daphne(listener, on_ready)
    with background_work(with_worker=with_worker):
        server.run()
    if server.failure:
        raise server.failure
    if server.gave_up:  # Python would wait for ever for the threads of what is unfinished
        print(f"hitl: Requests were still unfinished after {_FINISHING_S} s.", file=sys.stderr, flush=True)
        os._exit(1)


def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
