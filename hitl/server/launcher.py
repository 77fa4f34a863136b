"""Runs one server process: Daphne on a socket, with the background work."""

import gc
import os
import resource
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from approvals.web.api import handler
from hitl import offload
from hitl.asgi import router
from hitl.server.background import background_work
from hitl.server.daphne import SHUTDOWN_GRACE_S, GracefulServer


def run(listener: socket.socket, *, with_worker: bool, on_ready: Callable[[], None]) -> None:
    _raise_open_file_limit()
    handler.warm_up()
    gc.freeze()  # what is loaded by now lives for ever, so the collector need not walk it again
    gc.set_threshold(10_000)  # by default it would run several times in each request
    # A request gives up the interpreter dozens of times, and each time waits this long for a busy thread.
    sys.setswitchinterval(0.001)
    server = GracefulServer(router, listener, on_ready)
    with background_work(with_worker=with_worker):
        server.run()
        offload.stop()
    if server.failure:
        raise server.failure
    if server.timed_out:  # Python would wait for ever for the threads of what is unfinished
        print(
            f"hitl: Requests were still unfinished after {SHUTDOWN_GRACE_S} s.", file=sys.stderr, flush=True
        )
        os._exit(1)


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
