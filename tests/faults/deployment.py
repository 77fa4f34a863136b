"""Two servers and a worker on a private, durable PostgreSQL, and what can be done to them."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from tempfile import TemporaryDirectory

import psycopg

from tests import ROOT
from tests.faults.wire import Proxy
from tests.harness.postgres import Cluster
from tests.harness.processes import Process, Server, hitl

_LISTENERS = "FROM pg_stat_activity WHERE application_name = 'hitl-listener' AND query != ''"
_DROPPED_AT_ONCE = 25


class Deployment:
    def __init__(self, stack, program):
        self.cluster = stack.enter_context(Cluster(durable=True))
        self._env = {
            "DATABASE_URL": self.cluster.create_database("hitl"),
            "DJANGO_SETTINGS_MODULE": "hitl.settings",
            "HITL_DATA_DIR": stack.enter_context(TemporaryDirectory(prefix="hitl-faults-")),
            "HITL_SECRET_KEY": secrets.token_urlsafe(48),
            "HITL_ALLOWED_TARGETS": "127.0.0.1",
            "HITL_RATE_LIMIT": "0",
            "HITL_LOG_UNFILTERED": "1",
        }
        options = {"env": os.environ | self._env, "cwd": ROOT}
        self.keys = json.loads(
            subprocess.check_output([sys.executable, "-m", "tests.faults.cast"], **options)
        )

        options["program"] = program
        self.servers = [Server(**options), Server("--no-worker", **options)]
        self.worker = Process("worker", ready="The worker is running", **options)
        self.processes = [*self.servers, self.worker]
        for one in self.processes:
            stack.enter_context(closing(one)).start(wait=False)
        for one in self.processes:
            one.wait_until_ready()
        self.proxy = stack.enter_context(Proxy([server.port for server in self.servers]))

    def is_whole(self):
        """Every server is ready, and every process is listening."""
        ready = all(_is_ready(server) for server in self.servers)
        return ready and len(self.query(f"SELECT pid {_LISTENERS}")) == len(self.processes)

    def query(self, sql):
        with psycopg.connect(self._env["DATABASE_URL"], autocommit=True) as connection:
            return connection.execute(sql).fetchall()

    def crashes(self):
        lines = (line for one in self.processes for line in one.output.splitlines())
        return [f"a process logged: {line[-400:]}" for line in lines if "Traceback" in line]

    def audit_failure(self):
        done = hitl("audit", "verify", env=self._env, check=False)
        return (done.stdout + done.stderr)[-1000:] if done.returncode else None


@contextmanager
def deployed(program):
    with ExitStack() as stack:
        yield Deployment(stack, program)


def _is_ready(server):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=10)
    with suppress(OSError, HTTPException), closing(connection):
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


def _kill_a_server(deployment, chance):
    server = chance.choice(deployment.servers)
    server.kill()
    server.start()


def _stop_a_server(deployment, chance):
    server = chance.choice(deployment.servers)
    assert server.stop() == 0, f"it did not stop cleanly: {server.output[-300:]}"
    server.start()


def _kill_the_worker(deployment, chance):
    deployment.worker.kill()
    deployment.worker.start()


def _restart_postgresql(mode):
    def restart(deployment, chance):
        deployment.cluster.stop(mode)
        time.sleep(chance.uniform(0, 1.5))
        deployment.cluster.start()

    return restart


def _cut_the_listeners(deployment, chance):
    assert deployment.query(f"SELECT pg_terminate_backend(pid, 5000) {_LISTENERS}"), "none was listening"


def _drop_responses(deployment, chance):
    deployment.proxy.to_drop += _DROPPED_AT_ONCE


# Each undoes only what no process could: it starts again what it killed or stopped.
FAULTS = {
    "server killed": _kill_a_server,
    "server stopped with SIGTERM": _stop_a_server,
    "worker killed": _kill_the_worker,
    "PostgreSQL stopped (fast)": _restart_postgresql("fast"),
    "PostgreSQL stopped (immediate)": _restart_postgresql("immediate"),
    "listening connections cut": _cut_the_listeners,
    "burst of responses dropped": _drop_responses,
}
