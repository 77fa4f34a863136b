import json
import sys
from collections import defaultdict
from contextlib import ExitStack, closing
from functools import partial
from signal import SIGCONT, SIGSTOP
from statistics import median
from subprocess import PIPE, Popen

import psutil

from hitl.server.supervisor import cores_for
from tests.benchmarks.peers import PEERS
from tests.benchmarks.rig import CLIENTS, RUN, Line, Row, cpu_seconds, per_second
from tests.harness.api import an_ask
from tests.harness.processes import Process
from tests.harness.waits import at_once, eventually, free_port

_TURN_S = 2
_TURNS_A_ROUND = 5
_STORED = 1000
_RUN = json.dumps(RUN).encode()


def cycle(line, gate):
    run = line.call("/runs", gate.agent, _RUN)
    line.fetch(f"/v1/actions/{run['actions'][0]['id']}/decision", gate.reviewer, b'{"verdict":"approve"}')
    return line.call(f"/runs/{run['id']}/resume", gate.agent, b'{"lease_s":86400}')


def whole_cycle(line, gate):
    run = cycle(line, gate)
    action = f"/actions/{run['actions'][0]['id']}"
    claim = line.call(f"{action}/claim", gate.agent, {"run_claim_id": run["claim"]["id"]})["claim"]
    line.call(f"{action}/result", gate.agent, {"status": "executed", "claim_id": claim["id"]})
    line.call(
        f"/runs/{run['id']}/result", gate.agent, {"status": "completed", "claim_id": run["claim"]["id"]}
    )


def _hitl(stack, gate, step, *words):
    """A contestant: its processes, and what takes one turn and returns the cycles a second."""
    server = stack.enter_context(gate.serving(*words))

    def turn():
        with ExitStack() as lines:
            steps = [partial(step, lines.enter_context(Line(server.port)), gate) for _ in range(CLIENTS)]
            return per_second(steps, _TURN_S)

    parent = psutil.Process(server.process.pid)
    return [parent, *parent.children()], turn


def _peer(stack, name, url, count):
    """Its processes share the clients, and are pinned as hitl's are."""
    processes = []
    for core in cores_for(count):
        words = [name, url, str(CLIENTS // count), *([] if core is None else [str(core)])]
        command = [sys.executable, "-m", "tests.benchmarks.peers", *words]
        processes.append(stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, text=True)))
        assert processes[-1].stdout.readline() == "ready\n"

    def turn():
        for process in processes:
            print(_TURN_S, file=process.stdin, flush=True)
        return sum(float(process.stdout.readline()) for process in processes)

    return [psutil.Process(process.pid) for process in processes], turn


def _take_turns(contestants, turns):
    """A shared machine's speed drifts, so the turns are short. Whoever is waiting is suspended, and so pays
    for its background work in its own time.
    """
    rates = defaultdict(list)
    everyone = [process for processes, _ in contestants.values() for process in processes]
    try:
        _signal(everyone, SIGSTOP)
        for _ in range(turns + 1):
            for name, (processes, turn) in contestants.items():
                _signal(processes, SIGCONT)
                rates[name].append(turn())
                _signal(processes, SIGSTOP)
    finally:
        _signal(everyone, SIGCONT)
    return {name: measured[1:] for name, measured in rates.items()}  # the first warms up


def _signal(processes, number):
    for process in processes:
        process.send_signal(number)


