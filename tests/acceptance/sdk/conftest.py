import sys

import pytest

from tests import ROOT
from tests.harness.processes import Process
from tests.harness.stub import Stub
from tests.integration.sdk.conftest import stub


@pytest.fixture
def hitl_env(server, cast, monkeypatch):
    """Points the environment, and so every default client and child process, at the real server."""
    monkeypatch.setenv("HITL_URL", server.url)
    monkeypatch.setenv("HITL_API_KEY", cast.agent.key)


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    """Reads back the side effects of `tests.acceptance.sdk.agent`, from any process."""
    file = tmp_path / "ledger"
    file.touch()
    monkeypatch.setenv("LEDGER", str(file))
    return lambda: file.read_text().splitlines()


@pytest.fixture
def spawn():
    """Starts `python WORDS…` in the repository, and kills whatever is left at the end."""
    started = []

    def spawn(*words, ready="", wait=True, **options):
        started.append(Process(*words, ready=ready, program=[sys.executable], cwd=ROOT, **options))
        return started[-1].start(wait=wait and bool(ready))

    yield spawn
    for one in started:
        one.kill()
        one.close()
