"""How often a browser is told to fetch its queue again."""

import time

_FETCHES_A_SECOND = 20  # that all of a process's browsers may cause, once their bursts are spent
_SHORTEST_GAP_S = 0.15


class Pace:
    """News after a quiet spell goes at once. A flood is spread thinner the more browsers are watching."""

    def __init__(self) -> None:
        self._free_at = 0.0

    def delay(self, browsers: int) -> float:
        return max(0.0, self._free_at - self._gap(browsers) - time.monotonic())

    def spend(self, browsers: int) -> None:
        self._free_at = max(self._free_at, time.monotonic()) + self._gap(browsers)

    @staticmethod
    def _gap(browsers: int) -> float:
        return max(_SHORTEST_GAP_S, browsers / _FETCHES_A_SECOND)
