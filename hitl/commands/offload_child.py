"""Answers a server's costly requests, one at a time. `hitl.offload` runs it as a module."""

import asyncio
import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import django


def main(descriptor: str) -> None:
    # A signal to the whole group is for the server, which lets the request under way finish.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, name="parent", daemon=True).start()
    django.setup()
    from approvals.realtime import long_poll

    long_poll.never_wait()
    gc.freeze()
    gc.set_threshold(100_000)  # or it would walk a large body's values again and again as they are parsed
    with Connection(int(descriptor)) as pipe, asyncio.Runner() as runner, suppress(EOFError, OSError):
        while True:
            scope, request_id = pipe.recv()
            pipe.send(runner.run(_answer(scope, request_id, pipe.recv_bytes())))
            gc.collect()


async def _answer(scope: dict[str, Any], request_id: str | None, body: bytes) -> tuple[list[Any], list[Any]]:
    """The answer's ASGI messages, and the hints that have no other way to the server."""
    from approvals.db.transactions import is_postgresql
    from approvals.operations import request_ids
    from approvals.realtime import wakeups
    from approvals.web import asgi
    from hitl import keyed_routes

    messages: list[asgi.Message] = []
    hints: list[wakeups.Hint] = []

    async def send(message: asgi.Message) -> None:
        messages.append(message)

    request_ids.current.set(request_id)
    with wakeups.Subscription(hints.append, wakeups.EVERYTHING.topic):
        await keyed_routes.application(scope, asgi.replaying(body, then=asyncio.Future), send)
    return messages, [] if is_postgresql() else hints


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
