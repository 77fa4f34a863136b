"""The promises of a durable run, kept across real processes that are killed, stopped and raced."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from hitl_client import Ask, Client
from tests.acceptance.sdk.agent import STATE, payout, payouts
from tests.acceptance.sdk.support import CLIENT, hitl_client, pending, reaches, receiving, ref
from tests.harness.waits import at_once, eventually

WORKER = (*CLIENT, "worker", "tests.acceptance.sdk.agent:payouts")


@pytest.fixture
def own_server(start_server, cast, monkeypatch):
    server = start_server(env={"HITL_ALLOWED_TARGETS": "127.0.0.1", "HITL_RATE_LIMIT": "0"})
    monkeypatch.setenv("HITL_URL", server.url)
    monkeypatch.setenv("HITL_API_KEY", cast.agent.key)
    return server


def approved_run(reviewer, *asks, state=None):
    run = payouts.park(state, *asks)
    for action in run.actions:
        reviewer.approve(ref(action))
    return run


def events(api, path):
    return [event["type"] for event in api.read(f"{path}/history")["items"]]


def test_a_run_and_a_waiting_call_outlive_the_killing_of_the_agent_and_the_server(
    own_server, cast, spawn, ledger
):
    reviewer = own_server.api(cast.reviewer)
    agent = spawn("-m", "tests.acceptance.sdk.agent", 600, ready="parked")
    parked = pending(reviewer)

    with ThreadPoolExecutor() as pool:
        ask = Ask("wait", "Blocked", editable=["preview.body"])
        blocked = pool.submit(Client().call, ask, lambda decision: decision.preview, timeout=150)
        [waited_for] = eventually(lambda: reviewer.read("/actions", kind="wait")["items"])
        agent.kill()
        own_server.kill()
        own_server.start()
        reviewer.approve(waited_for, edited={"preview.body": "Edited"})
        assert blocked.result() == "Edited"

    reviewer.approve(parked, edited={"payload.amount": 40})
    worked = hitl_client(*WORKER[2:], "--once")
    assert worked.returncode == 0, worked.stderr
    assert ledger() == ["ann 40"]
    run = reviewer.run({"id": parked["run_id"]})
    assert (run["status"], run["result_payload"]["state"]) == ("completed", ascii(STATE))


@pytest.mark.timeout(600)
def test_twenty_workers_duplicate_answers_and_duplicate_webhooks_fire_each_approval_once(
    own_server, cast, spawn, ledger
):
    reviewer, teammate = own_server.api(cast.reviewer), own_server.api(cast.teammate)
    deliveries, resumed_by_webhook = [], []

    def twice(body, headers):
        ended = at_once([lambda: payouts.handle_webhook(body, headers)] * 2)
        resumed_by_webhook.extend(run.id for run in ended if run and run.status == "completed")
        deliveries.append(headers["webhook-id"])
        return 204

    def answer(api, run, verdict):
        edits = {"edited": {"payload.amount": 40}} if verdict == "approve" else {}
        return api.post(f"/actions/{run.actions[0].id}/decision", json={"verdict": verdict, **edits})

    def by_worker():
        return [worker.output.count(": completed.") for worker in workers]

    with receiving(twice) as url, ThreadPoolExecutor(4) as pool:
        # Half have no webhook, so that the workers are sure to have their share.
        runs = [payouts.park(n, payout(f"p{n}"), callback_url=url if n % 2 else None) for n in range(200)]
        workers = [spawn(*WORKER, "--interval", 5, ready="Working on", wait=False) for _ in range(20)]
        for worker in workers:
            worker.wait_until_ready()

        def decide(run):
            verdicts = random.Random(run.actions[0].title).choices(["approve", "reject"], [4, 1], k=2)
            first, second = at_once(
                [lambda: answer(reviewer, run, verdicts[0]), lambda: answer(teammate, run, verdicts[1])]
            )
            assert {first.status_code, second.status_code} == {200, 409}
            return verdicts[0] if first.is_success else verdicts[1]

        verdicts = list(pool.map(decide, runs))
        eventually(lambda: len(set(deliveries)) == 100, within=300)
        eventually(lambda: sum(by_worker()) + len(resumed_by_webhook) >= 200, within=300)

    for worker in workers:
        worker.process.terminate()
    assert [worker.process.wait(60) for worker in workers] == [0] * 20
    assert set(verdicts) == {"approve", "reject"}
    assert sorted(ledger()) == sorted(
        f"p{n} 40" for n, verdict in enumerate(verdicts) if verdict == "approve"
    )
    assert sum(by_worker()) + len(resumed_by_webhook) == 200
    assert resumed_by_webhook
    assert sum(map(bool, by_worker())) > 1


def test_a_worker_killed_in_a_side_effect_leaves_it_unknown_and_nothing_fires_twice(
    hitl_env, reviewer, spawn, ledger, tmp_path
):
    run = approved_run(
        reviewer, payout("ann"), payout("bob", hold_until=str(tmp_path / "never")), payout("cy")
    )
    cut_off = ref(run.actions[1])
    worker = spawn(*WORKER, env={"LEASE_S": "4"})
    eventually(lambda: "bob 400" in ledger(), within=60)
    worker.kill()

    reaches(reviewer.action, cut_off, "outcome_unknown")
    reaches(reviewer.run, ref(run), "stalled")
    assert hitl_client(*WORKER[2:], "--once").returncode == 0
    assert ledger() == ["ann 400", "bob 400"]

    reviewer.ok(f"/actions/{cut_off['id']}/resolve", outcome="executed")
    reviewer.ok(f"/runs/{run.id}/resolve", outcome="retry")
    assert payouts.resume(run.id).result["receipts"] == ["receipt for ann", None, "receipt for cy"]
    assert ledger() == ["ann 400", "bob 400", "cy 400"]


def test_version_one_is_refused_by_version_three_until_it_has_both_migrations(hitl_env, reviewer, ledger):
    run = approved_run(reviewer, payout("ann"), state={"name": "Ann"})
    history = events(reviewer, f"/runs/{run.id}")

    for flag, stream in [("--dry-run", "stdout"), ("--once", "stderr")]:
        refused = hitl_client("worker", "tests.acceptance.sdk.agent:v3_without_migrations", flag)
        assert refused.returncode == 1
        assert f"Run {run.id} of payouts cannot be loaded: no migrations lead" in getattr(refused, stream)
    tried = hitl_client("worker", "tests.acceptance.sdk.agent:v3", "--dry-run")
    assert (tried.returncode, tried.stdout) == (0, "payouts version 3 can load 1 of 1 waiting runs.\n")
    assert (reviewer.run(ref(run))["status"], ledger()) == ("ready", [])
    assert events(reviewer, f"/runs/{run.id}") == history

    assert hitl_client("worker", "tests.acceptance.sdk.agent:v3", "--once").returncode == 0
    assert reviewer.run(ref(run))["result_payload"]["state"] == "{'people': ['Ann']}"
    assert ledger() == ["ann 400"]


@pytest.mark.one_database
def test_on_sigterm_a_worker_keeps_its_leases_finishes_its_run_and_takes_no_other(
    hitl_env, reviewer, spawn, ledger, tmp_path
):
    release = tmp_path / "release"
    held = approved_run(reviewer, payout("ann", hold_until=str(release)), payout("bob"))
    other = approved_run(reviewer, payout("cy"))
    worker = spawn(*WORKER, env={"LEASE_S": "4"})
    eventually(ledger, within=60)
    worker.process.terminate()
    eventually(lambda: "Stopping" in worker.output)

    # An action with a deadline is a clock that the server keeps: when it expires, so has the first lease.
    clock = Client().create(Ask("clock", "Five seconds", expires_in=5))
    assert Client().wait_for(clock.id).status == "expired"
    release.touch()

    assert worker.process.wait(60) == 0
    assert ledger() == ["ann 400", "bob 400"]
    assert [reviewer.run(ref(run))["status"] for run in (held, other)] == ["completed", "ready"]
    assert "run.stalled" not in events(reviewer, f"/runs/{held.id}")


@pytest.mark.one_database
def test_a_worker_that_was_frozen_past_its_lease_reports_late_and_starts_nothing_more(
    hitl_env, reviewer, spawn, ledger, tmp_path
):
    release = tmp_path / "release"
    run = approved_run(reviewer, payout("ann", hold_until=str(release)), payout("bob"))
    worker = spawn(*WORKER, "--once", env={"LEASE_S": "3"})
    eventually(ledger, within=60)
    worker.process.send_signal(signal.SIGSTOP)
    reaches(reviewer.run, ref(run), "stalled")
    release.touch()
    worker.process.send_signal(signal.SIGCONT)

    assert worker.process.wait(60) == 1
    assert ledger() == ["ann 400"]
    after = reviewer.run(ref(run))
    assert [one["status"] for one in (after, *after["actions"])] == ["stalled", "executed", "approved"]
