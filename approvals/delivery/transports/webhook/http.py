"""The one way to call an address that an agent chose.

The name is resolved once, and the connection goes to an address that was checked, so a name that changes
its answer gains nothing. There are no redirects, proxies or cookies, and nothing is decompressed.
"""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import quote, unquote_to_bytes, urlsplit

import h11
from django.conf import settings

from approvals.delivery.thread_pool import Threads
from approvals.delivery.transports.base import Outcome, failure
from approvals.security.targets import Address, AllowedTargets

TOTAL_S = 15.0
_NEXT_ADDRESS_AFTER_S = 3.0
_BODY_S = 1.0  # the status has decided by then; the body is only there to explain it
_HEAD_BYTES = 64 * 1024
_BODY_BYTES = 1024


class _Target(NamedTuple):
    is_secure: bool
    host: str
    port: int
    path: str
    headers: dict[str, str]

    @classmethod
    def of(cls, url: str) -> Self:
        parts = urlsplit(url)
        host = parts.hostname or ""
        if not host.isascii():
            import idna

            host = idna.encode(host, uts46=True).decode()
        headers = {"host": (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")}
        if parts.username or parts.password:
            login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            headers["authorization"] = f"Basic {b64encode(login).decode()}"
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        return cls(parts.scheme == "https", host, port, quote(path, safe="%/?:@!$&'()*+,;=[]"), headers)


class GuardedHttp:
    def __init__(self) -> None:
        self._lookups = Threads("resolver")

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Outcome:
        """Succeeds on a 2xx status, and takes little more than `TOTAL_S` whatever the other side does."""
        try:
            async with asyncio.timeout(TOTAL_S) as deadline:
                target = _Target.of(url)
                found = await self._resolve(target.host)
                targets = AllowedTargets(settings.HITL_ALLOWED_TARGETS)
                if not (allowed := [one for one in found if targets.allow(target.host, one)]):
                    summary = "Not a public address, and not in HITL_ALLOWED_TARGETS"
                    return failure(summary, f"{target.host} is at {', '.join(map(str, found))}.")
                reader, writer = await _connect(target, allowed)
                try:
                    exchange = _Exchange(reader, writer)
                    exchange.send(target, headers, body)
                    status = await exchange.status()
                    deadline.reschedule(None)
                    return _outcome(status, await exchange.start_of_body())
                finally:
                    writer.transport.abort()
        except TimeoutError:
            return failure(f"No answer within {TOTAL_S:g} seconds")
        except socket.gaierror as error:
            return failure("The host's name could not be resolved", error)
        except ssl.SSLError as error:
            return failure("TLS failed", error)
        except OSError as error:
            return failure("The connection failed", error)
        except h11.RemoteProtocolError as error:
            return failure("The connection ended without an HTTP reply", error)
        except (ValueError, h11.LocalProtocolError):
            return failure("The URL cannot be requested")

    async def _resolve(self, host: str) -> list[Address]:
        with suppress(ValueError):
            return [ip_address(host)]
        return await self._lookups.run(host, lambda: look_up(host))


def look_up(host: str) -> list[Address]:
    answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))


@cache
def tls_context() -> ssl.SSLContext:
    """Trusts the system's authorities (or `SSL_CERT_FILE`), and Mozilla's where the system has none."""
    import certifi

    system = ssl.get_default_verify_paths()
    return ssl.create_default_context(cafile=None if system.cafile or system.capath else certifi.where())


async def _connect(
    target: _Target, addresses: list[Address]
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    async def connect(address: Address) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        context, name = (tls_context(), target.host.removesuffix(".")) if target.is_secure else (None, None)
        return await asyncio.open_connection(str(address), target.port, ssl=context, server_hostname=name)

    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(_NEXT_ADDRESS_AFTER_S):
                return await connect(address)
    return await connect(addresses[-1])


class _Exchange:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._protocol = h11.Connection(h11.CLIENT, max_incomplete_event_size=_HEAD_BYTES)
        self._received = 0

    def send(self, target: _Target, headers: Mapping[str, str], body: bytes) -> None:
        """Does not wait for the body to leave, so a refusal that comes early is still read."""
        fields = {**target.headers, **headers, "content-length": str(len(body)), "connection": "close"}
        request = h11.Request(method="POST", target=target.path, headers=list(fields.items()))
        events = (request, h11.Data(data=body), h11.EndOfMessage())
        self._writer.write(b"".join(self._protocol.send(event) or b"" for event in events))

    async def status(self) -> int:
        while not isinstance(event := await self._next(), h11.Response):
            continue  # 100 Continue and the like
        return event.status_code

    async def start_of_body(self) -> bytes:
        body = b""
        with suppress(OSError, h11.RemoteProtocolError):
            async with asyncio.timeout(_BODY_S):
                while len(body) < _BODY_BYTES and isinstance(event := await self._next(), h11.Data):
                    body += event.data
        return body[:_BODY_BYTES]

    async def _next(self) -> object:
        while (event := self._protocol.next_event()) is h11.NEED_DATA:
            if self._received > _HEAD_BYTES + _BODY_BYTES:
                raise h11.RemoteProtocolError("the reply is too long")
            data = await self._reader.read(8192)
            self._received += len(data)
            self._protocol.receive_data(data)
        return event


def _outcome(status: int, body: bytes) -> Outcome:
    if 200 <= status < 300:
        return Outcome(True, f"HTTP {status}")
    remark = " (redirects are not followed)" if 300 <= status < 400 else ""
    return failure(f"HTTP {status}{remark}", body.decode(errors="replace"))
