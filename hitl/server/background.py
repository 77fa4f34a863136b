import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from approvals import wakeups, worker
from approvals.database import is_postgresql


@contextmanager
def background_work(*, with_worker: bool) -> Iterator[None]:
    """Daphne has no ASGI lifespan, so whoever launches a process starts its threads."""
    stop = threading.Event()
    if is_postgresql():
        threading.Thread(target=wakeups.listen, args=[stop], name="listener", daemon=True).start()
    try:
        with worker.running() if with_worker else nullcontext():
            yield
    finally:
        stop.set()
