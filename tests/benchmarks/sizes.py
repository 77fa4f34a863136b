import json
import time
from pathlib import Path
from random import Random
from statistics import median

from tests.benchmarks.rig import Line, Row, megabytes, milliseconds, module
from tests.harness.api import a_run

_MIB = 2**20


def _conversation(size):
    """A checkpoint shaped like an agent's: many small messages."""
    random = Random(1)
    words = [random.randbytes(3).hex() for _ in range(2000)]
    message = {"role": "assistant", "content": " ".join(words[:40]), "tokens": 100, "score": 0.25}
    number = size // (len(json.dumps(message)) + 2)
    return [message | {"content": " ".join(random.choices(words, k=40))} for _ in range(number)]


def _peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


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
            line.call("/runs", gate.agent, a_run())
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
