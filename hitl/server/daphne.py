"""Daphne's HTTP, with bounds on what a sender or a slow reader can make it hold."""

# ruff: noqa: N802, N815 (Twisted's names)

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote_from_bytes

from daphne.http_protocol import HTTPFactory, WebRequest
from twisted.web.http import HTTPChannel

from approvals import limits
from approvals.errors import Refusal, TooLarge, Unavailable
from approvals.formats import exact_json

IDLE_S = 75


_LINGER_S = 2


class TooSlow(Refusal):
    status = 408
    code = "too_slow"


class BoundedRequest(WebRequest):  # type: ignore[misc]
    """Daphne buffers a whole body before the application sees any of it, so the limit must be here."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Twisted would otherwise parse what `curl -d` calls a form.
        super().__init__(*args, **kwargs | {"parsePOSTFormSubmission": False})
        self._began = time.monotonic()
        self._received = 0
        self._arriving = True
        self._refused = False
        self._writable: asyncio.Event | None = None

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
        if not self._refused:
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
            self._refuse(Unavailable("The server's disk is full. Try again later.", code="disk_full"))
            if self.content:
                with suppress(OSError):
                    self.content.close()

    def _within_limit(self, size: int) -> bool:
        if size > limits.BODY_BYTES:
            self._refuse(TooLarge(f"A request's body may be {limits.BODY_BYTES // limits.MIB} MiB at most."))
        return not self._refused

    def _refuse(self, refusal: Refusal) -> None:
        if self._refused:
            return
        self._refused = True
        body = exact_json.encode(refusal.document())
        head = [f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}", "Connection: close"]
        head += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
        head += ["Retry-After: 30"] if isinstance(refusal, Unavailable) else []
        transport = self.channel.transport
        transport.write("\r\n".join([*head, "", ""]).encode() + body)
        # Closing on unread data would reset the connection, and the sender might never see the answer.
        self.channel.dataReceived = lambda data: None
        self.channel.callLater(_LINGER_S, transport.abortConnection)

    async def drained(self) -> None:
        """Holds a streamed answer back to its reader's pace."""
        if self._writable is None:
            self._writable = asyncio.Event()
            self._writable.set()
            self.registerProducer(self, streaming=True)
        try:
            await asyncio.wait_for(self._writable.wait(), IDLE_S)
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


class _Channel(HTTPChannel):
    def lineReceived(self, line: bytes) -> None:
        # curl sends `?q=café` as typed, which Twisted would refuse without a word.
        if self._HTTPChannel__first_line and not line.isascii():  # type: ignore[attr-defined]
            line = quote_from_bytes(line, safe=bytes(range(128))).encode()
        super().lineReceived(line)  # type: ignore[no-untyped-call]


class BoundedFactory(HTTPFactory):  # type: ignore[misc]
    protocol = _Channel

    def buildProtocol(self, address: Any) -> Any:
        protocol = super().buildProtocol(address)
        protocol.requestFactory = BoundedRequest
        protocol.timeOut = IDLE_S
        return protocol

    def log(self, request: Any) -> None:
        """Twisted's access log goes nowhere, and would cost time to format."""
