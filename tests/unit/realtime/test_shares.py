"""The scheduler against a simulated clock, and its pool on a real event loop."""

import asyncio
import heapq
import threading
from collections import Counter
from itertools import count
from random import Random
from typing import NamedTuple

import pytest

from approvals import limits
from approvals.realtime import shares
from approvals.realtime.shares import Sender, Threads, Ticket, Turns, Urgency

PLACES, EACH, SPARE = 6, 4, 1


class Job(NamedTuple):
    number: int
    sender: Sender
    urgency: Urgency
    seconds: float
    cpu_s: float


class Simulation:
    def __init__(self, places=PLACES):
        self.turns = Turns(places=places, each=EACH, spare=SPARE)
        self.now, self.waiting, self.running, self.started = 0, [], [], []
        self._numbers = count()

    def add(self, sender, urgency=Urgency.ORDINARY, seconds=0.01, cpu_s=0.001):
        self.waiting.append(job := Job(next(self._numbers), sender, urgency, seconds, cpu_s))
        self.turns.add(Ticket(sender, urgency), job)
        return job

    def start(self):
        if job := self.turns.take():
            self.waiting.remove(job)
            self.started.append(job)
            heapq.heappush(self.running, (self.now + job.seconds, job))
        return job

    def fill(self):
        while self.start():
            pass

    def finish_one(self):
        self.now, job = heapq.heappop(self.running)
        self.turns.finish(job.sender, seconds=job.seconds, cpu_s=job.cpu_s)

    def step(self):
        self.fill()
        self.finish_one()

    def held_by(self, sender):
        return sum(job.sender is sender for _, job in self.running)


@pytest.mark.parametrize("seed", range(5))
def test_no_share_is_passed_no_thread_idles_and_every_job_runs_once(seed):
    random, model, senders = Random(seed), Simulation(), [Sender() for _ in range(3)]

    def may_start(job, held):
        is_held_back = job.sender.unread_bytes and job.urgency != Urgency.RENEWAL
        return not is_held_back and held < EACH + SPARE * (job.urgency != Urgency.ORDINARY)

    added = []
    for _ in range(600):
        [sender] = random.choices(senders, [8, 2, 1])
        if (roll := random.random()) < 0.5:
            added.append(model.add(sender, random.choices(list(Urgency), [1, 1, 6])[0], random.random()))
        elif roll < 0.55:
            sender.unread_bytes = random.choice([0, 0, limits.UNREAD_BYTES])
        elif model.running:
            model.finish_one()
        while job := model.start():
            assert may_start(job, model.held_by(job.sender) - 1)
            own = [other for other in model.waiting if other.sender is job.sender]
            assert all((job.urgency, job.number) < (other.urgency, other.number) for other in own)
        assert len(model.running) <= PLACES
        if len(model.running) < PLACES:
            assert not any(may_start(job, model.held_by(job.sender)) for job in model.waiting)

    for sender in senders:
        sender.unread_bytes = 0
    while model.waiting:
        model.step()
    assert sorted(model.started) == added


@pytest.mark.parametrize("urgency", Urgency)
def test_busy_senders_get_equal_time_however_long_or_urgent_their_jobs(urgency):
    model, slow, quick = Simulation(places=1), Sender(), Sender()
    for _ in range(100):  # alone, which neither counts against it nor for the other
        model.add(slow, seconds=1)
        model.step()
    model.started.clear()
    for _ in range(400):
        model.add(slow, urgency, seconds=1)
        model.add(quick, seconds=0.1)
    while model.now < 160:
        model.step()
    seconds = Counter()
    for job in model.started:
        seconds[job.sender] += job.seconds
    assert abs(seconds[slow] - seconds[quick]) <= shares.HEAD_START_S + 2


def test_a_quiet_sender_waits_for_one_job_of_each_flood_at_most_and_an_urgent_one_for_none():
    model, floods = Simulation(places=1), [Sender() for _ in range(3)]
    for sender in floods * 50:
        model.add(sender)
    for _ in range(10):
        model.step()
    ordinary, urgent = model.add(Sender()), model.add(Sender(), Urgency.URGENT)
    for _ in range(len(floods) + 2):
        model.step()
    assert model.started[10] == urgent
    assert ordinary in model.started


def test_a_sender_of_costly_work_has_one_thread_and_one_for_renewals_until_it_is_cheap_again():
    model, sender = Simulation(), Sender()
    model.add(sender, cpu_s=2)
    model.step()
    for _ in range(60):
        model.add(sender)
    model.fill()
    assert model.held_by(sender) == 1
    renewal = model.add(sender, Urgency.RENEWAL)
    assert model.start() == renewal
    for _ in range(40):
        model.step()
    model.fill()
    assert model.held_by(sender) == EACH


def test_cancelled_work_keeps_its_thread_until_it_ends_and_is_never_started_later():
    ran, release = [], threading.Event()

    async def scenario():
        threads = Threads("test", count=2, each=1)
        first = threads.run(lambda: release.wait(20) and ran.append("first"))
        dropped, last = threads.run(lambda: ran.append("dropped")), threads.run(lambda: ran.append("last"))
        first.cancel()
        dropped.cancel()
        await asyncio.sleep(0.02)
        release.set()
        await last
        with pytest.raises(ZeroDivisionError):
            await threads.run(lambda: 1 / 0)

    asyncio.run(scenario())
    assert ran == ["first", "last"]
