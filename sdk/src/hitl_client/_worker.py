"""The worker: finds ready runs, and resumes those that it can load."""

import asyncio
import random
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from hitl_client._errors import BadResponse, CannotLoad, ConfigurationError, HitlError, Unavailable
from hitl_client._io import ASYNC
from hitl_client._log import log
from hitl_client._long_polls import WorkPolls
from hitl_client._pauses import NOT_AT_ALL, outlasting_pauses
from hitl_client._records import Run, park_number
from hitl_client._workflow import Claimed, Loaded, Workflow, worker_interface

T = TypeVar("T")

# How long a run is postponed after it could not be loaded, and after any other unsuccessful attempt.
_AFTER_REFUSAL_S = 300
_AFTER_MISS_S = 3
_WHILE_PAUSED_S = 5  # how often one of a paused agent's runs is tried
_LOSSES_BEFORE_RELISTING = 2


def work(*workflows: Workflow, once: bool = False, concurrency: int = 1, interval: float = 1) -> Counter[str]:
    """Resumes ready runs until SIGTERM or SIGINT, finishing those begun; with `once`, until none is left.

    Returns how many runs were `completed`, `parked`, `failed`, `refused` (not loadable) or `interrupted`,
    and of how many that ended on the server the application was `told`. An idle worker waits on the server;
    `interval` is its pause after a lost race, and between polls while the server cannot hold a wait.
    """
    return with_signals(
        lambda stop: awork(*workflows, once=once, concurrency=concurrency, interval=interval, stop=stop),
        concurrency,
    )


def with_signals(worker: Callable[[asyncio.Event], Awaitable[T]], concurrency: int) -> T:
    """Runs `worker` in a new event loop, with an event that SIGTERM and SIGINT set."""

    async def main() -> T:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        loop.set_default_executor(ThreadPoolExecutor(max(concurrency, 1) + 32))
        with _stopping_on_signal(loop, stop):
            return await worker(stop)

    return asyncio.run(main())


async def awork(
    *workflows: Workflow,
    once: bool = False,
    concurrency: int = 1,
    interval: float = 1,
    stop: asyncio.Event | None = None,
) -> Counter[str]:
    """As `work`, in the caller's event loop. It leaves signals alone, and ends when `stop` is set."""
    if not workflows or concurrency < 1 or not interval > 0:
        raise ConfigurationError(
            "A worker needs a workflow, a concurrency of 1 or more, and an interval above 0."
        )
    return await _Worker(workflows, concurrency, interval, stop or asyncio.Event()).run(once)


