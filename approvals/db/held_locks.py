"""Working through many things, when another process may hold the lock on some."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import TypeVar

from django.conf import settings
from django.db import OperationalError

from approvals.db import timeouts
from approvals.db.transactions import is_lock_timeout, is_postgresql

T = TypeVar("T")
R = TypeVar("R")


def each_when_free(items: Iterable[T], transaction: Callable[[T], R]) -> Iterator[tuple[T, R]]:
    """Each item with its result. One that is held goes to the back, and is left out if it is never free.

    It outwaits a stopped process, whose locks PostgreSQL frees after HITL_DATABASE_TIMEOUT.
    """
    # SQLite has one lock for everything, so nothing is gained by giving way.
    waiting = deque((item, is_postgresql()) for item in items)
    give_up_at = None
    while waiting:
        item, gives_way = waiting.popleft()
        if not gives_way:
            give_up_at = give_up_at or time.monotonic() + 1.5 * settings.HITL_DATABASE_TIMEOUT
        try:
            with timeouts.short_lock_waits() if gives_way else nullcontext():
                result = transaction(item)
        except OperationalError as error:
            if not is_lock_timeout(error):
                raise
            if give_up_at and time.monotonic() > give_up_at:
                return
            waiting.append((item, False))
        else:
            give_up_at = None
            yield item, result
