"""Keeps several server processes running on one port. Run as a module, this is one of them."""

import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from django.core.management import CommandError

from hitl.server import sockets

_STOPPING_S = 30
_RESTART_PAUSE_S = 1


class _Child:
    """Each side holds one end of `line`, and so learns at once when the other dies, even by SIGKILL."""

    def __init__(self, host: str, port: int, with_worker: bool, core: int | None) -> None:
        self.core = core
        self.line, theirs = socket.socketpair()
        with theirs:
            arguments = [host, str(port), str(theirs.fileno()), str(int(with_worker))]
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, *arguments], pass_fds=[theirs.fileno()]
            )
        if core is not None:
            with suppress(OSError):  # only speed depends on it
                os.sched_setaffinity(self.process.pid, {core})


def supervise(probe: socket.socket, count: int, *, with_worker: bool, on_ready: Callable[[], None]) -> None:
    """`probe` has shown the port to be free; a shared socket would have joined another server unasked."""
    host, port = probe.getsockname()[:2]
    probe.close()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    selector = selectors.DefaultSelector()

    def start(core: int | None) -> None:
        child = _Child(host, port, with_worker, core)
        selector.register(child.line, selectors.EVENT_READ, child)

    for core in cores_for(count):
        start(core)
    starting = count
    try:
        while not stop.is_set():
            for key, _ in selector.select(timeout=0.25):
                if key.data.line.recv(1):
                    starting -= 1
                    if starting == 0:
                        on_ready()
                    continue
                selector.unregister(key.fileobj)
                key.data.line.close()
                status = key.data.process.wait()
                if starting > 0 and not stop.is_set():
                    raise CommandError(f"A server process failed to start (status {status}).")
                if not stop.wait(_RESTART_PAUSE_S):
                    print(
                        f"hitl: A server process ended (status {status}); starting another.", file=sys.stderr
                    )
                    start(key.data.core)
    finally:
        _stop([key.data.process for key in selector.get_map().values()])


def cores_for(count: int) -> Sequence[int | None]:
    """A process's threads take turns anyway, and hand over much faster on one core than across two.

    With cores to spare, the kernel knows better which are free.
    """
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return cores if len(cores) == count else [None] * count


def _stop(processes: list["subprocess.Popen[bytes]"]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _STOPPING_S
    for process in processes:
        try:
            process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()


def _be_child(host: str, port: str, descriptor: str, with_worker: str) -> None:
    from hitl.commands import one_line_errors
    from hitl.commands.serve import serve_on

    line = socket.socket(fileno=int(descriptor))

    def follow_parent() -> None:
        try:
            line.recv(1)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_parent, name="parent", daemon=True).start()
    with one_line_errors(), sockets.bind(host, int(port), shared=True) as listener:
        serve_on(listener, with_worker=with_worker == "1", on_ready=lambda: line.sendall(b"."))


if __name__ == "__main__":
    _be_child(*sys.argv[1:])
