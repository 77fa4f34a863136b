"""Two servers, a worker and an admin on a private, durable PostgreSQL."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from tests import ROOT
from tests.faults.disks import fillable_disk
from tests.faults.orders import order
from tests.faults.wire import Proxy
from tests.harness.postgres import Cluster
from tests.harness.processes import Process, Server, hitl
from tests.harness.waits import eventually

PUPPET = (sys.executable, "-m", "tests.faults.puppet")
_ADMIN = (sys.executable, "-m", "tests.faults.bounds.admin")
LISTENERS = "FROM pg_stat_activity WHERE application_name = 'hitl-listener' AND query != ''"
SERVERS, WORKER = (0, 1), 2  # places in `processes`
NAMES = ("server", "server-without-worker", "worker")


class Deployment:
    def __init__(self, stack, program, database_timeout_s, logs):
        self.cluster = stack.enter_context(Cluster(durable=True, track_commit_timestamp="on"))
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="hitl-faults-")))
        self._env = {
            "DATABASE_URL": self.cluster.create_database("hitl"),
            "DJANGO_SETTINGS_MODULE": "hitl.settings",
            "HITL_DATA_DIR": str(self._folder / "data"),
            "HITL_SECRET_KEY": secrets.token_urlsafe(48),
            "HITL_ALLOWED_TARGETS": "127.0.0.1",
            "HITL_RATE_LIMIT": "0",
            "HITL_LOG_UNFILTERED": "1",
        }
        self.disk = stack.enter_context(fillable_disk(self.cluster, self.query))
        cast = [sys.executable, "-m", "tests.faults.cast"]
        self.keys = json.loads(subprocess.check_output(cast, env=os.environ | self._env, cwd=ROOT))
        self.disk.prepare()
        self._relay_ports = self._start_relay(stack)

        def options(place):
            address = f"127.0.0.1:{self._relay_ports[place]}"
            own = {
                "DATABASE_URL": f"postgres://hitl@{address}/hitl?application_name={NAMES[place]}",
                "HITL_DATABASE_TIMEOUT": str(database_timeout_s),
                "FAULTS_ORDERS": self._address(NAMES[place]),
            }
            return {"env": self._env | own, "cwd": ROOT, "program": program}

        self.servers = [Server(**options(0)), Server("--no-worker", **options(1))]
        self.processes = [*self.servers, Process("worker", ready="The worker is running", **options(WORKER))]
        orders = {"FAULTS_ORDERS": self._address("admin"), "HITL_DATABASE_TIMEOUT": str(database_timeout_s)}
        admin = Process(ready="Taking orders", env=self._env | orders, cwd=ROOT, program=_ADMIN)
        self._logged = dict(zip(NAMES, self.processes, strict=True)) | {"admin": admin}
        for one in self._logged.values():
            stack.enter_context(closing(one)).start(wait=False)
        stack.callback(self._copy_logs, logs)
        for one in self._logged.values():
            one.wait_until_ready()
        self.proxy = stack.enter_context(Proxy([server.port for server in self.servers]))

    def is_whole(self):
        """Every server is ready, and every process is listening."""
        for one in self.processes:
            assert one.process.poll() is None, f"a process ended by itself, with status {one.process.poll()}"
        ready = all(_is_ready(server) for server in self.servers)
        return ready and len(self.query(f"SELECT pid {LISTENERS}")) == len(self.processes)

    def query(self, sql):
        writable = "-c default_transaction_read_only=off"
        with psycopg.connect(self._env["DATABASE_URL"], autocommit=True, options=writable) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def order(self, place, name, *arguments):
        """Calls a function of `puppet` in that process."""
        return order(self._address(NAMES[place]), name, *arguments)

    def administer(self, name, *arguments):
        """Calls a function of `bounds.admin`."""
        return order(self._address("admin"), name, *arguments)

    def relay(self, place, name):
        """Calls a function of `relay` on that process's connections."""
        return order(self._address("relay"), name, self._relay_ports[place])

    def crashes(self):
        lines = (line for one in self._logged.values() for line in one.output.splitlines())
        return [f"a process logged: {line[-400:]}" for line in lines if "Traceback" in line]

    def audit_failure(self):
        done = hitl("audit", "verify", env=self._env, check=False)
        return (done.stdout + done.stderr)[-1000:] if done.returncode else None

    def _address(self, name):
        return str(self._folder / name)

    def _start_relay(self, stack):
        address = self._address("relay")
        relay = subprocess.Popen([sys.executable, "-m", "tests.faults.relay", address], cwd=ROOT)
        stack.enter_context(relay)
        stack.callback(relay.kill)

        def open_port():
            with suppress(FileNotFoundError, ConnectionRefusedError):  # it is still starting
                return order(address, "open_port", self.cluster.port)

        return [eventually(open_port) for _ in NAMES]

    def _copy_logs(self, folder):
        shutil.copy(self.cluster.folder / "log", folder / "postgresql.log")
        for name, process in self._logged.items():
            (folder / f"{name}.log").write_text(process.output)


@contextmanager
def deployed(*arguments):
    with ExitStack() as stack:
        yield Deployment(stack, *arguments)


def _is_ready(server):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=10)
    with suppress(OSError, HTTPException), closing(connection):
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False
