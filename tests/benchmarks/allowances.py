"""What asking less costs: a park under a limit, and a replay."""

import json
import os
import pty
import re
import subprocess
import termios
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import partial
from statistics import median

from tests.benchmarks.rig import CLIENTS, Line, Row, milliseconds, per_second
from tests.benchmarks.seeding import copy_action, copy_usage
from tests.harness.api import an_ask
from tests.harness.processes import HITL, hitl

_SIZE = 100_000
_TURNS = 300
_KINDS = ("asked", "approved", "limited")
_LIMITED = """
[[policy]]
name = "Approved"
kind = "approved"
decide = "approve"

[[policy]]
name = "Limited"
kind = "limited"
decide = "approve"
limit = {{ per = "1d", count = {count}, total = 1e12, of = "payload.amount" }}
"""
_REPLAYED = """
[[policy]]
name = "No deletions"
kind = "*.delete"
decide = "reject"

[[policy]]
name = "Small refunds"
kind = "refund.*"
when = [
  { path = "payload.amount", op = "lt", value = 500 },
  { path = "preview.body", op = "matches", value = "Refund [0-9.]+ EUR .*" },
]
decide = "approve"
limit = { per = "30d", count = 95000, total = 1e12, of = "payload.amount" }
"""


def limits(rig):
    gate = rig.deployment()
    asks = {kind: json.dumps(an_ask(kind=kind)).encode() for kind in _KINDS}

    def allow(count):
        hitl("policy", "import", "-", stdin=_LIMITED.format(count=count), env=gate.environment)

    allow(10 * _SIZE)
    with gate.serving() as server, gate.sql() as sql, ExitStack() as stack:
        lines = [stack.enter_context(Line(server.port)) for _ in range(CLIENTS)]
        parks = {
            kind: [partial(line.fetch, "/v1/actions", gate.agent, ask) for line in lines]
            for kind, ask in asks.items()
        }
        copy_action(sql, json.loads(parks["limited"][0]())["id"], range(1, _SIZE))
        copy_usage(sql, range(2, _SIZE + 1))
        sql.execute("VACUUM ANALYZE")
        sql.execute("CHECKPOINT")

        times, rates = defaultdict(list), defaultdict(list)
        for _ in range(rig.rounds):
            for kind in _KINDS * _TURNS:
                times[kind].append(milliseconds(parks[kind][0]))
            for kind in _KINDS:
                rates[kind].append(per_second(parks[kind], 3))

        # The window must hold every one of them, the copies included.
        [approved] = sql.execute(
            "SELECT count(*) FROM approvals_action WHERE kind = 'limited' AND status = 'approved'"
        ).fetchone()
        assert approved > _SIZE + rig.rounds * _TURNS
        allow(approved + 1)
        assert [json.loads(one())["review_reason"] for one in parks["limited"][:2]] == [None, "limit"]

    took, rate = ({kind: median(figures[kind]) for kind in _KINDS} for figures in (times, rates))
    measure = f"A park under a limit with {_SIZE:,} actions in its window"
    for kind, other in {
        "approved": "one that is approved with no limit",
        "asked": "one left pending",
    }.items():
        ratio = took["limited"] / took[kind]
        result = f"{took['limited']:.2f} ms against {took[kind]:.2f} ms: {ratio:.2f} times"
        yield Row(f"{measure}, against {other}", "1.5 times", result, ratio <= 1.5)
    result = "{limited:.0f}; {approved:.0f} approved with no limit; {asked:.0f} left pending".format(**rate)
    yield Row(f"Parks a second under that limit, {CLIENTS} clients of one agent", "", result)


def replay(rig):
    """People rejected the last tenth of the actions, and the limit fills half way through those."""
    gate, file = rig.deployment(), rig.folder / "replayed.toml"
    file.write_text(_REPLAYED)
    copies = {"approve": range(_SIZE * 9 // 10), "reject": range(_SIZE * 9 // 10, _SIZE - 2)}
    with gate.serving("--no-worker") as server, Line(server.port) as line, gate.sql() as sql:
        for verdict, numbers in copies.items():
            action_id = line.call("/actions", gate.agent, an_ask())["id"]
            line.call(f"/actions/{action_id}/decision", gate.reviewer, {"verdict": verdict})
            copy_action(sql, action_id, numbers)
        sql.execute("VACUUM ANALYZE")

    times, peaks = [], []
    for _ in range(rig.rounds):
        began = time.perf_counter()
        found, terminal, megabytes = _on_a_terminal(gate, rig.folder, "policy", "replay", file, "--json")
        times.append(time.perf_counter() - began)
        peaks.append(megabytes)
        against = len(found["would_approve_against_people"])
        assert (found["actions"], found["would_approve"], against) == (_SIZE, 95_000, 5000)
    steps = len(set(re.findall(r"(\d+)%", terminal)))
    took, peak = median(times), max(peaks)
    yield Row(
        f"`hitl policy replay` over {_SIZE:,} actions",
        "60 s and 300 MB, with progress",
        f"{took:.1f} s and {peak:.0f} MB; progress in {steps} steps",
        took < 60 and peak < 300 and steps > 2,
    )


def _on_a_terminal(gate, folder, *words):
    """A command's JSON, what it showed on its terminal, and its peak memory."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    output, shown = folder / "output.json", b""
    with output.open("w") as file:
        command = subprocess.Popen(
            [*HITL, *words], env=os.environ | gate.environment, stdout=file, stderr=theirs
        )
    os.close(theirs)
    with suppress(OSError):  # how Linux says that the other end has closed
        while part := os.read(ours, 4096):
            shown += part
    os.close(ours)
    _, status, usage = os.wait4(command.pid, 0)
    command.returncode = os.waitstatus_to_exitcode(status)
    assert command.returncode == 0, shown
    return json.loads(output.read_text()), shown.decode(), usage.ru_maxrss * 1024 / 1e6
