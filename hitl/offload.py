"""Answers costly requests in child processes, which start when first needed.

Parsing and writing a large body can take seconds, much of it in C calls that no other thread can interrupt.
"""

import asyncio
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe

from approvals import limits
from approvals.errors import Unavailable
from approvals.operations import request_ids
from approvals.realtime import long_poll
from approvals.realtime.shares import Threads
from approvals.realtime.wakeups.hub import EVERYTHING, deliver
from approvals.web import asgi

logger = logging.getLogger(__name__)

# A thread for each child. One sender gets one at a time, which leaves the other for everyone else.
threads = Threads("offload", count=2, each=1)

_children: set["_Child"] = set()
_idle: list["_Child"] = []


class _Child:
    """It ends when its standard input closes, as that does however this process dies."""

    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "hitl.commands.offload_child", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                # The rate limit is this process's to count.
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "HITL_RATE_LIMIT": "0"},
            )
        _children.add(self)

    @contextmanager
    def killed_after(self, seconds: float) -> Iterator[None]:
        timer = threading.Timer(seconds, self.process.kill)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def discard(self) -> None:
        _children.discard(self)
        with self.pipe, self.process:
            self.process.kill()


async def application(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
    """The body is read only when its turn has come."""
    loop = asyncio.get_running_loop()

    def answer() -> list[asgi.Message]:
        if long_poll.is_closing():
            raise Unavailable("This process is stopping.")
        return _ask_a_child(scope, asyncio.run_coroutine_threadsafe(asgi.read_body(receive), loop).result())

    for message in await threads.run(answer):
        await send(message)


def stop() -> None:
    for child in _children.copy():
        child.process.kill()
        child.process.wait()


def _ask_a_child(scope: asgi.Scope, body: bytes) -> list[asgi.Message]:
    child = None
    try:
        child = _idle_child() or _Child()
        with child.killed_after(limits.COSTLY_REQUEST_S):
            child.pipe.send((scope, request_ids.current.get()))
            child.pipe.send_bytes(body)
            del body
            messages, hints = child.pipe.recv()
    except (EOFError, OSError) as error:
        if child:
            child.discard()
        cause = f"status {child.process.returncode}" if child else error
        logger.warning("The process for large requests failed (%s). The next one starts another.", cause)
        deliver([EVERYTHING])  # it may have committed first
        raise Unavailable("The server could not finish this request. Try again shortly.") from None
    _idle.append(child)
    deliver(hints)
    return list(messages)


def _idle_child() -> _Child | None:
    with suppress(IndexError):
        while (child := _idle.pop()).process.poll() is not None:
            child.discard()
        return child
    return None
