"""What every measure needs: a deployment, a light client, and a row to report."""

import json
import math
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random

import psutil
import psycopg

from tests.harness.api import a_run, an_ask
from tests.harness.postgres import Cluster
from tests.harness.processes import Server, hitl
from tests.harness.waits import at_once

CHECKPOINT = {"messages": Random(0).randbytes(1016).hex()}  # 2 KB of JSON
RUN = a_run(checkpoint=CHECKPOINT)
CLIENTS = 8

_CAST = """
import json
from django.test import Client
from approvals.config import people
from approvals.domain.actors import COMMAND_LINE as actor
def sign_in(user):
    browser = Client()
    browser.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    return browser.cookies["hitl_session"].value
agent = people.ensure_agent("bench", actor=actor)
admin = people.add_user("admin", actor=actor, is_admin=True)
team = [people.add_user(f"reviewer-{number}", actor=actor, teams=["Reviewers"]) for number in range(%d)]
keys = [people.issue_key(owner, actor=actor)[1] for owner in (agent, admin)]
print(json.dumps([*keys, *map(sign_in, [admin, *team])]))
"""


@dataclass
class Row:
    measure: str
    target: str
    result: str
    met: bool | None = None

    def __str__(self):
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.measure} | {self.target} | {self.result} | {verdict} |"


class Line:
    """One kept-alive connection. The client shares the server's cores, so it does as little as it can."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = self.socket.makefile("rb")

    def send(self, path, who, body=None):
        data = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{who}\r\n"
        self.socket.sendall(f"{head}Content-Length: {len(data)}\r\n\r\n".encode() + data)

    def receive(self):
        status, length = self._reader.readline(), 0
        while (header := self._reader.readline().lower()) not in {b"\r\n", b""}:
            if header.startswith(b"content-length:"):
                length = int(header[15:])
        body = self._reader.read(length)
        assert status[9:10] == b"2", (status, body[:500])
        return body

    def fetch(self, path, who, body=None):
        self.send(path, who, body)
        return self.receive()

    def call(self, path, who, body=None):
        return json.loads(self.fetch(f"/v1{path}", who, body))

    def close(self):
        self._reader.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class Deployment:
    """A database with an agent and a reviewer. `agent`, `reviewer`, `browser` and `team` are headers."""

    def __init__(self, environment, teammates=0):
        self.environment = environment
        shell = hitl("manage", "shell", "--no-imports", "-c", _CAST % teammates, env=environment)
        agent_key, user_key, *sessions = json.loads(shell.stdout)
        self.agent, self.reviewer = f"Authorization: Bearer {agent_key}", f"Authorization: Bearer {user_key}"
        self.browser, *self.team = (f"Cookie: hitl_session={session}" for session in sessions)

    @contextmanager
    def serving(self, *words):
        server = Server(*words, env=self.environment)
        try:
            yield server.start()
            assert "Traceback" not in server.output, server.output
        finally:
            server.close()

    def sql(self):
        return psycopg.connect(self.environment["DATABASE_URL"], autocommit=True, application_name="bench")


@dataclass
class Rig:
    cluster: Cluster
    folder: Path
    rounds: int
    _numbers = count()

    def database(self):
        return self.cluster.create_database(f"bench_{next(self._numbers)}")

    def deployment(self, *, sqlite=False, teammates=0):
        return Deployment(
            {
                "HITL_DATA_DIR": str(self.folder / str(next(self._numbers))),
                "DATABASE_URL": "" if sqlite else self.database(),
                "HITL_RATE_LIMIT": "1000000",
                "HITL_ALLOWED_TARGETS": "127.0.0.1",
            },
            teammates,
        )


def park_many(gate, server, number, **fields):
    def share():
        with Line(server.port) as line:
            return [
                line.call("/actions", gate.agent, an_ask(**fields))["id"] for _ in range(number // CLIENTS)
            ]

    return [action_id for ids in at_once([share] * CLIENTS) for action_id in ids]


def per_second(steps, seconds):
    """Repeats each step on a thread of its own for `seconds`; how many ended in time, a second."""
    ends_at = time.perf_counter() + seconds

    def repeat(step):
        done = 0
        while True:
            step()
            if time.perf_counter() > ends_at:
                return done
            done += 1

    return sum(at_once(lambda step=step: repeat(step) for step in steps)) / seconds


def milliseconds(step):
    began = time.perf_counter()
    step()
    return (time.perf_counter() - began) * 1000


def percentile(values, fraction):
    return sorted(values)[math.ceil(fraction * len(values)) - 1]


def with_children(server):
    """Costly requests are answered by a child."""
    process = psutil.Process(server.process.pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(server):
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, with_children(server)))


def megabytes(server):
    return sum(one.memory_info().rss for one in with_children(server)) / 1e6


def module(name, *arguments):
    return subprocess.run([sys.executable, "-m", name, *map(str, arguments)], capture_output=True, text=True)
