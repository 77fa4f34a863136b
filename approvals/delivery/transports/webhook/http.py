"""The one way to call an address that an agent or a browser chose.

The name is resolved once, and the connection goes to an address that was checked, so DNS rebinding gains
nothing. httpx2's transport is used without a client, so there are no redirects, proxies or cookies, and the
URL is not logged. Nothing is decompressed.
"""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import aclosing, suppress
from functools import cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import certifi
import httpx2
import idna
from django.conf import settings
from django.utils.encoding import iri_to_uri

from approvals.delivery.thread_pool import ThreadPool
from approvals.delivery.transports.base import SendResult, failure, read_retry_after
from approvals.security.targets import Address, AllowedTargets

TOTAL_S = 15.0
_NEXT_ADDRESS_AFTER_S = 3.0
_BODY_S = 1.0  # the status has decided by then; the body only explains it
_BODY_BYTES = 1024
_REPLY_BYTES = 65 * 1024


async def post(url: str, headers: Mapping[str, str], body: bytes, pool: ThreadPool) -> SendResult:
    """Succeeds on a 2xx status, and takes little more than `TOTAL_S` whatever the other side does."""
    try:
        async with asyncio.timeout(TOTAL_S) as deadline, httpx2.AsyncHTTPTransport(tls_context()) as sender:
            host = urlsplit(url).hostname or ""
            host = host if host.isascii() else idna.encode(host, uts46=True).decode()
            found = await _resolve(host, pool)
            targets = AllowedTargets(settings.HITL_ALLOWED_TARGETS)
            if not (allowed := [one for one in found if targets.allow(host, one)]):
                summary = "Not a public address, and not in HITL_ALLOWED_TARGETS"
                return failure(summary, f"{host} is at {', '.join(map(str, found))}.")
            response = await _send_first(sender, [_request(url, host, one, headers, body) for one in allowed])
            deadline.reschedule(None)
            return await _result(response)
    except TimeoutError:
        return failure(f"No answer within {TOTAL_S:g} seconds")
    except socket.gaierror as error:
        return failure("The host's name could not be resolved", error)
    except (httpx2.NetworkError, httpx2.ConnectTimeout, OSError) as error:
        cause = _os_error(error)
        return failure("TLS failed" if isinstance(cause, ssl.SSLError) else "The connection failed", cause)
    except httpx2.RemoteProtocolError as error:
        return failure("The connection ended without an HTTP reply", error)
    except (ValueError, httpx2.InvalidURL, httpx2.LocalProtocolError):
        return failure("The URL cannot be requested")


def look_up(host: str) -> list[Address]:
    answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))


@cache
def tls_context() -> ssl.SSLContext:
    """Trusts the system's authorities (or `SSL_CERT_FILE`), and Mozilla's where the system has none."""
    system = ssl.get_default_verify_paths()
    return ssl.create_default_context(cafile=None if system.cafile or system.capath else certifi.where())


async def _resolve(host: str, pool: ThreadPool) -> list[Address]:
    with suppress(ValueError):
        return [ip_address(host)]
    return await pool.run(host, lambda: look_up(host))


def _request(
    url: str, host: str, address: Address, headers: Mapping[str, str], body: bytes
) -> httpx2.Request:
    """A request that goes to `address`, but names `host` in its header and to TLS."""
    parts = urlsplit(url)
    authority = (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")
    headers = {"host": authority, **headers, "connection": "close"}
    if parts.username or parts.password:
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["authorization"] = f"Basic {b64encode(login).decode()}"
    pinned = httpx2.URL(scheme=parts.scheme, host=str(address), port=parts.port)
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    extensions = {
        "sni_hostname": host.removesuffix("."),
        "target": iri_to_uri(path).encode(),  # as the agent wrote it; httpx2 would resolve ".."
        "trace": _adapt_connection,
    }
    return httpx2.Request("POST", pinned, headers=headers, content=body, extensions=extensions)


async def _send_first(sender: httpx2.AsyncHTTPTransport, requests: list[httpx2.Request]) -> httpx2.Response:
    """Sends the first request whose address accepts a connection."""
    for request in requests[:-1]:
        request.extensions["timeout"] = {"connect": _NEXT_ADDRESS_AFTER_S}
        with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
            return await sender.handle_async_request(request)
    return await sender.handle_async_request(requests[-1])


async def _adapt_connection(event: str, info: dict[str, Any]) -> None:
    if event in {"connection.connect_tcp.complete", "connection.start_tls.complete"}:
        _limit_reply(info["return_value"])
        _send_while_reading(info["return_value"])


def _limit_reply(stream: Any) -> None:
    """httpx2 would parse 1xx responses without end."""
    read, received = stream.read, 0

    async def read_within_limit(max_bytes: int, timeout: float | None = None) -> bytes:
        nonlocal received
        if received >= _REPLY_BYTES:
            raise httpx2.RemoteProtocolError("the reply is too long")
        data: bytes = await read(min(max_bytes, _REPLY_BYTES - received), timeout)
        received += len(data)
        return data

    stream.read = read_within_limit


def _send_while_reading(stream: Any) -> None:
    """httpx2 reads only once the whole body has left, so it would miss a reply that comes sooner."""
    read, write, request = stream.read, stream.write, bytearray()
    sending: asyncio.Future[Any] | None = None

    async def collect(data: bytes, timeout: float | None = None) -> None:
        request.extend(data)

    async def send_and_read(max_bytes: int, timeout: float | None = None) -> Any:
        nonlocal sending
        # If the connection breaks or is closed, the write ends too, and the read reports it.
        sending = sending or asyncio.gather(write(bytes(request)), return_exceptions=True)
        return await read(max_bytes, timeout)

    stream.read, stream.write = send_and_read, collect


async def _result(response: httpx2.Response) -> SendResult:
    body, status = b"", f"HTTP {response.status_code}"
    with suppress(TimeoutError, httpx2.TransportError):
        async with asyncio.timeout(_BODY_S), aclosing(response.aiter_raw()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) >= _BODY_BYTES:
                    break
    if response.is_success:
        return SendResult(True, status)
    remark = " (redirects are not followed)" if response.is_redirect else ""
    detail = body[:_BODY_BYTES].decode(errors="replace")
    asked_s = read_retry_after(response.headers.get("retry-after", ""))
    return SendResult(False, status + remark, detail, code=response.status_code, retry_after_s=asked_s)


def _os_error(error: BaseException) -> BaseException:
    """The error from the socket or from TLS that httpx2 has wrapped."""
    cause = error.__cause__ or error.__context__
    return error if getattr(error, "errno", None) or not cause else _os_error(cause)
