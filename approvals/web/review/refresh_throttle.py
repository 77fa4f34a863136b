"""When a browser is told to fetch its queue again."""

import math
import time

_FETCHES_A_SECOND = 20  # that all of a process's browsers may cause, for as long as changes keep coming
_SHORTEST_GAP_S = 0.15
_LULL_S = 0.1
_IN_HAND = 5


class Pace:
    """News after a quiet spell goes at once. During a flood it goes once a gap, which is longer the more
    browsers are watching, and again at the first lull. A token bucket limits how many lulls count.
    """

    def __init__(self) -> None:
        self._heard_at = self._told_at = self._repaid_at = -math.inf

    def hear(self) -> None:
        self._heard_at = time.monotonic()

    def delay(self, browsers: int) -> float:
        gap = _gap(browsers)
        early = max(self._heard_at + _LULL_S, self._repaid_at - _IN_HAND * gap)
        return max(0.0, min(early, self._told_at + gap) - time.monotonic())

    def tell(self, browsers: int) -> None:
        self._told_at = time.monotonic()
        self._repaid_at = max(self._repaid_at, self._told_at) + _gap(browsers)


def _gap(browsers: int) -> float:
    return max(_SHORTEST_GAP_S, browsers / _FETCHES_A_SECOND)
