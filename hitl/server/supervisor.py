"""Keeps several server processes running on one port."""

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

_STOPPING_S = 30
_RESTART_PAUSE_S = 1


class _Child:
    """Each side holds one end of `pipe`, and so learns at once when the other dies, even by SIGKILL."""

    def __init__(self, command: Sequence[str], core: int | None) -> None:
        self.core = core
        self.pipe, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen([*command, str(theirs.fileno())], pass_fds=[theirs.fileno()])
        if core is not None:
            with suppress(OSError):  # only speed depends on it
                os.sched_setaffinity(self.process.pid, {core})


def supervise(
    command: Sequence[str], count: int, *, on_ready: Callable[[], None], before_restart: Callable[[], None]
) -> None:
    """Runs `command` `count` times over, each with one more argument to give to `connect_to_parent`."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    selector = selectors.DefaultSelector()

    def start(core: int | None) -> None:
        child = _Child(command, core)
        selector.register(child.pipe, selectors.EVENT_READ, child)

    for core in cores_for(count):
        start(core)
    starting = count
    try:
        while not stop.is_set():
            for key, _ in selector.select(timeout=0.25):
                if key.data.pipe.recv(1):
                    starting -= 1
                    if starting == 0:
                        on_ready()
                    continue
                selector.unregister(key.fileobj)
                key.data.pipe.close()
                status = key.data.process.wait()
                if starting > 0 and not stop.is_set():
                    raise CommandError(f"A server process failed to start (status {status}).")
                if not stop.wait(_RESTART_PAUSE_S):
                    before_restart()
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


def connect_to_parent(descriptor: int) -> Callable[[], None]:
    """In a child: stops it when the parent dies. Returns the function by which it reports being ready."""
    pipe = socket.socket(fileno=descriptor)

    def stop_with_parent() -> None:
        try:
            pipe.recv(1)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, name="parent", daemon=True).start()
    return lambda: pipe.sendall(b".")
