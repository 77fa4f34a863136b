"""The crowd alone, as fast as it can go, while servers are killed under it."""

import time
from contextlib import closing, contextmanager
from random import Random

from tests.faults.bounds import record
from tests.faults.bounds.checker import BoundsChecker
from tests.faults.bounds.crowd import Crowd
from tests.faults.deployment import SERVERS, WORKER
from tests.faults.log import Log
from tests.faults.wire import Wire

_DAWDLE_S = 0.03
_UNSEEN_S = 0.5


class Race:
    def __init__(self, deployment, seed):
        self.log, self.kills = Log([]), 0
        self._deployment, self._chance = deployment, Random(seed)
        self.order_all("dawdle_before_commits", _DAWDLE_S)
        self._wire = Wire([one.port for one in deployment.servers], deployment.keys, self.log, timeout=60)
        self.crowd = Crowd(self._wire, deployment.administer, self.log, seed=seed, askers=8, rest_s=0.02)

    def order_all(self, *order):
        for place in (*SERVERS, WORKER):
            self._deployment.order(place, *order)

    def kill_a_server(self):
        place = self._chance.choice(SERVERS)
        self._deployment.servers[place].kill()
        self._wire.shunned.add(place)
        self._deployment.servers[place].start()
        self._deployment.order(place, "dawdle_before_commits", _DAWDLE_S)
        self._wire.shunned.clear()
        self.kills += 1

    def check(self):
        told = self.crowd.told.so_far()  # first, so that the record holds all of it
        return BoundsChecker(record.read(self._deployment), told, unseen_s=_UNSEEN_S)

    def go_on_until(self, condition, *, within):
        """The first check that meets the condition, or else the last."""
        deadline = time.monotonic() + within
        while not condition(checker := self.check()) and time.monotonic() < deadline:
            time.sleep(1 + len(checker.actions) / 1000)  # a check takes time from the race
        return checker

    def close(self):
        self.crowd.stop()
        self._wire.stop.set()
        self.crowd.close()
        self._wire.close()


@contextmanager
def racing(deployment, seed):
    with closing(Race(deployment, seed)) as race:
        yield race
