"""What earlier versions stored must open for ever. Never change stored files to make these pass."""

import json

import pytest

from tests.harness.processes import Server, hitl
from tests.upgrades.loading import DATABASE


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


def assert_whole_and_working(stored, env, tmp_path):
    expected = stored.expected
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


def test_a_stored_database_opens_whole_and_its_runs_resume(release, new_database, tmp_path):
    stored = release(DATABASE)
    env = new_database | stored.settings
    stored.load_database(env)
    assert_whole_and_working(stored, env, tmp_path)


@pytest.mark.parametrize("made_on", sorted({"sqlite", DATABASE}))
def test_a_stored_backup_restores_whole_and_its_runs_resume(release, made_on, new_database, tmp_path):
    stored = release(made_on)
    env = new_database | stored.settings
    hitl("restore", stored.folder / "backup.hitl", "--source-stopped", env=env)
    assert_whole_and_working(stored, env, tmp_path)
