"""What earlier versions stored must open for ever. Never change stored files to make these pass."""

import gzip
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests import ROOT
from tests.harness.processes import Server, hitl
from tests.upgrades.store import STORED

VERSIONS = sorted({*(folder.name for folder in STORED.glob("*/")), version("hitl-approvals")})


@pytest.fixture(scope="module", params=VERSIONS)
def stored(request, tmp_path_factory):
    if (STORED / request.param).is_dir():
        return STORED / request.param
    # The version in the making is not stored until it is released.
    under = tmp_path_factory.mktemp("stored")
    command = [sys.executable, "-m", "tests.upgrades.store", request.param, "--under", under]
    subprocess.run(command, check=True, cwd=ROOT)
    return under / request.param


@pytest.fixture
def expected(stored):
    return json.loads(gzip.decompress((stored / "expected.json.gz").read_bytes()))


@pytest.fixture
def env(new_database, expected):
    return new_database | {
        "HITL_SECRET_KEY": expected["secret_key"],
        "HITL_BASE_URL": "http://127.0.0.1:8000",
    }


def as_before(now, before):
    """`now` without the fields that were added since."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {name: as_before(now[name], before[name]) for name in before if name in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(as_before, now, before))
    return now


def complete(agent, run_id, claim_id):
    for action in agent.read(f"/runs/{run_id}")["actions"]:
        claim = agent.ok(f"/actions/{action['id']}/claim", run_claim_id=claim_id)["claim"]
        agent.ok(f"/actions/{action['id']}/result", status="executed", claim_id=claim["id"])
    assert agent.ok(f"/runs/{run_id}/result", status="completed", claim_id=claim_id)["status"] == "completed"


def assert_whole_and_working(env, expected, tmp_path):
    server = Server("--no-worker", env=env)
    try:
        server.start()
        agent, reviewer = (server.api(expected["keys"][who]) for who in ("agent", "reviewer"))
        answers, runs = expected["answers"], expected["runs"]
        for path, before in answers.items():
            assert as_before(agent.read(path), before) == before, path
        [edited] = agent.read("/actions", status="pending", kind="two", q="40 refund")["items"]
        assert edited["proposed"]["payload"]["amount"] == 40
        for status in ("pending", "rejected"):  # by what their rows show of their payloads
            assert agent.read("/actions", status=status, q="amount:")["items"]

        reviewer.approve(agent.read(f"/runs/{runs['parked']}")["actions"][0])
        reviewer.ok(f"/runs/{runs['stalled']}/resolve", outcome="retry")
        for run_id in (runs["parked"], runs["ready"], runs["stalled"]):
            resumed = agent.ok(f"/runs/{run_id}/resume", version="v1")
            assert resumed["checkpoint"] == answers[f"/runs/{run_id}/checkpoint"]["checkpoint"]
            complete(agent, run_id, resumed["claim"]["id"])
        complete(agent, runs["running"], expected["claim_id"])
        assert agent.park(kind="auto")["status"] == "approved"
    finally:
        server.close()

    (tmp_path / "seal.json").write_text(json.dumps(expected["seal"]))
    assert hitl("audit", "verify", "--seal", tmp_path / "seal.json", env=env).stderr == ""


@pytest.mark.one_database
def test_a_stored_database_opens_whole_and_its_runs_resume(stored, expected, env, tmp_path):
    folder = Path(env["HITL_DATA_DIR"])
    folder.mkdir()
    (folder / "hitl.sqlite3").write_bytes(gzip.decompress((stored / "hitl.sqlite3.gz").read_bytes()))
    assert_whole_and_working(env, expected, tmp_path)


def test_a_stored_backup_restores_whole_and_its_runs_resume(stored, expected, env, tmp_path):
    hitl("restore", stored / "backup.hitl", "--source-stopped", env=env)
    assert_whole_and_working(env, expected, tmp_path)
