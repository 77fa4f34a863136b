"""Daphne, with bounds on what a client can make it hold, and a graceful shutdown.

Every use of a private or undocumented name of Daphne, Twisted or Autobahn is in this module, and
pyproject.toml bounds their versions. Read it again before raising a bound.
"""

# ruff: noqa: N802, N815 (Twisted's names)

import asyncio
import io
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any
from urllib.parse import quote_from_bytes

from daphne.http_protocol import HTTPFactory, WebRequest
from daphne.server import Server, reactor, twisted_loop
from twisted.web.http import HTTPChannel

from approvals import limits
from approvals.errors import Refusal, Unavailable
from approvals.formats import request_body
from approvals.realtime import long_poll
from approvals.web import asgi, refusals

SHUTDOWN_GRACE_S = 20

_IDLE_S = 75
_LINGER_S = 2
_PART_BYTES = 256 * 1024
_SPOOL = "hitl.spool"  # its name in the scope
_GOING_AWAY = 1001  # a WebSocket close code

# Twisted's timers follow the wall clock. Were it set back, Daphne would stop clearing up finished requests.
reactor.seconds = time.monotonic


class TooSlow(Refusal):
    status = 408
    code = "too_slow"


class _BoundedRequest(WebRequest):  # type: ignore[misc]
    """Daphne buffers a whole body before the application sees any of it, so the limit must be here."""

    content: IO[bytes]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Twisted would otherwise parse what `curl -d` calls a form.
        super().__init__(*args, **kwargs | {"parsePOSTFormSubmission": False})
        self._began = time.monotonic()
        self._received = 0
        self._arriving = True
        self._refused = False
        self._writable: asyncio.Event | None = None
        self.spool: IO[bytes] | None = None

    def gotLength(self, length: int | None) -> None:
        if self._within_limit(length or 0):
            with self._spooling():
                super().gotLength(length)

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if self._within_limit(self._received):
            with self._spooling():
                super().handleContentChunk(data)
                self.content.flush()  # or the last bytes would fail later, where nothing answers

    def requestReceived(self, *line: bytes) -> None:
        self._arriving = False
        self.requestHeaders.removeHeader(b"daphne-root-path")  # the sub-path is the operator's to set
        if self._refused:
            return
        if self._received:  # a chunked body came without one
            self.requestHeaders.setRawHeaders(b"content-length", [b"%d" % self._received])
        if self._received > _PART_BYTES:  # Daphne would read it all into memory at once
            self.spool, self.content = self.content, io.BytesIO()
            self.spool.seek(0)
            self.notifyFinish().addBoth(lambda _, spool=self.spool: spool.close())
        super().requestReceived(*line)

    def check_timeouts(self) -> None:
        allowed = limits.SENDING_S + self._received / limits.SLOWEST_BYTES_PER_S
        if self._arriving and self.channel and time.monotonic() - self._began > allowed:
            self._refuse(TooSlow("The request took too long to arrive."))

    @contextmanager
    def _spooling(self) -> Iterator[None]:
        """A large body goes to a temporary file."""
        try:
            yield
        except OSError:
            message = "The server's disk is full. Try again later."
            self._refuse(Unavailable(message, code="disk_full", retry_after=30))
            if self.content:
                with suppress(OSError):
                    self.content.close()

    def _within_limit(self, size: int) -> bool:
        if size > limits.BODY_BYTES:
            self._refuse(request_body.too_large())
        return not self._refused

    def _refuse(self, refusal: Refusal) -> None:
        if self._refused:
            return
        self._refused = True
        response = refusals.as_json(refusal)
        response["Connection"], response["Content-Length"] = "close", len(response.content)
        status_line = f"HTTP/1.1 {response.status_code} {response.reason_phrase}\r\n"
        transport = self.channel.transport
        transport.write(status_line.encode() + response.serialize())
        # Closing on unread data would reset the connection, and the sender might never see the answer.
        self.channel.dataReceived = lambda data: None
        self.channel.callLater(_LINGER_S, transport.abortConnection)

    async def drained(self) -> None:
        """Backpressure: waits until the client can take more of a streamed response."""
        if self._writable is None:
            self._writable = asyncio.Event()
            self._writable.set()
            self.registerProducer(self, streaming=True)
        try:
            await asyncio.wait_for(self._writable.wait(), _IDLE_S)
        except TimeoutError:
            self.channel.transport.abortConnection()
            self._writable.set()

    def pauseProducing(self) -> None:
        if self._writable:
            self._writable.clear()

    def resumeProducing(self) -> None:
        if self._writable:
            self._writable.set()

    stopProducing = resumeProducing

    def finish(self) -> None:
        if self.producer:
            self.unregisterProducer()
        super().finish()


