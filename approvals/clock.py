"""The one clock. On PostgreSQL it is the database's, so that a server with the wrong time changes nothing.

Each transaction reads it as it begins and as it takes a lock, in the same round trip. For a second after a
reading, the monotonic clock carries it on. That can only lag, so nothing is ever found due early.
"""

import logging
import threading
import time
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import NamedTuple

from django.db import connection
from django.utils import timezone

logger = logging.getLogger(__name__)

_FRESH_S = 1
_FAR_OFF_S = 5


class _Reading(NamedTuple):
    at: datetime
    asked: float  # by the monotonic clock, as is `answered`
    answered: float
    skew_s: float

    def carried_on(self) -> datetime:
        return self.at + timedelta(seconds=time.monotonic() - self.answered)


class _Readings(threading.local):
    # A thread goes by its own, since another's may lag behind the time at which this one took its lock.
    own: _Reading | None = None


_readings = _Readings()
_latest: _Reading | None = None


def now() -> datetime:
    """May query the database."""
    if not _is_the_databases():
        return timezone.now()
    reading = _readings.own
    if reading and 0 <= time.monotonic() - reading.asked < _FRESH_S:
        return reading.carried_on()
    return read()


def read() -> datetime:
    """Always asks the database."""
    if not _is_the_databases():
        return timezone.now()
    connection.ensure_connection()
    asked = time.monotonic()
    with connection.wrap_database_errors:
        [at] = connection.connection.execute("SELECT clock_timestamp()").fetchone()
    return observe(at, asked=asked)


def estimate() -> datetime:
    """For a thread that must not query. It is as good as this process's latest reading."""
    return _latest.carried_on() if _latest and _is_the_databases() else timezone.now()


def observe(at: datetime, *, asked: float) -> datetime:
    """Takes in the `clock_timestamp()` of a statement that was sent at the monotonic time `asked`."""
    global _latest
    at, answered = at.astimezone(UTC), time.monotonic()
    _readings.own = reading = _Reading(at, asked, answered, time.time() - at.timestamp())
    if answered - asked < _FRESH_S:
        _latest = reading
        if abs(reading.skew_s) > _FAR_OFF_S:
            _warn(int(answered // 60))
    return at


def skew_s() -> float:
    """How far this process's own clock is ahead of the database's."""
    return _latest.skew_s if _latest else 0


def skew_warning() -> str | None:
    if abs(skew := skew_s()) <= _FAR_OFF_S:
        return None
    direction = "ahead of" if skew > 0 else "behind"
    return f"This process's clock is {abs(skew):,.0f} s {direction} the database's, which hitl goes by."


@cache
def _is_the_databases() -> bool:
    return connection.vendor == "postgresql"


@lru_cache(maxsize=1)
def _warn(minute: int) -> None:
    logger.warning(skew_warning())
