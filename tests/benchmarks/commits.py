import json
from contextlib import ExitStack
from functools import partial
from statistics import median

from tests.benchmarks.rig import Line, Row, per_second
from tests.harness.api import an_ask

_FLUSH_S = 0.02
_CLIENTS = 16


def commits(rig):
    """`commit_delay` stands for a slow disk or a synchronous replica."""
    gate, ask = rig.deployment(), json.dumps(an_ask()).encode()
    with gate.sql() as database:
        for setting in (f"commit_delay = {int(_FLUSH_S * 1e6)}", "commit_siblings = 0"):
            database.execute(f"ALTER DATABASE {database.info.dbname} SET {setting}")

    def turn(server, clients):
        with ExitStack() as stack:
            lines = [stack.enter_context(Line(server.port)) for _ in range(clients)]
            return per_second([partial(line.fetch, "/v1/actions", gate.agent, ask) for line in lines], 3)

    with gate.serving("--processes", 2) as server:
        alone = turn(server, 1)
        rate = median(turn(server, _CLIENTS) for _ in range(rig.rounds))
    assert alone < 1 / _FLUSH_S, "the flush was not slowed"
    times = rate * _FLUSH_S
    yield Row(
        f"Parks a second with a 20 ms flush, {_CLIENTS} clients, two processes",
        "2.5 times one commit at a time (50)",
        f"{rate:.0f}: {times:.1f} times; one client alone {alone:.0f}",
        times >= 2.5,
    )
