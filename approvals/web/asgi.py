"""Reading a request and writing a response in ASGI, for the entry points that bypass Django's handler."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from io import BytesIO
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.http.request import split_domain_port, validate_host

from approvals.realtime.long_poll import ClientDisconnected

Scope = dict[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]


class Costly(Exception):
    """A small request has turned out to be costly, and should start again in a child process."""


def without_sub_path(path: str) -> str:
    """A proxy may pass on the sub-path of HITL_BASE_URL, or strip it."""
    prefix = settings.FORCE_SCRIPT_NAME
    if prefix and f"{path}/".startswith(f"{prefix}/"):
        return path.removeprefix(prefix) or "/"
    return path


def is_allowed_host(host: str) -> bool:
    return validate_host(split_domain_port(host)[0], filter(None, settings.ALLOWED_HOSTS))


async def read_body(receive: Receive) -> bytes:
    body = BytesIO()  # joining a list of parts would hold a large body twice
    while (event := await receive())["type"] == "http.request":
        body.write(event.get("body", b""))
        if not event.get("more_body"):
            return body.getvalue()
    raise ClientDisconnected


def replaying(body: bytes, *, then: Receive) -> Receive:
    """Gives a body that has already been read to the next reader."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await then()

    return receive


async def send_response(send: Send, response: HttpResponse) -> None:
    content, headers = response.content, encode_headers(response.items())
    if response.status_code != 204:
        headers.append((b"content-length", b"%d" % len(content)))
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": content})


def encode_headers(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode()) for name, value in headers]
