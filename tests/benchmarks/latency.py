import resource
import select
import socket
import time
from contextlib import ExitStack
from statistics import median

import psutil

from tests.benchmarks.rig import Line, Row, megabytes, park_many, percentile
from tests.harness.api import an_ask
from tests.harness.receivers import Receiver

_WAITERS = 5000
_APPROVE = b'{"verdict":"approve"}'


def _decisions_to_waiter(gate, server, number):
    """From sending each decision to the waiter holding its answer, in milliseconds."""
    times = []
    with Line(server.port) as line, Line(server.port) as waiter:
        for _ in range(number):
            action_id = line.call("/actions", gate.agent, an_ask())["id"]
            waiter.send(f"/v1/actions/{action_id}?wait=60", gate.agent)
            time.sleep(0.01)
            began = time.perf_counter()
            line.send(f"/v1/actions/{action_id}/decision", gate.reviewer, _APPROVE)
            assert b'"status":"approved"' in waiter.receive()
            times.append((time.perf_counter() - began) * 1000)
            line.receive()
    return times


def waiters(rig):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4 * _WAITERS), hard))
    gate = rig.deployment()
    with gate.serving() as server, ExitStack() as lines, gate.sql() as sql:
        ids = park_many(gate, server, _WAITERS)
        idle = median(_decisions_to_waiter(gate, server, 100))
        answered = select.poll()
        for number, action_id in enumerate(ids, 1):
            waiter = lines.enter_context(Line(server.port))
            waiter.send(f"/v1/actions/{action_id}?wait=300", gate.agent)
            answered.register(waiter.socket, select.POLLIN)
            if number % 250 == 0:
                with Line(server.port) as line:
                    line.call("/me", gate.agent)  # queued behind them, so they have all been read
        rounds = [_decisions_to_waiter(gate, server, 200) for _ in range(rig.rounds)]
        process = psutil.Process(server.process.pid)
        assert process.num_fds() > _WAITERS
        assert not answered.poll(0), "some were no longer waiting"
        threads, memory = process.num_threads(), megabytes(server)
        ours = "datname = current_database() AND application_name LIKE 'hitl%'"
        [connections] = sql.execute(f"SELECT count(*) FROM pg_stat_activity WHERE {ours}").fetchone()

    p99, middle = median(percentile(times, 0.99) for times in rounds), median(map(median, rounds))
    yield Row(
        "Decision to the waiting agent, with 5,000 others waiting",
        "p99 under 100 ms; median at most 3 idle decisions",
        f"p99 {p99:.0f} ms; median {middle:.1f} ms, {middle / idle:.1f} times idle",
        p99 < 100 and middle <= 3 * idle,
    )
    yield Row(
        "Those 5,000 waiters",
        "40 threads, 12 connections, 350 MB",
        f"{threads} threads, {connections} connections, {memory:.0f} MB",
        threads <= 40 and connections <= 12 and memory <= 350,
    )


def _decisions_to_webhook(gate, server, number):
    times = []
    with Receiver(200) as hook, Line(server.port) as line:
        for count in range(1, number + 1):
            action_id = line.call("/actions", gate.agent, an_ask(callback_url=hook.url))["id"]
            began = time.perf_counter()
            line.fetch(f"/v1/actions/{action_id}/decision", gate.reviewer, _APPROVE)
            while len(hook.requests) < count:
                assert time.perf_counter() - began < 30
                time.sleep(0.001)
            times.append((time.perf_counter() - began) * 1000)
    return percentile(times, 0.95)


def webhooks(rig):
    gate = rig.deployment()
    with (
        gate.serving() as server,
        socket.create_server(("127.0.0.1", 0)) as silent,
        Line(server.port) as line,
    ):
        calm = median(_decisions_to_webhook(gate, server, 60) for _ in range(rig.rounds))
        for action_id in park_many(
            gate, server, 200, callback_url=f"http://127.0.0.1:{silent.getsockname()[1]}/"
        ):
            line.fetch(f"/v1/actions/{action_id}/decision", gate.reviewer, _APPROVE)
        hung = median(_decisions_to_webhook(gate, server, 60) for _ in range(rig.rounds))
    yield Row(
        "Decision to the webhook's first attempt",
        "p95 under 250 ms, also while another receiver hangs",
        f"p95 {calm:.0f} ms; {hung:.0f} ms with 200 queued for one that hangs",
        max(calm, hung) < 250,
    )
