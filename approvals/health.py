"""How this process's background loops are getting on, for `/readyz` and the metrics."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.conf import settings


@dataclass
class _Loop:
    succeeded_at: float = field(default_factory=time.monotonic)
    busy_since: float | None = None
    has_failed: bool = False


_loops: dict[str, _Loop] = {}


@contextmanager
def one_pass(name: str) -> Iterator[None]:
    """Wraps each turn of the loop called `name`, without its pause."""
    loop = _loops.get(name) or _loops.setdefault(name, _Loop())
    loop.busy_since = time.monotonic()
    try:
        yield
    except Exception:
        loop.has_failed = True
        raise
    else:
        loop.succeeded_at, loop.has_failed = time.monotonic(), False
    finally:
        loop.busy_since = None


def stalled() -> list[str]:
    """The loops that have been on one pass for longer than a lock can be waited for."""
    began_before = time.monotonic() - 0.6 * settings.HITL_DATABASE_TIMEOUT
    loops = _loops.copy().items()
    return [name for name, loop in loops if (since := loop.busy_since) and since < began_before]


def failing() -> list[str]:
    """The loops whose last pass failed."""
    return [name for name, loop in _loops.copy().items() if loop.has_failed]


def seconds_since_success() -> dict[str, float]:
    return {name: time.monotonic() - loop.succeeded_at for name, loop in _loops.copy().items()}
