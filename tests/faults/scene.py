"""One strike, of one fault or two, while a probe agent tries each server that should still answer."""

import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

from tests.faults.checker import allowed_s
from tests.faults.crew import Crew
from tests.faults.deployment import SERVERS
from tests.faults.log import Log, Promise, Stalled, Took
from tests.faults.plans import aside
from tests.faults.wire import Wire

_PROBE_INTERVAL_S = 0.2
_FEWEST_PROBES = 2
_LONGEST_S = 120


class Scene:
    """A fault is a context manager that takes this. It may yield a function that waits for it to bite."""

    def __init__(self, deployment, log, chance, names, shunned):
        self.deployment, self.log, self.chance, self.shunned = deployment, log, chance, shunned
        self.can_read = self.can_write = True
        self.crew = Crew(24, log)
        # Past the proxy, which drops answers.
        self.wire = Wire([one.port for one in deployment.servers], deployment.keys, Log([]), timeout=60)
        self._name, self._harmed, self._until = " + ".join(names), set(), 0
        self._probes, self._is_over = Counter(), threading.Event()
        self._limit = threading.Timer(_LONGEST_S, self.wire.stop.set)
        self._limit.start()

    def play(self, faults):
        with ExitStack() as stack:
            stack.callback(self._is_over.set)
            waits = [stack.enter_context(fault(self)) for fault in faults]
            probed = self.healthy if self.can_read else []
            probes = [self.crew.submit(self._probe, server) for server in probed]
            for wait in filter(None, waits):
                wait()
            time.sleep(max(self._until - time.monotonic(), 0))
            # If the fault is holding a probe up, it stays until the probe is late.
            self._wait_for(Promise.WRITE, lambda: all(self._probes[one] >= _FEWEST_PROBES for one in probed))
        for probe in probes:
            probe.result()

    def close(self):
        self._limit.cancel()
        self.wire.stop.set()
        self.crew.close()
        self.wire.close()

    @property
    def healthy(self):
        return [one for one in SERVERS if one not in self._harmed]

    def pick(self, places):
        """One of those processes that no other fault has harmed."""
        return self.chance.choice([one for one in places if one not in self._harmed])

    def harm(self, places):
        """Picks a process, which is not expected to answer."""
        self._harmed.add(place := self.pick(places))
        return place

    def last(self, shortest, longest):
        self._until = max(self._until, time.monotonic() + self.chance.uniform(shortest, longest))

    @contextmanager
    def stalling(self, place):
        began = time.time()
        yield
        self.log.stalled.append(Stalled(place, began, time.time()))

    @contextmanager
    def timing(self, promise, *, since=None):
        since = since or time.monotonic()
        try:
            yield
        finally:
            self.log.took.append(Took(promise, time.monotonic() - since, self._name))

    def expect(self, promise, condition, *, since):
        with self.timing(promise, since=since):
            self._wait_for(promise, condition, every=0.2)

    def park(self, who, title, server, **fields):
        """Returns the action's path."""
        answer = self.wire.post(who, "/actions", aside(title, **fields), expect=(200, 201), server=server)
        return f"/actions/{answer.body['id']}"

    def cancel(self, who, path, server):
        self.wire.post(who, f"{path}/cancel", {}, expect=(200, 409), server=server)

    def touch(self, who, path, server):
        """Takes the row's lock, which applies whatever is due, and changes nothing else."""
        self.wire.post(
            who, f"{path}/renew", {"claim_id": "never-granted-to-anyone"}, expect=(409, 503), server=server
        )

    def _wait_for(self, promise, condition, every=0.02):
        deadline = time.monotonic() + allowed_s(promise, self.log.database_timeout_s) + 1
        while not condition() and time.monotonic() < deadline:
            time.sleep(every)

    def _probe(self, server):
        while True:
            with self.timing(Promise.READ):
                self.wire.get("probe", "/actions?limit=1", server=server)
            if self.can_write:
                with self.timing(Promise.WRITE):
                    path = self.park("probe", "A probe", server)
                with self.timing(Promise.WRITE):
                    self.cancel("probe", path, server)
            self._probes[server] += 1
            if self._is_over.wait(_PROBE_INTERVAL_S):
                return
