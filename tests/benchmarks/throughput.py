import json
import sys
from collections import defaultdict
from contextlib import ExitStack, closing
from functools import partial
from itertools import product
from statistics import median

from tests.benchmarks.peers import PEERS
from tests.benchmarks.rig import CLIENTS, RUN, Line, Row, cpu_seconds, module, per_second
from tests.harness.api import an_ask
from tests.harness.processes import Process
from tests.harness.waits import at_once, eventually, free_port

_ROUND_S = 5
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


def _rate(gate, server, step):
    with ExitStack() as lines:
        steps = [partial(step, lines.enter_context(Line(server.port)), gate) for _ in range(CLIENTS)]
        per_second(steps, 1)
        return per_second(steps, _ROUND_S)


def cycles(rig):
    """The contestants take turns within each round, and only one of them is running at a time."""
    on_postgres, on_sqlite = rig.deployment(), rig.deployment(sqlite=True)
    peers = {name: rig.database() for name in PEERS}
    rates = defaultdict(list)
    for _ in range(rig.rounds):
        with on_postgres.serving("--processes", 2) as server:
            rates["hitl"].append(_rate(on_postgres, server, cycle))
            rates["whole"].append(_rate(on_postgres, server, whole_cycle))
        with on_sqlite.serving() as server:
            rates["sqlite"].append(_rate(on_sqlite, server, cycle))
        for (name, url), processes in product(peers.items(), (1, 2)):
            done = module("tests.benchmarks.peers", name, url, _ROUND_S, processes)
            assert done.returncode == 0, done.stderr
            rates[name, processes].append(float(done.stdout.split()[-1]))

    def rate(name):
        return f"{median(rates[name]):.0f} ({min(rates[name]):.0f} to {max(rates[name]):.0f})"

    def ratio(one, other):
        return median(a / b for a, b in zip(rates[one], rates[other], strict=True))

    yield Row("Park, decide, resume: cycles a second, two processes, PostgreSQL", "", rate("hitl"))
    for name, label, least in [
        ("dbos", "DBOS", 1),
        ("langgraph", "LangGraph as it comes", 1),
        ("langgraph-exit", 'LangGraph with `durability="exit"`', 1.5),
    ]:
        times, doubled = (ratio("hitl", (name, processes)) for processes in (1, 2))
        target = "ahead" if least == 1 else f"toward {least} times"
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
