"""How long a request waits when its agent is paused, or has as many actions pending as it may.

It is the client's `retry_for`, unless the request is made inside `outlasting_pauses`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

CODES = ("agent_paused", "too_many_pending")
NOT_AT_ALL = 0.0

deadline: ContextVar[float | None] = ContextVar("hitl_pause_deadline", default=None)


@contextmanager
def outlasting_pauses(until: float) -> Iterator[None]:
    """`until` is on the monotonic clock."""
    outer = deadline.get()
    deadline.set(until)
    try:
        yield
    finally:
        deadline.set(outer)  # `reset` would raise if an abandoned coroutine is closed in another context
