"""The client under a pause, and at its agent's most-pending count."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import hitl_client as hitl
from approvals.models import Agent
from hitl_client import Ask, Client, Workflow, _worker
from tests.acceptance.sdk.support import pause, reaches, ref, resume
from tests.acceptance.sdk.test_hook import hook
from tests.acceptance.sdk.test_worker import open_requests, working  # noqa: F401
from tests.harness.cast import set_policies
from tests.harness.waits import eventually

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]

ASK = Ask("k", "t")
APPROVE_ALL = '[[policy]]\nname = "All"\ndecide = "approve"'
PAUSED = "An admin has paused the agent billing-bot."


@pytest.fixture(autouse=True)
def _without_retry_after(monkeypatch):
    monkeypatch.setattr("hitl_client._http._retry_after", lambda response: 0)


@pytest.fixture
def meanwhile():
    """Starts a call that the end of the pause lets finish, also if the test fails first."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit
        resume()


def statuses(reviewer, run):
    run = reviewer.run(ref(run))
    return [run["status"], *(action["status"] for action in run["actions"])]


def test_a_refused_park_names_the_count_or_the_pause():
    client = Client(retry_for=0)
    Agent.objects.update(most_pending=1)
    client.create(ASK)
    with pytest.raises(hitl.Unavailable, match=r"may have 1 actions? pending") as full:
        client.create(ASK)
    pause()
    with pytest.raises(hitl.Unavailable, match=PAUSED) as paused:
        Workflow("w", print, client=client).park({}, ASK)
    assert (full.value.code, paused.value.code) == ("too_many_pending", "agent_paused")


@pytest.mark.parametrize("approved_before", [False, True])
def test_a_call_outlasts_a_pause_and_says_so_once(meanwhile, caplog, approved_before):
    set_policies(APPROVE_ALL)
    client, ask = Client(retry_for=0), Ask("k", "t", idempotency_key="mine")
    if approved_before:
        client.create(ask)
    pause()
    calling = meanwhile(client.call, ask, lambda _: "ran")
    eventually(lambda: PAUSED in caplog.text)
    time.sleep(0.3)
    assert not calling.done()
    resume()
    assert (calling.result(20), caplog.text.count(PAUSED)) == ("ran", 1)


def test_a_call_waits_no_longer_than_its_ask_is_of_use():
    set_policies(APPROVE_ALL)
    pause()
    with pytest.raises(hitl.Unavailable, match=PAUSED):
        Client().call(Ask("k", "t", expires_in=1), pytest.fail)


@pytest.mark.parametrize("limit", ["timeout", "expires_in", "cancellation"])
def test_a_call_that_gives_up_on_its_claim_withdraws_the_approval(reviewer, monkeypatch, meanwhile, limit):
    set_policies(APPROVE_ALL)
    monkeypatch.setattr(
        "hitl_client._execution.Execution._require_runnable", lambda *_: meanwhile(pause).result()
    )
    ask = Ask("k", "t", expires_in=1 if limit == "expires_in" else None)
    calling = Client().acall(ask, pytest.fail, timeout=0.2 if limit == "timeout" else None)
    with pytest.raises(TimeoutError if limit == "cancellation" else hitl.Unavailable):
        asyncio.run(asyncio.wait_for(calling, 3 if limit == "cancellation" else 30))
    assert [action["status"] for action in reviewer.read("/actions")["items"]] == ["expired"]


def test_a_worker_waits_quietly_and_goes_on(reviewer, open_requests, caplog, monkeypatch):  # noqa: F811
    monkeypatch.setattr(_worker, "_WHILE_PAUSED_S", 0.3)
    set_policies(APPROVE_ALL)
    loads = []
    flow = Workflow("w", lambda run: run.execute(run.actions[0], bool), load=lambda *_: loads.append(1))
    runs = [flow.park({}, ASK) for _ in range(5)]
    pause()
    assert (hitl.work(flow, once=True), len(loads)) == ({}, 1)
    caplog.clear()

    async def work():
        async with working(flow) as outcomes:
            began, before = time.monotonic(), open_requests.all
            await asyncio.to_thread(eventually, lambda: len(loads) > 3)
            tries = (time.monotonic() - began) / 0.3 + 1
            assert len(loads) - 1 <= tries
            assert open_requests.all - before <= 6 * tries
            await asyncio.to_thread(resume)
            for run in runs:
                await asyncio.to_thread(reaches, reviewer.run, ref(run), "completed")
        return outcomes

    assert asyncio.run(work()) == {"completed": 5}
    [warning] = [record.message for record in caplog.records if record.levelname in ("WARNING", "ERROR")]
    assert PAUSED in warning


def test_a_run_that_is_refused_a_claim_stalls_and_loses_nothing(reviewer):
    set_policies(APPROVE_ALL)
    ran = []

    def step(decision):
        ran.append(decision.payload)
        if len(ran) == 1:
            pause()

    def both(run):
        for action in run.actions:
            with suppress(hitl.HitlError):  # as agent frameworks do
                run.execute(action, step)

    flow = Workflow("w", both, client=Client(retry_for=0))
    run = flow.park({}, Ask("k", "t", payload=1), Ask("k", "t", payload=2))
    assert hitl.work(flow, once=True) == {"interrupted": 1}
    reaches(reviewer.run, ref(run), "stalled")
    assert statuses(reviewer, run) == ["stalled", "executed", "approved"]
    resume()
    reviewer.ok(f"/runs/{run.id}/resolve", outcome="retry")
    assert (flow.resume(run.id).status, ran) == ("completed", [1, 2])


def test_an_action_does_not_fail_for_a_claim_inside_it(reviewer, meanwhile, caplog):
    set_policies(APPROVE_ALL)

    def nested(run):
        outer, inner = run.actions
        return run.execute(outer, lambda _: pause() and run.execute(inner, lambda _: "ran"))

    flow = Workflow("w", nested, client=Client(retry_for=0))
    run = flow.park({}, ASK, ASK)
    resuming = meanwhile(flow.resume, run.id)
    eventually(lambda: PAUSED in caplog.text or resuming.done())
    assert statuses(reviewer, run) == ["running", "executing", "approved"]
    resume()
    assert resuming.result(20).result == "ran"


def test_the_hook_denies_and_tells_the_model_why():
    set_policies(APPROVE_ALL)
    pause()
    answer = hook("--timeout", 7)  # too short for a second try
    assert answer["permissionDecision"] == "deny"
    assert answer["permissionDecisionReason"].startswith(PAUSED)
    assert "another way" in answer["permissionDecisionReason"]
