"""An auditor's log collector, which follows the event feed from either server through every fault."""

import threading

from tests.faults.crew import Crew
from tests.faults.log import Recorded

_RECORD = "SELECT id, chain::text, position, hash FROM approvals_event ORDER BY id"


class Collector:
    def __init__(self, wire, deployment, log):
        self._deployment, self._log, self._cursor = deployment, log, ""
        self._is_finishing = threading.Event()
        self._crew = Crew(2, log)
        self._following = self._crew.submit(self._follow, wire)
        self._crew.submit(self._seal_often, wire)

    def finish(self, wire):
        """Reads to the feed's end, and returns every event that it should have had by then."""
        self._is_finishing.set()
        recorded = [Recorded(*row) for row in self._deployment.query(_RECORD)]
        self._deployment.administer("seal_everything")  # sooner than the worker would
        self._following.result()
        while self._read(wire, wait=0):
            pass
        return recorded

    def close(self):
        self._crew.close()

    def _seal_often(self, wire):
        """The worker's seals are too far apart to fall often between an event's id and its commit."""
        while not self._is_finishing.is_set():
            self._deployment.administer("seal_everything")
            wire.pause(0.4)

    def _follow(self, wire):
        while not self._is_finishing.is_set():
            self._read(wire, wait=2)

    def _read(self, wire, *, wait):
        page = wire.get("collector", f"/events?after={self._cursor}&limit=100&wait={wait}").body
        self._log.collected += [Recorded(*map(one.get, Recorded._fields)) for one in page["items"]]
        self._cursor = page["next_cursor"]
        return page["items"]
