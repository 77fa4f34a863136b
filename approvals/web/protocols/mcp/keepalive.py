"""Keeps a proxy from closing a request whose JSON answer is slow to come."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from approvals.web.asgi import Message, Send

EVERY_S = 15

_HEADERS = [
    (b"content-type", b"application/json"),
    (b"cache-control", b"no-store, no-transform"),
    (b"x-accel-buffering", b"no"),
]


@contextmanager
def padded(send: Send) -> Iterator[Send]:
    """Until the answer comes, sends line breaks: JSON may begin with white space."""
    has_begun = False

    async def pad() -> None:
        nonlocal has_begun
        await asyncio.sleep(EVERY_S)
        has_begun = True
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        while True:
            await send({"type": "http.response.body", "body": b"\n", "more_body": True})
            await asyncio.sleep(EVERY_S)

    async def answer(event: Message) -> None:
        padding.cancel()
        if not (has_begun and event["type"] == "http.response.start"):
            await send(event)

    padding = asyncio.create_task(pad())
    try:
        yield answer
    finally:
        padding.cancel()