@contextmanager
def _stopping_on_signal(loop: asyncio.AbstractEventLoop, stop: asyncio.Event) -> Iterator[None]:
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()

    def on_signal(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once
        loop.call_soon_threadsafe(log.info, "Stopping once the runs in hand are done.")
        loop.call_soon_threadsafe(stop.set)

    before = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Stopped(Exception):
    pass


class _AgentPaused(Exception):
    pass


class _Job(NamedTuple):
    """One park of one run, for one workflow: two versions of a workflow may work side by side."""

    workflow: Workflow
    run_id: str
    park: int | None  # None for telling the application of the run's ending


class _Worker:
    def __init__(
        self, workflows: Sequence[Workflow], concurrency: int, interval: float, stop: asyncio.Event
    ) -> None:
        self._workflows = workflows
        self._concurrency = concurrency
        self._interval = interval
        self._stop = stop
        self._polls = WorkPolls(workflows, interval)
        self._listing_failed = False
        self._outcomes = Counter[str]()
        self._running: dict[_Job, asyncio.Task[None]] = {}
        self._postponed: dict[_Job | Workflow, float] = {}  # when to try it, or its runs, again
        self._paused: set[Workflow] = set()
        self._losses = 0

    async def run(self, once: bool) -> Counter[str]:
        try:
            with suppress(_Stopped):
                while True:
                    ready = await self._list_jobs(tolerate_outage=not once)
                    if waiting := self._startable(ready, retry=not once):
                        await self._start_jobs(waiting)
                        if once:
                            await self._until_running_below(1)  # one of them may be ready again at once
                        elif self._losses:
                            # Others are keeping up, and racing them would only load the server.
                            await self._unless_stopped(asyncio.sleep(self._interval * random.uniform(1, 2)))
                    elif once:
                        break
                    else:
                        await self._unless_stopped(self._idle())
        finally:
            await self._polls.close()
            await self._until_running_below(1)
        return self._outcomes

    async def _idle(self) -> None:
        """Waits until the server reports a change, a postponed job is due, or a running one ends."""
        pauses = [until - time.monotonic() for until in self._postponed.values()]
        pause = self._interval if self._listing_failed else min(pauses, default=None)
        change = asyncio.create_task(self._polls.wait())
        try:
            await asyncio.wait(
                [change, *self._running.values()], timeout=pause, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            if not change.cancel():
                change.result()

    async def _list_jobs(self, *, tolerate_outage: bool) -> dict[_Job, Run]:
        self._listing_failed = False
        ready: dict[_Job, Run] = {}
        for workflow in self._workflows:
            interface = worker_interface(workflow)
            try:
                runs = await self._unless_stopped(interface.list_runs(ASYNC, "ready"))
                ready |= {_Job(workflow, run.id, park_number(run)): run for run in runs}
                if interface.wants_endings:
                    runs = await self._unless_stopped(interface.list_runs(ASYNC, ending="due"))
                    ready |= {_Job(workflow, run.id, None): run for run in runs}
            except (Unavailable, BadResponse) as error:
                if not tolerate_outage:
                    raise
                log.warning("%s", error)
                self._listing_failed = True
        return ready

    def _startable(self, ready: dict[_Job, Run], *, retry: bool) -> list[tuple[_Job, Run]]:
        if retry:
            now = time.monotonic()
            self._postponed = {job: until for job, until in self._postponed.items() if until > now}
        busy = self._postponed.keys() | self._running.keys()
        return [(job, run) for job, run in ready.items() if job not in busy and not self._is_held_back(job)]

    def _is_held_back(self, job: _Job) -> bool:
        """Endings are told during a pause too."""
        return job.park is not None and job.workflow in self._postponed

    async def _start_jobs(self, waiting: list[tuple[_Job, Run]]) -> None:
        queue, shuffled, self._losses = deque(waiting), False, 0
        while queue and self._losses < _LOSSES_BEFORE_RELISTING and not self._stop.is_set():
            if self._losses and not shuffled:  # other workers are going down the same list
                queue, shuffled = deque(random.sample(list(queue), len(queue))), True
            job, run = queue.popleft()
            if self._is_held_back(job):
                continue
            if job.park is not None and job.workflow in self._paused:  # this one finds out for the others
                self._hold_back(job.workflow)
            self._running[job] = asyncio.create_task(self._attempt(job, run))
            await self._until_running_below(self._concurrency)

    async def _attempt(self, job: _Job, run: Run) -> None:
        try:
            outcome = await self._run_job(job, run)
        except (_Stopped, _AgentPaused):
            pass
        except CannotLoad as error:
            log.error("%s", error, exc_info=error.__cause__)
            self._outcomes["refused"] += 1
            self._postponed[job] = time.monotonic() + _AFTER_REFUSAL_S
        except Exception as error:
            log.error("Run %s was interrupted: %s", run.id, error, exc_info=not isinstance(error, HitlError))
            self._outcomes["interrupted"] += 1
            self._postponed[job] = time.monotonic() + _AFTER_MISS_S
        else:
            self._losses = 0 if outcome else self._losses + 1
            if outcome:
                log.info("Run %s of %s: %s.", run.id, job.workflow.name, outcome)
                self._outcomes[outcome] += 1
            else:
                self._postponed[job] = time.monotonic() + _AFTER_MISS_S
        finally:
            del self._running[job]

    async def _run_job(self, job: _Job, run: Run) -> str | None:
        """The outcome, or None if another worker claimed it first."""
        interface = worker_interface(job.workflow)
        if job.park is None:
            return "told" if await interface.tell_ending(ASYNC, run) else None
        loaded = await self._unless_stopped(interface.load(ASYNC, run))
        if not (claimed := await self._claim(job.workflow, loaded) if loaded else None):
            return None
        ended = await interface.resume(ASYNC, claimed)
        # A policy may have answered a new park already.
        return ended.status if ended.status in ("completed", "failed") else "parked"

    async def _claim(self, workflow: Workflow, loaded: Loaded) -> Claimed | None:
        """A request that waited out a pause would keep the worker from stopping, and from its other jobs."""
        try:
            with outlasting_pauses(NOT_AT_ALL):
                claimed = await worker_interface(workflow).claim(ASYNC, loaded)
        except Unavailable as error:
            if not error.code:
                raise
            if workflow not in self._paused:
                self._paused.add(workflow)
                log.warning("The runs of %s are waiting: %s", workflow.name, error)
            self._hold_back(workflow)
            raise _AgentPaused from None
        if claimed and workflow in self._paused:
            self._paused.remove(workflow)
            self._postponed.pop(workflow, None)
            log.info("The pause has ended, and the runs of %s go on.", workflow.name)
        return claimed

    def _hold_back(self, workflow: Workflow) -> None:
        self._postponed[workflow] = time.monotonic() + _WHILE_PAUSED_S

    async def _until_running_below(self, limit: int) -> None:
        while len(self._running) >= limit:
            await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)

    async def _unless_stopped(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """For waits that hold no claim, and so can be dropped."""
        task, stopping = asyncio.ensure_future(coroutine), asyncio.ensure_future(self._stop.wait())
        try:
            await asyncio.wait([task, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            stopping.cancel()
            await asyncio.gather(task, stopping, return_exceptions=True)
        if self._stop.is_set():
            raise _Stopped
        return task.result()
