"""What one agent can do to another."""

import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from itertools import count
from socket import SHUT_RDWR
from statistics import median

from tests.benchmarks.rig import Line, Row, milliseconds
from tests.harness.api import a_run, an_ask
from tests.harness.processes import hitl

_IN_FLIGHT = 8
_SECONDS_A_ROUND = 10
_UNIQUE = "00000000"  # replaced in each request, so that no cache or idempotency key answers it


class _NoisyLine(Line):
    def __init__(self, port):
        super().__init__(port)
        self.socket.settimeout(None)  # it may be the last of eight

    def receive(self):
        """Also takes a chunked answer, as MCP's slow ones are, and a check that used its whole budget."""
        with HTTPResponse(self.socket) as response:
            response.begin()
            body = response.read()
        assert response.status < 300 or b"complex to check" in body, (response.status, body[:500])
        return body


def _floats(size):
    return [number + 0.5 for number in range(100_000, 100_000 + size // 9)]


def _encoded(document):
    return json.dumps(document, separators=(",", ":")).encode()


def _posting(path, document, *, pack=bytes):
    body, numbers = _encoded(document), count(1)
    return lambda line, who: line.fetch(
        path, who, pack(body.replace(_UNIQUE.encode(), b"%08d" % next(numbers)))
    )


def _ask(**fields):
    return an_ask(editable=[], **fields)


def _run_of_payloads():
    return a_run(*[_ask(payload=_floats(1_000_000))] * 19, idempotency_key=_UNIQUE)


def _large_schema():
    fields = {f"f{number}": {"type": "string", "minLength": number} for number in range(5500)}
    return _ask(payload_schema={"title": _UNIQUE, "properties": fields})


def _slow_schema():
    """Each level doubles the work of checking the recommended answer."""
    levels = {f"{level}": {"allOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(20)}
    schema = {"$ref": "#/$defs/0", "$defs": levels | {"20": {"type": "integer"}}}
    return _ask(answer_schema=schema, recommendation={"verdict": "approve", "answer": 1})


def _tool_call(name, arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


def _reading_a_run(line, who):
    run = line.call("/runs", who, _encoded(a_run(*[_ask(context={"data": _floats(3_800_000)})] * 5)))
    return lambda line, who: line.fetch(f"/v1/runs/{run['id']}", who)


def _reading_over_mcp(line, who):
    action = line.call("/actions", who, _encoded(_largest_ask()))
    return _posting("/mcp", _tool_call("await_decision", {"action_id": action["id"], "timeout_s": 0}))


def _largest_ask():
    return _ask(payload=_floats(1_000_000), context={"data": _floats(4_000_000)})


# Each is given a line and the noisy agent's key, to prepare with, and returns what that agent repeats.
KINDS = {
    "19 MB of floats in payloads": lambda *_: _posting("/v1/runs", _run_of_payloads()),
    "19 MB of floats in a context and a checkpoint": lambda *_: _posting(
        "/v1/runs", a_run(context={"data": _floats(4_000_000)}, checkpoint=_floats(15_000_000))
    ),
    "19 MB of text in previews": lambda *_: _posting(
        "/v1/runs", a_run(*[_ask(preview=" ".join(map(str, _floats(1_000_000))))] * 19)
    ),
    "a small gzip of 19 MB": lambda *_: _posting(
        "/v1/runs", a_run(*[_ask(payload=[[]] * 333_000)] * 19), pack=gzip.compress
    ),
    "a 227 KiB schema": lambda *_: _posting("/v1/actions", _large_schema()),
    "a small schema whose check uses the whole 2 s": lambda *_: _posting("/v1/actions", _slow_schema()),
    "a run of 100 actions": lambda *_: _posting("/v1/runs", a_run(*[an_ask()] * 100)),
    "reading a run of 19 MB": _reading_a_run,
    "5 MB of floats pushed over MCP": lambda *_: _posting("/mcp", _tool_call("push_action", _largest_ask())),
    "5 MB of floats read over MCP": _reading_over_mcp,
}


def _noisy_agent(gate):
    key = hitl("key", "add", "--agent", "noisy", env=gate.environment).stdout.strip()
    return f"Authorization: Bearer {key}\r\nAccept: application/json\r\nContent-Type: application/json"


@contextmanager
def _in_flight(server, steps):
    """Repeats each step on a line of its own. Yields a list that grows by one with each answer."""
    lines, answers = [_NoisyLine(server.port) for _ in steps], []

    def repeat(step, line):
        while True:
            step(line)
            answers.append(step)

    with ThreadPoolExecutor(len(steps)) as pool:
        loops = [pool.submit(repeat, step, line) for step, line in zip(steps, lines, strict=True)]
        try:
            yield answers
            failures = [loop.exception() for loop in loops if loop.done()]
        finally:
            for line in lines:
                with suppress(OSError):
                    line.socket.shutdown(SHUT_RDWR)
    for line in lines:
        line.close()
    assert not failures, failures


def _quiet_parks(gate, server, *, until):
    times = []
    with Line(server.port) as line:
        while not until():
            times.append(milliseconds(lambda: line.call("/actions", gate.agent, an_ask())))
            time.sleep(0.05)
    return times


def _beside(gate, noisy, prepare, seconds):
    """The quiet agent's times, for `seconds` and until the noisy one has had an answer."""
    with gate.serving() as server:
        with Line(server.port) as line:
            line.call("/actions", gate.agent, an_ask())
            request = prepare(line, noisy)
        ends_at = time.monotonic() + seconds
        with _in_flight(server, [lambda line: request(line, noisy)] * _IN_FLIGHT) as answers:
            times = _quiet_parks(gate, server, until=lambda: time.monotonic() > ends_at + 180 * (not answers))
        assert answers, "The noisy agent got no answer."
        server.kill()  # or it would first finish the request under way
    return times


def costly(rig):
    gates = {"SQLite": rig.deployment(sqlite=True), "PostgreSQL": rig.deployment()}
    noisy = {name: _noisy_agent(gate) for name, gate in gates.items()}
    for kind, prepare in KINDS.items():
        times = {
            name: _beside(gate, noisy[name], prepare, rig.rounds * _SECONDS_A_ROUND / 3)
            for name, gate in gates.items()
        }
        yield Row(
            f"A quiet agent's park, while another keeps eight in flight: {kind}",
            "median under 250 ms, worst under 1 s",
            "; ".join(f"{name} {median(own):.0f} ms, worst {max(own):.0f} ms" for name, own in times.items()),
            all(median(own) < 250 and max(own) < 1000 for own in times.values()),
        )


def locked(rig):
    gate = rig.deployment()
    noisy = _noisy_agent(gate)
    times = []
    with gate.serving() as server, gate.sql() as holder, Line(server.port) as line:
        for _ in range(rig.rounds):
            ids = [line.call("/actions", noisy, an_ask())["id"] for _ in range(_IN_FLIGHT)]
            waiting = [Line(server.port) for _ in ids]
            with holder.transaction():
                holder.execute("SELECT FROM approvals_action WHERE id = ANY (%s::uuid[]) FOR UPDATE", [ids])
                for action_id, waiter in zip(ids, waiting, strict=True):
                    waiter.send(f"/v1/actions/{action_id}/cancel", noisy, {})
                ends_at = time.monotonic() + 4
                times += _quiet_parks(gate, server, until=lambda ends_at=ends_at: time.monotonic() > ends_at)
            for waiter in waiting:
                with waiter:
                    assert json.loads(waiter.receive())["closed_reason"] == "cancelled"
    yield Row(
        "Another agent's park, while eight requests wait on rows that a paused server holds "
        "(an idle transaction stands in for that server)",
        "under 1 s",
        f"median {median(times):.0f} ms, worst {max(times):.0f} ms",
        max(times) < 1000,
    )
