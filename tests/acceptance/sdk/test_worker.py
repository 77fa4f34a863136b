"""An idle worker waits on the server, and wakes for each kind of job."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest

import hitl_client as hitl
from hitl_client import Ask, Client, Workflow, _worker
from hitl_client._api import Api
from hitl_client._cli import main
from hitl_client._http import Connection
from hitl_client._io import ASYNC
from hitl_client.adapters._conversations import Conversations, key_of
from tests.acceptance.sdk.support import ref
from tests.harness.api import an_ask
from tests.harness.stub import DROP, HANG, refusal
from tests.harness.waits import eventually

one_database = pytest.mark.one_database
ASK = Ask("k", "t")
NO_RUNS = {"items": [], "has_more": False}
NEVER = 3600  # as an interval, it shows that nothing rests on polling


@pytest.fixture
def open_requests(monkeypatch):
    """The paths of the async requests that are on their way now. `all` counts every one."""

    class Open(list):
        all = 0

    paths, send = Open(), Connection.asend

    async def counted(self, request):
        paths.all += 1
        paths.append(request.url.path)
        try:
            return await send(self, request)
        finally:
            paths.remove(request.url.path)

    monkeypatch.setattr(Connection, "asend", counted)
    return paths


@asynccontextmanager
async def working(*workflows, interval=NEVER):
    """Yields the outcomes, which are filled in once the worker has stopped."""
    stop, outcomes = asyncio.Event(), {}
    worker = asyncio.create_task(hitl.awork(*workflows, interval=interval, stop=stop))
    try:
        yield outcomes
    finally:
        stop.set()
        outcomes |= await asyncio.wait_for(worker, 15)  # less than a long poll lasts


def until(condition):
    return asyncio.to_thread(eventually, condition, within=20)


def test_it_waits_without_asking_again_and_wakes_for_a_decision(hitl_env, reviewer, open_requests):
    resumed = []
    one, other = (Workflow(name, lambda run: resumed.append(run.state)) for name in ("one", "other"))
    unloadable = Workflow("one", print, version=9).park("never", ASK)
    reviewer.approve(ref(unloadable.actions[0]))
    runs = [one.park(1, ASK), other.park(2, ASK), one.park(3, ASK)]

    async def scenario():
        async with working(one, other) as outcomes:
            for count, run in enumerate(runs, 1):
                await until(lambda: open_requests == ["/v1/work"] * 2)
                reviewer.reject(ref(run.actions[0]))
                await until(lambda count=count: len(resumed) == count)
        return outcomes

    assert asyncio.run(scenario()) == {"refused": 1, "completed": 3}
    assert (resumed, open_requests) == ([1, 2, 3], [])
    assert open_requests.all < 70


@one_database
def test_a_run_that_was_set_aside_is_tried_again_without_news(hitl_env, reviewer, monkeypatch):
    monkeypatch.setattr(_worker, "_AFTER_REFUSAL_S", 0.2)
    loads, resumed = iter([0, 1]), []
    flaky = Workflow("w", resumed.append, load=lambda state, run: 1 / next(loads))
    reviewer.reject(ref(flaky.park(0, ASK).actions[0]))

    async def scenario():
        async with working(flaky) as outcomes:
            await until(lambda: resumed)
        return outcomes

    assert asyncio.run(scenario()) == {"refused": 1, "completed": 1}


@one_database
def test_it_wakes_for_a_run_that_ends_on_the_server(hitl_env, agent, open_requests):
    told = []

    class Listening(Workflow):
        _wants_endings = True

        async def _tell_ending(self, io, run):
            told.append(agent.ok(f"/runs/{run.id}/ending", heard=True)["status"])
            return True

    run = agent.park_run(tell_ending=True)

    async def scenario():
        async with working(Listening("refunds", print)) as outcomes:
            await until(lambda: open_requests == ["/v1/work"])
            agent.ok(f"/runs/{run['id']}/cancel")
            await until(lambda: told)
        return outcomes

    assert (asyncio.run(scenario()), told) == ({"told": 1}, ["cancelled"])


@one_database
@pytest.mark.parametrize(
    ("waits", "lists", "looks"),
    [
        (None, [NO_RUNS], 4),  # a server of the first release
        ([DROP], [NO_RUNS], 4),
        ([{"mark": "m"}, HANG], [NO_RUNS, DROP, NO_RUNS], 3),
    ],
)
def test_it_looks_at_intervals_when_a_wait_or_a_look_fails(stub, waits, lists, looks):
    stub.on("GET runs", *lists)
    if waits:
        stub.on("GET work", *waits)

    async def scenario():
        async with working(Workflow("w", print, client=Client(retry_for=0)), interval=0.01):
            await until(lambda: len(stub.sent("GET runs")) >= looks)

    asyncio.run(scenario())


@one_database
def test_it_lists_runs_without_their_actions_and_loads_each_with_them(hitl_env, reviewer, monkeypatch):
    listed, list_runs = [], Api.list_runs

    async def noted(*arguments):
        listed.extend(runs := await list_runs(*arguments))
        return runs

    monkeypatch.setattr(Api, "list_runs", noted)
    workflow = Workflow("w", lambda run: run.state, load=lambda state, run: run.actions[0].status)
    run = workflow.park(0, ASK)
    reviewer.reject(ref(run.actions[0]))
    assert hitl.work(workflow, once=True) == {"completed": 1}
    assert ([one.actions for one in listed], reviewer.run(ref(run))["result_payload"]) == ([()], "rejected")


def test_it_lists_whole_runs_on_a_server_that_knows_no_other_way(stub):
    stub.on("GET runs", refusal(400, "invalid_request"), NO_RUNS)
    assert hitl.work(Workflow("w", print), once=True) == {}
    assert len(stub.sent("GET runs")) == 2


@one_database
def test_a_conversations_open_run_is_found_behind_a_short_page(hitl_env, agent):
    waiting = agent.park_run(conversation=key_of("chat"))
    large = agent.park_run(*[an_ask(payload="x" * 10**6, editable=None)] * 9, conversation=key_of("chat"))
    agent.ok(f"/runs/{large['id']}/cancel")
    assert len(agent.read("/runs")["items"]) == 1
    assert asyncio.run(Conversations("refunds", Client()).latest_run(ASYNC, "chat")).id == waiting["id"]


def test_the_wait_holds_until_there_is_other_work_than_was_seen(server, agent, reviewer, cast):
    run = agent.park_run(conversation="chat-1", tell_ending=True)
    theirs = server.api(cast.other_agent).park_run()
    idle = agent.read("/work", workflow="refunds")
    reviewer.approve(theirs["actions"][0])
    reviewer.approve(agent.park_run(workflow="other")["actions"][0])
    assert agent.read("/work", workflow="refunds", seen=idle["mark"], wait=0.1) == idle

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.read, "/work", workflow="refunds", seen=idle["mark"], wait=300)
        reviewer.approve(run["actions"][0])
        assert (idle["ready"], waiting.result(30)["ready"]) == (0, 1)

    agent.ok(f"/runs/{run['id']}/cancel")
    assert agent.read("/work")["endings"] == 1
    for wanted in ({"ending": "due"}, {"conversation": "chat-1"}):
        assert [one["conversation"] for one in agent.read("/runs", **wanted)["items"]] == ["chat-1"]
    assert [agent.post(f"/runs/{run['id']}/ending").status_code for _ in range(2)] == [200, 409]
    assert agent.read("/work")["endings"] == 0


@one_database
def test_a_target_may_be_opened_in_the_workers_loop(hitl_env, reviewer, tmp_path, monkeypatch, capsys):
    (tmp_path / "opened_late.py").write_text(
        "import asyncio, contextlib, hitl_client\n"
        "@contextlib.asynccontextmanager\n"
        "async def flows():\n"
        "    loop = asyncio.get_running_loop()\n"
        "    async def carry_on(run): return asyncio.get_running_loop() is loop\n"
        "    yield [hitl_client.Workflow('w', carry_on)]\n"
        "    print('closed')\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    run = Workflow("w", print).park(0, ASK)
    reviewer.reject(ref(run.actions[0]))
    assert [main(["worker", "opened_late:flows", mode]) for mode in ("--dry-run", "--once")] == [0, 0]
    assert capsys.readouterr().out == "w version 1 can load 1 of 1 waiting runs.\nclosed\nclosed\n"
    assert Client().get_run(run.id).result is True
