import json
import time
from pathlib import Path
from random import Random
from statistics import median

from tests.benchmarks.rig import Line, Row, cpu_seconds, megabytes, milliseconds, module, with_children
from tests.harness.api import a_run, an_ask

_MIB = 2**20


def _conversation(size):
    """A checkpoint shaped like an agent's: many small messages."""
    random = Random(1)
    words = [random.randbytes(3).hex() for _ in range(2000)]
    message = {"role": "assistant", "content": " ".join(words[:40]), "tokens": 100, "score": 0.25}
    number = size // (len(json.dumps(message)) + 2)
    return [message | {"content": " ".join(random.choices(words, k=40))} for _ in range(number)]


def _peak_megabytes(server):
    statuses = (Path(f"/proc/{one.pid}/status").read_text() for one in with_children(server))
    return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / 1e6


def checkpoints(rig):
    gate = rig.deployment()
    small, large = (
        json.dumps(a_run(checkpoint=_conversation(int(size * _MIB)))).encode() for size in (1.6, 16)
    )

    def there_and_back(line, body):
        run = line.call("/runs", gate.agent, body)
        assert len(line.fetch(f"/v1/runs/{run['id']}/checkpoint", gate.agent)) > 0.9 * len(body)

    times, peaks = [], []
    for _ in range(rig.rounds):
        with gate.serving() as server, Line(server.port) as line:
            line.call("/runs", gate.agent, a_run(checkpoint="x" * 300_000))  # starts the server's child
            resting = megabytes(server)
            there_and_back(line, small)
            times.append(
                [
                    milliseconds(lambda body=body, line=line: there_and_back(line, body))
                    for body in (small, large)
                ]
            )
            peaks.append((_peak_megabytes(server) - resting) * 1e6 / len(large))
    ratio, peak = median(slow / quick for quick, slow in times), median(peaks)
    yield Row(
        "A 16 MiB checkpoint parked and read back, against a 1.6 MiB one",
        "12 times the time; peak memory under 8 times its size",
        f"{median(slow for _, slow in times):.0f} ms, {ratio:.1f} times; {peak:.1f} times its size",
        ratio <= 12 and peak < 8,
    )


def _large_run(payload):
    """Nineteen actions, each with this payload of about 1 MiB."""
    run = a_run(*[an_ask(payload=payload, editable=None)] * 19)
    return json.dumps(run, separators=(",", ":")).encode()


def floats(rig):
    gate, random = rig.deployment(), Random(1)
    numbers = [round(random.random(), 6) for _ in range(112_000)]
    bodies = [_large_run(numbers), _large_run("x" * len(json.dumps(numbers, separators=(",", ":"))))]

    with gate.serving() as server, Line(server.port) as line:

        def cpu_to_get(run_id, times=5):
            before = cpu_seconds(server)
            for _ in range(times):
                assert len(line.fetch(f"/v1/runs/{run_id}", gate.agent)) > 18.5e6
            return (cpu_seconds(server) - before) / times

        ids = [line.call("/runs", gate.agent, body)["id"] for body in bodies]
        rounds = [list(map(cpu_to_get, ids)) for _ in range(rig.rounds)]
    of_floats, of_text = map(median, zip(*rounds, strict=True))
    yield Row(
        "CPU to get a run of 19 MB of floats, against text",
        "2 times",
        f"{of_floats / of_text:.1f} times: {of_floats * 1000:.0f} ms against {of_text * 1000:.0f} ms",
        of_floats <= 2 * of_text,
    )


def listing(rig):
    gate, body, number = rig.deployment(), _large_run("x" * (_MIB - 100)), 40
    with gate.serving() as server, Line(server.port) as line:
        for _ in range(number):
            line.fetch("/v1/runs", gate.agent, body)

    with gate.serving() as server, Line(server.port) as line:  # a new process, whose peak is the listing's
        listed, page = set(), {"has_more": True, "next_cursor": ""}
        while page["has_more"]:
            page = line.call(f"/runs?limit=100&cursor={page['next_cursor']}", gate.agent)
            listed |= {run["id"] for run in page["items"] if len(run["actions"]) == 19}
        peak = _peak_megabytes(server)
    assert len(listed) == number
    yield Row(f"Peak memory, listing {number} runs of 19 MiB", "under 400 MB", f"{peak:.0f} MB", peak < 400)


def start(rig):
    gate = rig.deployment(sqlite=True)
    serving = []
    for _ in range(rig.rounds):
        began = time.perf_counter()
        with gate.serving() as server, Line(server.port) as line:
            line.fetch("/readyz", gate.agent)
            serving.append(time.perf_counter() - began)
    asking = [milliseconds(lambda: module("hitl", "--help").check_returncode()) for _ in range(rig.rounds)]
    helping = median(asking) / 1000
    result = f"{median(serving):.2f} s; {helping:.2f} s"
    yield Row(
        "`hitl serve` to ready; `hitl --help`", "2 s; 0.3 s", result, median(serving) < 2 and helping < 0.3
    )
