"""Real `hitl` processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.api import Api
from tests.harness.waits import eventually, free_port

HITL = (sys.executable, "-m", "hitl")


def hitl(*words, env=None, stdin="", check=True):
    """Runs a command to its end. It uses the tests' database unless `env` names another."""
    done = subprocess.run(
        [*HITL, *map(str, words)], env=os.environ | (env or {}), input=stdin, capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stderr
    return done


class Process:
    """A long-running command whose output is kept."""

    def __init__(self, *words, ready, env=None, program=HITL, cwd=None):
        self._command = [*program, *map(str, words)]
        self._ready = ready
        self._options = {"env": os.environ | (env or {}), "cwd": cwd}
        descriptor, name = tempfile.mkstemp(prefix="hitl-", suffix=".log")
        os.close(descriptor)
        self._log = Path(name)
        self.process = None

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def start(self, *, wait=True):
        self._seen = self._log.stat().st_size
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.output
            with self._log.open("rb") as log:
                log.seek(self._seen)
                return self._ready.encode() in log.read()

        eventually(is_ready, within=90)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(40)
        finally:
            self.process.kill()

    def close(self):
        if self.process:
            self.stop()
        self._log.unlink()


class Server(Process):
    """`hitl serve` on Daphne. It comes back on the same port after `kill` and `start`."""

    def __init__(self, *words, port=None, **options):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._clients = {}
        super().__init__("serve", "--port", self.port, *words, ready="is serving at", **options)

    def api(self, who=None):
        """A client for a member of the cast, a key, or nobody."""
        key = getattr(who, "key", who)
        if key not in self._clients:
            self._clients[key] = Api(self.url, key)
        return self._clients[key]

    def forget_clients(self):
        while self._clients:
            self._clients.popitem()[1].close()

    def close(self):
        self.forget_clients()
        super().close()
