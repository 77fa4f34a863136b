"""Limits how often a browser is told to fetch its queue again, and how often rows are pushed."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

_FETCHES_A_SECOND = 20  # for all of a process's browsers together, while changes keep coming
_SHORTEST_INTERVAL_S = 0.15
_DEBOUNCE_S = 0.1
_BUCKET_SIZE = 5

_BATCHES_SHARE = 0.3  # of the time, while changes keep coming
_BATCHES_ALLOWANCE_S = 0.5  # how long they may work before that share applies
_SHORTEST_BATCH_S = 0.04  # what a quicker one counts as, which spares the browsers


class RefreshThrottle:
    """Sends the first update at once, then one an interval, and one more when the changes pause.

    The interval grows with the number of browsers. A token bucket limits the updates sent at pauses.
    """

    def __init__(self) -> None:
        self._changed_at = self._sent_at = self._bucket_full_at = -math.inf

    def note_change(self) -> None:
        self._changed_at = time.monotonic()

    def delay(self, browsers: int) -> float:
        interval = _interval(browsers)
        early = max(self._changed_at + _DEBOUNCE_S, self._bucket_full_at - _BUCKET_SIZE * interval)
        return max(0.0, min(early, self._sent_at + interval) - time.monotonic())

    def note_sent(self, browsers: int) -> None:
        self._sent_at = time.monotonic()
        self._bucket_full_at = max(self._bucket_full_at, self._sent_at) + _interval(browsers)


class BatchThrottle:
    """Lets the feed's batches start at once until they have used an allowance, and then spaces them out."""

    def __init__(self) -> None:
        self._bucket_full_at = -math.inf

    def delay(self) -> float:
        return max(0.0, self._bucket_full_at - _BATCHES_ALLOWANCE_S / _BATCHES_SHARE - time.monotonic())

    @contextmanager
    def timing(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        # One batch that waited for the database must not put off the next for minutes.
        took = min(max(time.monotonic() - began, _SHORTEST_BATCH_S), 2 * _BATCHES_ALLOWANCE_S)
        self._bucket_full_at = max(self._bucket_full_at, began) + took / _BATCHES_SHARE


def _interval(browsers: int) -> float:
    return max(_SHORTEST_INTERVAL_S, browsers / _FETCHES_A_SECOND)
