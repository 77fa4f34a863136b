"""Workflows and the worker, in this process, against the real server."""

import asyncio
import datetime
import json
import threading

import pytest

import hitl_client as hitl
from hitl_client import Ask, Client, Park, Workflow, gate, work, workflow
from tests.acceptance.sdk.support import ref, signed
from tests.harness.cast import set_policies
from tests.harness.waits import at_once

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]

YES = Ask("yes", "Approved by policy")


@pytest.fixture(autouse=True)
def _policy(hitl_env):
    set_policies('[[policy]]\nname = "Yes"\nkind = "yes"\ndecide = "approve"')


def test_a_run_parks_again_with_a_question_and_finishes_with_its_answer(reviewer):
    @workflow("w")
    def trip(run):
        if run.state == "start":
            return Park("asked", Ask("where", "Where to?", answer_schema={"type": "string"}))
        return [run.state, run.actions[0].decision.answer]

    run = trip.park("start", YES)
    assert work(trip, once=True) == {"parked": 1}
    assert trip.resume(run.id) is None
    reviewer.approve(ref(Client().get_run(run.id).actions[0]), answer="Oslo")
    assert trip.resume(run.id).result == ["asked", "Oslo"]
    assert trip.resume(run.id) is None


def test_once_goes_on_while_policies_answer_each_new_park():
    count = Workflow("w", lambda run: Park(run.state + 1, YES) if run.state < 3 else run.state)
    count.park(0, YES)
    assert work(count, once=True, concurrency=2) == {"parked": 3, "completed": 1}


def test_parking_twice_under_one_key_is_one_run_and_it_can_be_cancelled():
    idle = Workflow("w", pytest.fail)
    [run_id] = {idle.park({}, Ask("k", "t"), idempotency_key="k").id for _ in range(2)}
    assert Client().cancel_run(run_id).status == "cancelled"
    assert idle.resume(run_id) is None


def test_actions_run_in_parallel_tasks_and_threads_and_a_rejected_one_does_not(reviewer):
    both = threading.Barrier(2, timeout=30)

    @gate(kind="yes", hidden=["barrier"])
    def meet(name: str, barrier=None):
        barrier.wait()
        return name

    async def in_a_task(decision):
        return decision.preview

    @workflow("w")
    async def parallel(run):
        ann, bob, plain, refused = run.actions
        with pytest.raises(hitl.Rejected, match="Not today"):
            await run.aexecute(refused, pytest.fail)
        return await asyncio.gather(
            run.aexecute(ann, meet, barrier=both),
            asyncio.to_thread(run.execute, bob, meet, barrier=both),
            run.aexecute(plain, in_a_task),
        )

    run = parallel.park(None, meet.ask("ann"), meet.ask("bob"), YES, Ask("k", "t"))
    reviewer.reject(ref(run.actions[-1]), comment="Not today")
    assert asyncio.run(parallel.aresume(run.id)).result == ["ann", "bob", YES.title]


def test_executing_an_action_twice_in_one_run_fires_it_once():
    fired = []
    twice = Workflow(
        "w", lambda run: [run.execute(run.actions[0], lambda _: fired.append(1) or 7) for _ in "ab"]
    )
    assert twice.resume(twice.park(None, YES).id).result == [7, 7]
    assert fired == [1]


@pytest.mark.parametrize(
    ("function", "detail"),
    [
        (lambda run: run.execute(run.actions[0], lambda _: 1 / 0), "ZeroDivisionError"),
        (lambda run: next(iter([])), "StopIteration"),
        (lambda run: Park({"at": datetime.date.min}, YES), "state.at"),
        (lambda run: Park({}, Ask("k", "t", editable=["nowhere"])), "editable"),
    ],
)
def test_a_mistake_in_the_function_fails_the_run_and_names_the_cause(function, detail):
    broken = Workflow("w", function)
    run = broken.park(None, YES)
    assert work(broken, once=True) == {"failed": 1}
    assert detail in Client().get_run(run.id).result_detail


