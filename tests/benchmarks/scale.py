import time
from collections import defaultdict
from statistics import median

import psutil

from tests.benchmarks.rig import RUN, Line, Row, cpu_seconds, megabytes, milliseconds, percentile
from tests.benchmarks.seeding import copy_action, copy_run
from tests.harness.api import an_ask

_REPEATS = 15
_IDLE_S = 20


def _filled(rig, size):
    """A tenth pending and the rest executed, spread over 30 days."""
    gate = rig.deployment(teammates=1)
    with gate.serving("--no-worker") as server, Line(server.port) as line:
        pending, done = (line.call("/actions", gate.agent, an_ask())["id"] for _ in range(2))
        line.call(f"/actions/{done}/decision", gate.reviewer, {"verdict": "approve"})
        line.call(f"/actions/{done}/result", gate.agent, {"status": "executed"})
    with gate.sql() as sql:
        age = f"({size} - n) * interval '30 days' / {size}"
        earlier = {
            column: f"{column} - {age}" for column in ("created_at", "settled_at", "closed_at", "updated_at")
        }
        copy_action(sql, done, range(size * 9 // 10), **earlier)
        later = {column: f"{column} + n * interval '1 ms'" for column in ("expires_at", "due_at")}
        copy_action(sql, pending, range(size * 9 // 10, size), **later)
        sql.execute("VACUUM ANALYZE")
        sql.execute("CHECKPOINT")
    return gate, pending


def _page_times(gate, server, action_id):
    with Line(server.port) as line:

        def timed(path, who, body=None):
            def fetch():
                assert b"Refund order" in line.fetch(path, who, body)

            return median(milliseconds(fetch) for _ in range(_REPEATS))

        offered = [line.call("/actions", gate.agent, an_ask(dispatch=True))["id"] for _ in range(_REPEATS)]
        line.call("/actions/bulk-decision", gate.reviewer, {"ids": offered, "verdict": "approve"})
        return {
            "Queue": timed("/", gate.team[0]),
            "Action page": timed(f"/actions/{action_id}/", gate.team[0]),
            "Admin history": timed("/admin/approvals/event/", gate.browser),
            "Park": timed("/v1/runs", gate.agent, RUN),
            "Get": timed(f"/v1/actions/{action_id}", gate.agent),
            "Next claim": timed("/v1/actions/claim", gate.agent, {"lease_s": 86_400}),
            "Search for one title": timed("/v1/actions?q=order+7777", gate.reviewer),
            "Search for a word in all": timed("/v1/actions?q=refund", gate.reviewer),
        }


def million(rig):
    small, large = _filled(rig, 10_000), _filled(rig, 1_000_000)
    times = defaultdict(list)
    with small[0].serving("--no-worker") as one, large[0].serving("--no-worker") as other:
        for _ in range(rig.rounds):
            quick, slow = _page_times(small[0], one, small[1]), _page_times(large[0], other, large[1])
            for name in quick:
                times[name].append((slow[name], slow[name] / quick[name]))
    for name, pairs in times.items():
        took, ratio = median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)
        measure = f"{name}, at 1,000,000 actions"
        if name.startswith("Search"):
            yield Row(measure, "500 ms", f"{took:.0f} ms", took < 500)
        else:
            result = f"{took:.1f} ms, {ratio:.2f} times"
            yield Row(measure, "1.5 times that at 10,000; 100 ms", result, ratio <= 1.5 and took < 100)


def _at_rest(gate):
    """The share of a core that the server and its database connections use, and the server's memory."""
    with gate.serving() as server, gate.sql() as sql:
        time.sleep(6)
        ours = (
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        backends = [psutil.Process(pid) for [pid] in sql.execute(ours)]

        def used():
            return cpu_seconds(server) + sum(sum(backend.cpu_times()[:2]) for backend in backends)

        before = used()
        time.sleep(_IDLE_S)
        return (used() - before) / _IDLE_S, megabytes(server)


def idle(rig):
    gate = rig.deployment()
    with gate.serving() as server, Line(server.port) as line:
        run = line.call("/runs", gate.agent, RUN)
    _, empty = _at_rest(gate)
    with gate.sql() as sql:
        copy_run(sql, run, range(100_000))
        sql.execute("VACUUM ANALYZE")
    share, full = _at_rest(gate)
    yield Row(
        "100,000 parked runs, idle",
        "1% of a core; no more memory",
        f"{share:.2%}; {full:.0f} MB against {empty:.0f} MB",
        share < 0.01 and full <= empty * 1.01,
    )


def deadlines(rig):
    took, slowest = [], []
    for _ in range(rig.rounds):
        gate = rig.deployment()
        with gate.serving() as server, Line(server.port) as line, gate.sql() as sql:
            action_id = line.call("/actions", gate.agent, an_ask())["id"]
            [due] = sql.execute("SELECT now() + interval '4 s'").fetchone()
            moments = dict.fromkeys(("due_at", "expires_at", "step_ends_at"), f"'{due}'")
            copy_action(sql, action_id, range(10_000), events=False, remind_at="NULL", **moments)
            sql.execute("ANALYZE")
            assert time.time() < due.timestamp()
            time.sleep(due.timestamp() - time.time())
            answers = []
            while sql.execute("SELECT 1 FROM approvals_action WHERE due_at = %s LIMIT 1", [due]).fetchone():
                assert time.time() - due.timestamp() < 180
                answers.append(milliseconds(lambda line=line, gate=gate: line.call("/runs", gate.agent, RUN)))
                time.sleep(0.1)
            took.append(time.time() - due.timestamp())
            slowest.append(percentile(answers, 0.95))
            assert sql.execute(
                "SELECT count(*) FROM approvals_action WHERE status = 'expired'"
            ).fetchone() == (10_000,)
    result = f"{median(took):.1f} s; parks meanwhile p95 {median(slowest):.0f} ms"
    yield Row("10,000 deadlines due at once", "30 s, with requests answered", result, median(took) < 30)
