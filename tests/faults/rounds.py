"""One round: the work, the faults in the middle of it, then quiet, then the server's last word."""

import random
import time
from contextlib import ExitStack, closing
from threading import Timer

from tests.faults.agents import Agents
from tests.faults.checker import Checker
from tests.faults.deployment import FAULTS, deployed
from tests.faults.log import Ending, Log, Recovered
from tests.faults.plans import TIMED, plan
from tests.faults.reviewers import Reviewers
from tests.faults.wire import Stopped, Wire
from tests.harness.processes import HITL
from tests.harness.receivers import Receiver

_OPEN = [
    *(f"/actions?status={one}" for one in ("pending", "approved", "executing", "outcome_unknown")),
    *(f"/runs?status={one}" for one in ("parked", "ready", "running", "stalled")),
]


class _Stuck(Exception):
    pass


class _Round:
    def __init__(self, stack, deployment, log, wait_s):
        self._deployment, self._log = deployment, log
        self._patience = 3 * wait_s  # so that a waiter that was not woken runs out, and is seen to
        receiver = stack.enter_context(Receiver())
        self._wire = Wire(deployment.proxy.ports, deployment.keys, log, timeout=2 * wait_s)
        stack.callback(self._wire.close)
        try:
            self._reviewers = stack.enter_context(closing(Reviewers(self._wire, log)))
            agents = Agents(self._wire, log, self._reviewers, receiver, wait_s=wait_s)
            self._agents = stack.enter_context(closing(agents))
        finally:
            stack.callback(deployment.proxy.close)  # which ends the waits
            stack.callback(self._wire.stop.set)

    def work_through(self, faults, chance, progress):
        """The jobs are let out in batches, and a fault strikes part of the way through each."""
        jobs, begun = self._log.jobs, []
        batches = max(len(faults), 1)
        for number in range(batches):
            batch = jobs[len(jobs) * number // batches : len(jobs) * (number + 1) // batches]
            strike_at = sum(len(job.parks[0]) for job in batch) * chance.uniform(0.1, 0.5)
            self._let_out(batch, begun, until_settled=strike_at)
            if faults:
                self._inflict(faults[number], chance)
                progress(faults[number])
        self._until(lambda: all(one.done() for one in begun), "the agents to finish")
        self._until(self._is_quiet, "the work to finish", every=0.5)

    def last_word(self):
        wire = Wire(
            [one.port for one in self._deployment.servers], self._deployment.keys, Log([]), timeout=60
        )
        limit = Timer(self._patience + len(self._log.jobs) / 20, wire.stop.set)
        limit.start()
        try:
            ending = Ending([*_listed(wire, "actions"), *_listed(wire, "runs")], {})
            for action in ending.documents:
                if action.get("kind") in TIMED:
                    events = wire.get("ann", f"/actions/{action['id']}/history").body["items"]
                    ending.histories[action["title"]] = [event["type"] for event in events]
        except Stopped:
            self._log.surprises.append("the servers would not say how things ended")
            return Ending([], {})
        finally:
            limit.cancel()
            wire.close()
        # The last webhooks may be between attempts. The checker names any that never come.
        deadline = time.monotonic() + self._patience
        while any(Checker(self._log, ending).wrong_webhooks()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return ending

    def _let_out(self, batch, begun, *, until_settled):
        target = len(self._reviewers.settled) + until_settled
        begun[:] = [*(one for one in begun if not one.done()), *map(self._agents.begin, batch)]
        self._until(
            lambda: len(self._reviewers.settled) >= target or all(one.done() for one in begun),
            "some progress",
        )

    def _inflict(self, fault, chance):
        FAULTS[fault](self._deployment, chance)
        began = time.monotonic()
        self._until(self._deployment.is_whole, f"recovery from: {fault}", every=0.1)
        self._log.recovered.append(Recovered(fault, time.monotonic() - began))
        # The next fault would rouse a waiter that this one had left asleep, and so hide it.
        owed = {job for job, names in self._agents.waiting.copy().items() if names <= self._reviewers.settled}
        self._until(lambda: owed.isdisjoint(self._agents.waiting.copy()), "waiters to wake")

    def _is_quiet(self):
        # Twice, since work that moves between two statuses can slip through one pass.
        limit = Timer(self._patience, self._wire.stop.set)
        limit.start()
        try:
            return not any(self._wire.get("ann", f"{path}&limit=1").body["items"] for path in _OPEN * 2)
        finally:
            limit.cancel()

    def _until(self, condition, what, every=0.02):
        """Gives up once no client has got anywhere for a while."""
        done, deadline = None, 0
        while not condition():
            if done != (done := len(self._log.parked) + len(self._log.reported)):
                deadline = time.monotonic() + self._patience
            if time.monotonic() > deadline:
                raise _Stuck(f"gave up waiting for {what}")
            time.sleep(every)


def _listed(wire, noun):
    cursor = ""
    while cursor is not None:
        page = wire.get("ann", f"/{noun}?limit=100&cursor={cursor}").body
        yield from page["items"]
        cursor = page["next_cursor"]


def play(*, seed, actions, faults, wait_s=30, program=HITL, progress=lambda fault: None):
    """Returns a `Checker` over what happened. The seed fixes the jobs and faults, but not their timing."""
    log, chance = Log(plan(seed, actions)), random.Random(seed)
    chosen = []
    while len(chosen) < faults:
        chosen += chance.sample(list(FAULTS), len(FAULTS))

    with deployed(program) as deployment:
        with ExitStack() as stack:
            this_round = _Round(stack, deployment, log, wait_s)
            try:
                this_round.work_through(chosen[:faults], chance, progress)
            except (_Stuck, Stopped, AssertionError) as error:
                log.surprises.append(f"the round ended early: {error!r}")
            ending = this_round.last_word()
        log.attempts += ["dropped"] * deployment.proxy.dropped
        log.surprises += deployment.crashes()
        ending.audit_failure = deployment.audit_failure()
    return Checker(log, ending)