class _LenientHttp(HTTPChannel):
    def lineReceived(self, line: bytes) -> None:
        # curl sends `?q=café` as typed, which Twisted would refuse with a bare 400.
        if self._HTTPChannel__first_line and not line.isascii():  # type: ignore[attr-defined]
            line = quote_from_bytes(line, safe=bytes(range(128))).encode()
        super().lineReceived(line)  # type: ignore[no-untyped-call]


class _BoundedFactory(HTTPFactory):  # type: ignore[misc]
    protocol = _LenientHttp

    def buildProtocol(self, address: Any) -> Any:
        protocol = super().buildProtocol(address)
        protocol.requestFactory = _BoundedRequest
        protocol.timeOut = _IDLE_S
        return protocol

    def log(self, request: Any) -> None:
        """Twisted's access log goes nowhere, and would cost time to format."""


async def _with_spooled_body(
    application: asgi.Application, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
) -> None:
    """Leaves a large body in its temporary file until the application asks for it."""
    if not (spool := scope.pop(_SPOOL, None)):
        await application(scope, receive, send)
        return

    async def receive_part() -> asgi.Message:
        if spool.closed:
            return {"type": "http.disconnect"}
        if part := spool.read(_PART_BYTES):
            return {"type": "http.request", "body": part, "more_body": True}
        return await receive()  # the end of the body that Daphne saw, which was empty

    await application(scope, receive_part, send)


class GracefulServer(Server):  # type: ignore[misc]
    """Serves a bound socket. On SIGTERM or SIGINT it answers the waits and finishes the requests."""

    def __init__(self, application: Any, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        super().__init__(
            partial(_with_spooled_body, application),
            endpoints=["adopted below"],
            signal_handlers=False,
            request_buffer_size=_PART_BYTES,
            websocket_max_message_size=limits.SOCKET_MESSAGE_BYTES,
            ready_callable=lambda: reactor.callWhenRunning(self._listen),
            server_name="hitl",
        )
        self.endpoints: list[str] = []
        self._listener = listener
        self._on_ready = on_ready
        self._stopping: asyncio.Task[None] | None = None
        self.failure: Exception | None = None
        self.timed_out = False

    def _listen(self) -> None:
        self._port = reactor.adoptStreamPort(
            self._listener.fileno(), self._listener.family, _BoundedFactory(self)
        )
        self._listener.close()  # Twisted has its own copy
        for number in (signal.SIGTERM, signal.SIGINT):
            twisted_loop.add_signal_handler(number, self._begin_stopping)
        try:
            self._on_ready()
        except Exception as error:  # Twisted would swallow it
            self.failure = error
            self.stop()

    def create_application(self, protocol: Any, scope: asgi.Scope) -> Any:
        if isinstance(protocol, _BoundedRequest) and protocol.spool:
            scope[_SPOOL] = protocol.spool
        return super().create_application(protocol, scope)

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        if self._stopping and message["type"] == "http.response.start" and protocol.channel:
            # Clients that asked again on the same connection would keep the server from ever being idle.
            protocol.channel.persistent = False
            protocol.setHeader(b"Connection", b"close")
        if message.get("more_body") and isinstance(protocol, _BoundedRequest) and protocol.channel:
            await protocol.drained()
        await super().handle_reply(protocol, message)

    def _begin_stopping(self) -> None:
        self._stopping = self._stopping or twisted_loop.create_task(self._finish_and_stop())

    async def _finish_and_stop(self) -> None:
        self._port.stopListening()
        long_poll.answer_all()
        for protocol in self._open_connections():
            if not isinstance(protocol, _BoundedRequest):
                protocol.sendCloseFrame(_GOING_AWAY)
        deadline = time.monotonic() + SHUTDOWN_GRACE_S
        while time.monotonic() < deadline and (self._has_requests() or reactor.getWriters()):
            await asyncio.sleep(0.02)
        self.timed_out = self._has_requests()
        self.stop()

    def _open_connections(self) -> list[Any]:
        return [protocol for protocol, details in self.connections.items() if "disconnected" not in details]

    def _has_requests(self) -> bool:
        """A page whose client has disconnected counts too: its thread needs the event loop to finish."""
        for protocol, details in self.connections.items():
            task = details.get("application_instance")
            unfinished = "disconnected" not in details or (task and not task.done())
            if unfinished and isinstance(protocol, _BoundedRequest):
                return True
        return False

    def kill_all_applications(self) -> None:
        # Daphne's own fails on a connection whose application has already been reaped.
        for details in self.connections.values():
            if task := details.get("application_instance"):
                task.cancel()