def cycles(rig):
    with ExitStack() as stack:
        contestants = {
            **{(name, 1): _peer(stack, name, rig.database(), 1) for name in PEERS},
            "hitl": _hitl(stack, rig.deployment(), cycle, "--processes", 2),
            "sqlite": _hitl(stack, rig.deployment(sqlite=True), cycle),
            **{(name, 2): _peer(stack, name, rig.database(), 2) for name in PEERS},
            "whole": _hitl(stack, rig.deployment(), whole_cycle, "--processes", 2),
        }
        rates = _take_turns(contestants, _TURNS_A_ROUND * rig.rounds)

    def rate(name):
        return f"{median(rates[name]):.0f} ({min(rates[name]):.0f} to {max(rates[name]):.0f})"

    def ratio(one, other):
        return median(a / b for a, b in zip(rates[one], rates[other], strict=True))

    yield Row("Park, decide, resume: cycles a second, two processes, PostgreSQL", "", rate("hitl"))
    for name, label, least in [
        ("dbos", "DBOS", 1),
        ("langgraph", "LangGraph as it comes", 1),
        ("langgraph-exit", 'LangGraph with `durability="exit"`', 1.2),
    ]:
        times, doubled = (ratio("hitl", (name, processes)) for processes in (1, 2))
        target = "ahead" if least == 1 else f"{least} times"
        yield Row(f"against {label}", target, f"{times:.2f} times its {rate((name, 1))}", times > least)
        yield Row("and with two processes of it", "", f"{doubled:.2f} times its {rate((name, 2))}")
    share = ratio("sqlite", "hitl")
    yield Row(
        "The same on SQLite, one process", "0.6 of that", f"{rate('sqlite')}: {share:.2f}", share >= 0.6
    )
    yield Row("With the action's claim and both results too (six requests), PostgreSQL", "", rate("whole"))


def storage(rig):
    gate, sizes = (
        rig.deployment(),
        "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'",
    )
    with gate.serving() as server, gate.sql() as sql, Line(server.port) as line:
        before = sql.execute(sizes).fetchone()
        for _ in range(_STORED):
            whole_cycle(line, gate)
        after = sql.execute(sizes).fetchone()
    kept, logged = ((late - early) / _STORED / 1000 for early, late in zip(before, after, strict=True))
    yield Row("Disk for one six-request cycle", "", f"{kept:.1f} KB kept; {logged:.0f} KB of write-ahead log")


def _cpu_ms(server, port, path, who, body=None, requests=100):
    def client():
        with Line(port) as line:
            for _ in range(requests):
                line.fetch(path, who, body)

    before = cpu_seconds(server)
    at_once([client] * CLIENTS)
    return (cpu_seconds(server) - before) * 1000 / (requests * CLIENTS)


def _connects(port):
    try:
        Line(port).close()
    except ConnectionRefusedError:
        return False
    return True


def cpu(rig):
    gate, port = rig.deployment(), free_port()
    floor = Process(
        port, rig.database(), program=(sys.executable, "-m", "tests.benchmarks.floor"), ready="ready"
    )
    ask = json.dumps(an_ask(context={"data": RUN["checkpoint"]})).encode()
    costs = defaultdict(list)
    with gate.serving() as server, closing(floor.start()), Line(server.port) as line:
        eventually(lambda: _connects(port))
        action = line.call("/actions", gate.agent, ask)
        for _ in range(rig.rounds + 1):  # the first warms up
            costs["insert"].append(_cpu_ms(floor, port, "/", gate.agent, _RUN))
            costs["select"].append(_cpu_ms(floor, port, "/", gate.agent))
            costs["action"].append(_cpu_ms(server, server.port, "/v1/actions", gate.agent, ask))
            costs["run"].append(_cpu_ms(server, server.port, "/v1/runs", gate.agent, _RUN))
            costs["get"].append(_cpu_ms(server, server.port, f"/v1/actions/{action['id']}", gate.agent))

    for name, label, floor_name, most in [
        ("action", "parking an action with 2 KB of context", "insert", 4),
        ("run", "parking a run with its action and checkpoint", "insert", 4),
        ("get", "one get", "select", 3),
    ]:
        own, least = costs[name][1:], costs[floor_name][1:]
        times = median(a / b for a, b in zip(own, least, strict=True))
        result = f"{median(own):.2f} ms: {times:.1f} times {median(least):.2f} ms"
        yield Row(f"Server CPU for {label}", f"{most} times the floor", result, times <= most)
