"""What large files cost: in memory, to the queue, and to a neighbour."""

import json
import os
import subprocess
from itertools import count
from random import Random
from statistics import median

from approvals.limits import BODY_BYTES
from tests.benchmarks.neighbours import _beside, _noisy_agent
from tests.benchmarks.rig import Line, Row, megabytes, milliseconds
from tests.benchmarks.sizes import _peak_megabytes
from tests.harness.api import an_ask
from tests.harness.processes import HITL

_ACTIONS = 48
_SECONDS_A_ROUND = 4
_numbers = count()


def files(rig):
    largest = Random(1).randbytes(BODY_BYTES)
    for name in ("SQLite", "PostgreSQL"):
        yield _memory(rig, name, largest)
        yield _queue(rig, name, largest[: BODY_BYTES // 2])
        yield _neighbour(rig, name, largest)


def _upload(line, who, data):
    """Under a new name, so that it is stored each time."""
    return json.loads(line.fetch(f"/v1/files?name={next(_numbers)}", who, data))["id"]


def _peak_of_command(*words, env):
    """In megabytes. A small process stands between, or the peak would start at this process's own size."""
    watch = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True)\n"
    watch += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [HITL[0], "-c", watch, *HITL, *map(str, words)]
    return int(subprocess.check_output(command, env=os.environ | env, stderr=subprocess.DEVNULL)) / 976.5625


def _backup_and_restore(rig, gate, name):
    file = rig.folder / f"backup-{next(_numbers)}"
    empty = {
        "HITL_DATA_DIR": f"{file}-restored",
        "DATABASE_URL": "" if name == "SQLite" else rig.database(),
        "HITL_SECRET_KEY": (rig.folder / gate.environment["HITL_DATA_DIR"] / "secret_key")
        .read_text()
        .strip(),
    }
    return _peak_of_command("backup", file, env=gate.environment), _peak_of_command(
        "restore", file, env=empty
    )


def _memory(rig, name, data):
    gate, added = rig.deployment(sqlite=name == "SQLite"), {}
    without = _backup_and_restore(rig, gate, name)
    with gate.serving() as server, Line(server.port) as line:
        _upload(line, gate.agent, data[:300_000])  # starts the server's child
        resting = megabytes(server)
        file_id = _upload(line, gate.agent, data)
        added["upload"] = _peak_megabytes(server) - resting
        line.call("/actions", gate.agent, an_ask(attachments=[file_id]))
    for what, path, who in [
        ("download", f"/v1/files/{file_id}", gate.agent),
        ("from the desk", f"/files/{file_id}/", gate.browser),
    ]:
        with gate.serving() as server, Line(server.port) as line:  # a new process, whose peak is this one's
            line.fetch("/", gate.browser)
            resting = megabytes(server)
            assert line.fetch(path, who) == data
            added[what] = _peak_megabytes(server) - resting
    for what, before, after in zip(
        ("backup", "restore"), without, _backup_and_restore(rig, gate, name), strict=True
    ):
        added[what] = after - before
    return Row(
        f"Peak memory that a 20 MiB file adds, {name}",
        "under 4 times its size",
        "; ".join(f"{what} {size:.0f} MB" for what, size in added.items()),
        max(added.values()) * 1e6 < 4 * len(data),
    )


def _queue(rig, name, data):
    medians = []
    for has_files in (False, True):
        gate = rig.deployment(sqlite=name == "SQLite")
        with gate.serving() as server, Line(server.port) as line:
            for _ in range(_ACTIONS):
                ids = [_upload(line, gate.agent, data)] if has_files else []
                line.call("/actions", gate.agent, an_ask(attachments=ids))
            times = [
                milliseconds(lambda g=gate, on=line: on.fetch("/", g.browser)) for _ in range(30 * rig.rounds)
            ]
        medians.append(median(times))
    return Row(
        f"The queue's page of {_ACTIONS} actions, each with a 10 MiB file, against none, {name}",
        "1.2 times",
        f"{medians[1]:.0f} ms against {medians[0]:.0f} ms",
        medians[1] <= 1.2 * medians[0],
    )


def _neighbour(rig, name, data):
    def there_and_back(line, who):
        file_id = _upload(line, who, data)
        line.call("/actions", who, an_ask(attachments=[file_id]))
        assert len(line.fetch(f"/v1/files/{file_id}", who)) == len(data)

    gate = rig.deployment(sqlite=name == "SQLite")
    times = _beside(gate, _noisy_agent(gate), lambda *_: there_and_back, rig.rounds * _SECONDS_A_ROUND)
    return Row(
        f"A quiet agent's park, while another keeps eight 20 MiB uploads and downloads in flight, {name}",
        "median under 250 ms, worst under 1 s",
        f"{median(times):.0f} ms, worst {max(times):.0f} ms",
        median(times) < 250 and max(times) < 1000,
    )
