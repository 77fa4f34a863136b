"""Limits how often a browser is told to fetch its queue again."""

import math
import time

_FETCHES_A_SECOND = 20  # for all of a process's browsers together, while changes keep coming
_SHORTEST_INTERVAL_S = 0.15
_DEBOUNCE_S = 0.1
_BUCKET_SIZE = 5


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


def _interval(browsers: int) -> float:
    return max(_SHORTEST_INTERVAL_S, browsers / _FETCHES_A_SECOND)
