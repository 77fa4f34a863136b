import time
from collections import defaultdict
from functools import partial
from statistics import median

from tests.benchmarks.rig import Line, Row, milliseconds
from tests.benchmarks.seeding import copy_action, seal_copies
from tests.harness.api import an_ask
from tests.harness.processes import hitl

SMALL, LARGE = 10_000, 1_000_000
_REPEATS = 15


def _filled(rig, size):
    """That many parks, ten to a seal."""
    gate = rig.deployment()
    with gate.serving("--no-worker") as server, Line(server.port) as line:
        action = line.call("/actions", gate.agent, an_ask())
    hitl("audit", "seal", env=gate.environment)
    with gate.sql() as sql:
        copy_action(sql, action["id"], range(size))
        seal_copies(sql, each=10)
        sql.execute("VACUUM ANALYZE")
        sql.execute("CHECKPOINT")
    return gate


def _follow(gate, line, size):
    """Reads it all. Returns the cursors to time, and the events read in a second."""
    cursors, count, began = [""], 0, time.perf_counter()
    while (page := line.call(f"/events?limit=100&after={cursors[-1]}", gate.reviewer))["items"]:
        cursors.append(page["next_cursor"])
        count += len(page["items"])
    assert size <= count < size + 100
    places = {"first page": cursors[1], "last page": cursors[-3], "empty page at its end": cursors[-1]}
    return places, count / (time.perf_counter() - began)


def _time(gate, line, cursor):
    fetch = partial(line.fetch, f"/v1/events?limit=100&after={cursor}", gate.reviewer)
    return median(milliseconds(fetch) for _ in range(_REPEATS))


def feed(rig):
    small, large, times = _filled(rig, SMALL), _filled(rig, LARGE), defaultdict(list)
    with (
        small.serving("--no-worker") as one,
        large.serving("--no-worker") as other,
        Line(other.port) as to_large,
    ):
        far, rate = _follow(large, to_large, LARGE)
        with Line(one.port) as to_small:  # only now, or it would have been closed as idle
            near, _ = _follow(small, to_small, SMALL)
            for name in [*near] * rig.rounds:
                took = _time(large, to_large, far[name])
                times[name].append((took, took / _time(small, to_small, near[name])))
    for name, pairs in times.items():
        took, ratio = map(median, zip(*pairs, strict=True))
        measure, result = f"The feed's {name}, at {LARGE:,} events", f"{took:.1f} ms, {ratio:.2f} times"
        yield Row(measure, f"1.5 times that at {SMALL:,}", result, ratio <= 1.5)
    yield Row(f"One reader of {LARGE:,} events", "", f"{rate:,.0f} a second")
