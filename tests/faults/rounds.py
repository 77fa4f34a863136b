"""One round: the work, the faults in the middle of it, then quiet, then the server's last word."""

import random
import time
from contextlib import ExitStack, closing
from threading import Timer

from tests.faults import true_times
from tests.faults.agents import ASKERS, Agents
from tests.faults.bounds import record
from tests.faults.bounds.checker import BoundsChecker
from tests.faults.bounds.crowd import Crowd
from tests.faults.checker import Checker
from tests.faults.collector import Collector
from tests.faults.deployment import PUPPET, deployed
from tests.faults.log import Ending, Log, Recovered
from tests.faults.plans import AGENTS, TIMED, Style, plan
from tests.faults.reviewers import Reviewers
from tests.faults.scene import Scene
from tests.faults.schedule import FAULTS
from tests.faults.wire import Stopped, Wire
from tests.harness.receivers import Receiver

# Each agent lists its own, which leaves out the bystanders'.
_LISTS = [*((who, "actions") for who in sorted(set(AGENTS.values()))), (AGENTS[Style.RUN], "runs")]
_UNSEEN_S = 2  # the longest that a commit may take to reach the disk
_OPEN = {
    "actions": ["pending", "approved", "executing", "outcome_unknown"],
    "runs": ["parked", "ready", "running", "stalled"],
}


class _Stuck(Exception):
    pass


class _Round:
    def __init__(self, stack, deployment, log, wait_s, seed):
        self._deployment, self._log = deployment, log
        self._patience = 3 * wait_s  # so that a waiter that was not woken runs out, and is seen to
        receiver = stack.enter_context(Receiver())
        self._wire = Wire(deployment.proxy.ports, deployment.keys, log, timeout=2 * wait_s)
        stack.callback(self._wire.close)
        try:
            self._reviewers = stack.enter_context(closing(Reviewers(self._wire, log)))
            agents = Agents(self._wire, log, self._reviewers, receiver, wait_s=wait_s)
            self._agents = stack.enter_context(closing(agents))
            crowd = Crowd(self._wire, deployment.administer, log, seed=seed, askers=2, rest_s=0.3)
            self.crowd = stack.enter_context(closing(crowd))
            self._collector = stack.enter_context(closing(Collector(self._wire, deployment, log)))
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
                progress(self._log)
        self.crowd.stop()
        self._until(lambda: all(one.done() for one in begun), "the agents to finish")
        self._until(self._is_quiet, "the work to finish", every=0.5)

    def halt(self):
        """Or what the clients went on to do would be missing from the last word, and seem lost."""
        self._wire.stop.set()

    def last_word(self):
        wire = Wire(
            [one.port for one in self._deployment.servers], self._deployment.keys, Log([]), timeout=60
        )
        limit = Timer(self._patience + len(self._log.jobs) / 20, wire.stop.set)
        limit.start()
        try:
            ending = Ending([one for who, noun in _LISTS for one in _listed(wire, who, noun)], {})
            for action in ending.documents:
                if action.get("kind") in TIMED:
                    events = wire.get("ann", f"/actions/{action['id']}/history").body["items"]
                    ending.histories[action["title"]] = [event["type"] for event in events]
            ending.recorded = self._collector.finish(wire)
        except Stopped:
            self._log.surprises.append("the servers would not say how things ended")
            return Ending([], {})
        finally:
            limit.cancel()
            wire.close()
        # The last webhooks may be between attempts. The checker names any that never come.
        deadline = time.monotonic() + self._patience
        coming = f"SELECT FROM approvals_delivery WHERE due_at < now() + '{self._patience} s' LIMIT 1"
        while self._deployment.query(coming) and time.monotonic() < deadline:
            time.sleep(0.5)
        return ending

    def _let_out(self, batch, begun, *, until_settled):
        # Enough is kept in hand to last through a fault, and no more, or it would all be left to the end.
        self._until(lambda: sum(not one.done() for one in begun) <= len(batch) + ASKERS, "the last batch")
        target = len(self._reviewers.settled) + until_settled
        begun[:] = [*(one for one in begun if not one.done()), *map(self._agents.begin, batch)]
        self._until(
            lambda: len(self._reviewers.settled) >= target or all(one.done() for one in begun),
            "some progress",
        )

    def _inflict(self, faults, chance):
        with closing(Scene(self._deployment, self._log, chance, faults, self._wire.shunned)) as scene:
            scene.play([FAULTS[name] for name in faults])
        began = time.monotonic()
        self._until(self._deployment.is_whole, f"recovery from {faults}", every=0.1)
        self._log.recovered.append(Recovered(faults, time.monotonic() - began))
        # The next fault would rouse a waiter that this one had left asleep, and so hide it.
        owed = {job for job, names in self._agents.waiting.copy().items() if names <= self._reviewers.settled}
        self._until(lambda: owed.isdisjoint(self._agents.waiting.copy()), "waiters to wake")

    def _is_quiet(self):
        # Twice, since work that moves between two statuses can slip through one pass.
        limit = Timer(self._patience, self._wire.stop.set)
        limit.start()
        try:
            return not any(
                self._wire.get(who, f"/{noun}?status={status}&limit=1").body["items"]
                for who, noun in _LISTS * 2
                for status in _OPEN[noun]
            )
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


def _listed(wire, who, noun):
    cursor = ""
    while cursor is not None:
        page = wire.get(who, f"/{noun}?limit=100&cursor={cursor}").body
        yield from page["items"]
        cursor = page["next_cursor"]


def play(*, seed, actions, faults, logs, wait_s=30, database_timeout_s=10, program=PUPPET, progress=None):
    """Returns a `Checker` over what happened, and leaves the processes' output in the folder `logs`.

    `faults` holds, for each strike, the names of those that come together.
    """
    log = Log(plan(seed, actions), database_timeout_s)
    with deployed(program, database_timeout_s, logs) as deployment:
        with ExitStack() as stack:
            this_round = _Round(stack, deployment, log, wait_s, seed)
            try:
                this_round.work_through(faults, random.Random(seed), progress or (lambda log: None))
            except (_Stuck, Stopped, AssertionError) as error:
                log.surprises.append(f"the round ended early: {error!r}")
                this_round.halt()
            ending = this_round.last_word()
        log.attempts += ["dropped"] * deployment.proxy.dropped
        log.surprises += deployment.crashes()
        ending.fired, ending.misdated = true_times.fired(deployment), true_times.misdated(deployment)
        bounds = BoundsChecker(record.read(deployment), this_round.crowd.told, unseen_s=_UNSEEN_S)
        ending.past_bounds, ending.bounds_reached = bounds.violations, bounds.reached
        ending.crowds_actions = len(bounds.actions)
        ending.audit_failure = deployment.audit_failure()
    return Checker(log, ending)
