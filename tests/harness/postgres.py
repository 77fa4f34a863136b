"""A private PostgreSQL cluster on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.harness.waits import free_port


def programs():
    """The folder that holds initdb and pg_ctl, or None."""
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = Path(on_path).resolve() if on_path else debian[-1] if debian else None
    return found and found.parent


def create_database(cluster_url, name):
    with psycopg.connect(f"{cluster_url}/postgres", autocommit=True) as connection:
        connection.execute(f'CREATE DATABASE "{name}"')
    return f"{cluster_url}/{name}"


class Cluster:
    def __init__(self, *, durable=True, **settings):
        self.port = free_port()
        self.url = f"postgres://hitl@127.0.0.1:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix="hitl-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL will not run as root
        self._settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "max_connections": 300,
            "fsync": "on" if durable else "off",
            **settings,
        }

    def __enter__(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--username=hitl", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        options = " ".join(f"-c {name}={value}" for name, value in self._settings.items())
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def create_database(self, name):
        return create_database(self.url, name)

    def _run(self, program, *arguments):
        command = [programs() / program, "--pgdata", self.folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