@pytest.mark.parametrize("migrate", [lambda state: state["missing"], lambda state: state.clear()])
def test_a_migration_that_fails_loses_nothing_blocks_nothing_and_is_not_repeated(agent, migrate):
    old = Workflow("w", pytest.fail).park({"kept": 1}, YES)
    before = [agent.read(f"/runs/{old.id}{part}") for part in ("", "/checkpoint", "/history")]
    tries = []

    async def scenario():
        stop = asyncio.Event()

        async def function(run):
            if run.state < 3:
                return Park(run.state + 1, YES)
            return stop.set()

        new = Workflow("w", function, version=2)
        new.migration(1, 2)(lambda state: tries.append(1) or migrate(state))
        await new.apark(0, YES)
        return await hitl.awork(new, interval=0.05, stop=stop)

    assert asyncio.run(scenario()) == {"refused": 1, "parked": 3, "completed": 1}
    assert tries == [1]
    assert [agent.read(f"/runs/{old.id}{part}") for part in ("", "/checkpoint", "/history")] == before


def test_a_run_that_moves_on_between_the_reading_and_the_claim_is_left_ready():
    step = Workflow("w", lambda run: Park(2, YES) if run.state == 1 else run.state)
    run = step.park(1, YES)
    overtaken = Workflow("w", pytest.fail, load=lambda state, run: step.resume(run.id))
    assert overtaken.resume(run.id) is None
    assert step.resume(run.id).result == 2


def test_two_versions_of_a_workflow_work_side_by_side_in_one_worker():
    old, new = (Workflow("w", lambda run: run.state, version=version) for version in (1, 2))
    runs = [old.park("old", YES), new.park("new", YES)]
    assert work(new, old, old, once=True, concurrency=4)["completed"] == 2
    assert [Client().get_run(run.id).result for run in runs] == ["old", "new"]


def test_a_migrated_run_parks_again_under_the_new_version():
    run = Workflow("w", pytest.fail).park(1, YES)
    new = Workflow("w", lambda run: Park(run.state, Ask("k", "t")), version="2027-01")
    new.migration(1, "2027-01")(str)
    assert new.resume(run.id).version == "2027-01"


@pytest.mark.parametrize("version", [None, 1, "1"])
def test_a_run_parked_over_plain_http_is_resumed(agent, version):
    run = agent.park_run({"kind": "yes", "title": "t", "preview": "p"}, version=version)
    assert Workflow("refunds", lambda run: run.state).resume(run["id"]).result == {"step": 1}


def test_another_workflows_run_is_refused():
    run = Workflow("theirs", pytest.fail).park(None, YES)
    with pytest.raises(hitl.CannotLoad, match="this workflow is ours"):
        Workflow("ours", pytest.fail).resume(run.id)


def test_a_dry_run_covers_every_page_of_parked_runs(cast):
    for number in range(101):
        cast.agent.park_run(checkpoint=number)
    checked = Workflow("refunds", pytest.fail, load=lambda state, run: 1 / state).dry_run()
    assert len(checked) == 101
    assert ["ZeroDivisionError" in error.reason for _, error in checked if error] == [True]


def test_a_webhook_resumes_once_and_only_when_it_is_authentic(agent):
    echo = Workflow("w", lambda run: run.state)
    run = echo.park("state", YES)
    body = json.dumps({"type": "run.ready", "timestamp": 0, "data": agent.run(ref(run))})
    secret = agent.read("/me")["webhook_secret"]
    genuine = signed(secret, body)

    garbled = [genuine | {"Webhook-Signature": text} for text in ("nonsense", "v1,é", "v1,a,b")]
    for headers in [{}, signed("whsec_b3RoZXI=", body), signed(secret, body, age=600), *garbled]:
        with pytest.raises(hitl.InvalidSignature):
            echo.handle_webhook(body.encode(), headers)
    with pytest.raises(hitl.InvalidSignature):
        echo.handle_webhook(body + " ", genuine)
    assert Workflow("other", pytest.fail).handle_webhook(body, genuine) is None
    assert agent.run(ref(run))["status"] == "ready"

    ended = at_once([lambda: echo.handle_webhook(body.encode(), genuine)] * 4)
    assert [one.result for one in ended if one] == ["state"]
