"""Processes that share one PostgreSQL and nothing else."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx2
import psutil
import pytest
from django.db import connection, transaction
from playwright.sync_api import expect

from approvals.db.fast_path import execute
from approvals.models import Action, Run
from hitl.server import supervisor
from tests.harness.cast import set_policies
from tests.harness.processes import Process, Server, hitl
from tests.harness.records import story
from tests.harness.waits import at_once, eventually

pytestmark = pytest.mark.postgres_only

LONG_WAIT_S, SOON_S = 50, 20  # what is answered soon was woken, and did not run out


@pytest.fixture
def meanwhile():
    """Starts a call that must wait, and returns its future once it has been seen to."""
    pool = ThreadPoolExecutor(8)

    def start(call, *arguments, **options):
        future = pool.submit(call, *arguments, **options)
        with pytest.raises(TimeoutError):
            future.result(timeout=0.5)
        return future

    yield start
    pool.shutdown(wait=False)


@pytest.fixture
def together():
    """Starts processes at the same moment, and stops them after the test."""
    with ExitStack() as stack:

        def start(*processes):
            for one in processes:
                stack.enter_context(closing(one)).start(wait=False)
            return [one.wait_until_ready() for one in processes]

        yield start


def worker(**options):
    return Process("worker", ready="The worker is running", **options)


def listeners(column="pid"):
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {column} FROM pg_stat_activity "
            "WHERE application_name = 'hitl-listener' AND datname = current_database()"
        )
        return cursor.fetchall()


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_decision_in_one_process_wakes_every_kind_of_waiter_in_another(server, agent, cast, meanwhile):
    action, run = cast.agent.park(dispatch=True), cast.agent.park_run()
    waits = [
        meanwhile(agent.get, f"/actions/{action.id}?wait={LONG_WAIT_S}"),
        meanwhile(agent.get, f"/runs/{run.id}?wait={LONG_WAIT_S}"),
        meanwhile(agent.post, f"/actions/claim?wait={LONG_WAIT_S}"),
        meanwhile(agent.post, f"/runs/resume?wait={LONG_WAIT_S}", json={"workflow": "refunds"}),
    ]
    for one in Action.objects.all():
        cast.reviewer.approve(one)

    seen = [wait.result(SOON_S).json()["status"] for wait in waits]
    assert seen[0] in {"approved", "executing"}
    assert seen[1] in {"ready", "running"}
    assert seen[2:] == ["executing", "running"]


def test_a_decision_in_one_process_reaches_a_browser_on_another(server, cast, visit):
    action = cast.agent.park()
    page = visit(server, cast.teammate, "/healthz")
    with page.expect_websocket() as opening:
        page.goto(f"/actions/{action.id}/")
    cast.agent.park(title="Parked elsewhere")
    expect(page.get_by_role("link", name="Parked elsewhere")).to_be_visible()  # so the socket is open

    with opening.value.expect_event("framereceived", lambda frame: '"changed"' in frame):
        cast.reviewer.reject(action, comment="Decided elsewhere")
    expect(page.get_by_text("Decided elsewhere").first).to_be_visible()


def test_a_decision_made_while_the_listener_is_cut_off_still_wakes_its_waiter(server, agent, cast, meanwhile):
    action = cast.agent.park()
    wait = meanwhile(agent.get, f"/actions/{action.id}?wait={LONG_WAIT_S}")
    assert listeners("pg_terminate_backend(pid, 5000)") == [(True,)]
    cast.reviewer.approve(action)
    assert wait.result(SOON_S).json()["status"] == "approved"


@pytest.mark.parametrize(("model", "path"), [(Action, "/actions/claim"), (Run, "/runs/resume")])
def test_work_is_not_passed_over_because_someone_else_had_it_locked(
    server, agent, cast, meanwhile, model, path
):
    offered = cast.agent.park(dispatch=True) if model is Action else cast.agent.park_run()
    cast.reviewer.approve(Action.objects.get())
    with transaction.atomic():  # as a repeated decision does: it locks, and changes nothing
        model.objects.select_for_update().get()
        body = {"workflow": "refunds"} if model is Run else {}
        wait = meanwhile(agent.post, f"{path}?wait={LONG_WAIT_S}", json=body)
    assert wait.result(SOON_S).json()["id"] == str(offered.id)


def test_no_deadline_fires_twice_with_several_workers(cast, together):
    set_policies(
        '[[policy]]\nname = "Brief"\ntimeout = "1s"\nescalate = [{ team = "Leads", timeout = "1s" }]'
    )
    together(worker(), worker())
    runs = [cast.agent.park_run() for _ in range(30)]
    for _ in range(90):
        cast.agent.park()

    eventually(lambda: not Action.objects.filter(status="pending").exists(), within=60)
    assert {tuple(story(one)) for one in Action.objects.all()} == {("created", "escalated", "expired")}
    assert {tuple(story(one)) for one in runs} == {("parked", "abandoned")}


def test_several_start_together_on_an_empty_database(new_database, together):
    started = together(Server(env=new_database), Server(env=new_database), worker(env=new_database))
    for server in started[:2]:
        assert server.api().get(f"{server.url}/readyz").status_code == 200
    assert not any("Traceback" in one.output for one in started)


def test_a_dead_child_is_replaced_and_none_outlives_a_parent_that_is_killed(start_server):
    server = start_server("--processes", 2, "--no-worker")
    parent = psutil.Process(server.process.pid)
    victim, survivor = parent.children()
    eventually(lambda: len(listeners()) == 2)
    before = set(listeners())

    victim.kill()
    eventually(lambda: set(listeners()) - before, within=90)
    children = parent.children()
    assert (len(children), survivor in children, victim in children) == (2, True, False)
    assert "starting another" in server.output
    assert server.api().get(f"{server.url}/readyz").status_code == 200

    server.kill()
    eventually(lambda: all(map(has_ended, children)), within=40)
    with pytest.raises(httpx2.TransportError):
        server.api().get(f"{server.url}/readyz")


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Only Linux pins processes")
def test_each_process_keeps_to_a_core_when_there_is_one_for_each(start_server):
    allowed = os.sched_getaffinity(0)
    two = sorted(allowed)[:2]
    os.sched_setaffinity(0, two)
    try:
        parent = psutil.Process(start_server("--processes", 2, "--no-worker").process.pid)
        assert sorted(child.cpu_affinity() for child in parent.children()) == [two[:1], two[-1:]]
        assert supervisor.cores_for(3) == [None] * 3
    finally:
        os.sched_setaffinity(0, allowed)


def test_it_works_behind_pgbouncer_given_a_direct_url_for_listening(
    pooled_url, start_server, cast, meanwhile
):
    server = start_server(env={"DATABASE_URL": pooled_url, "HITL_LISTEN_URL": os.environ["DATABASE_URL"]})
    agent, reviewer = server.api(cast.agent), server.api(cast.reviewer)

    def whole_life():
        for _ in range(5):
            action = reviewer.approve(agent.park(), edited={"payload.amount": 7})
            claim = agent.ok(f"/actions/{action['id']}/claim")["claim"]
            done = agent.ok(f"/actions/{action['id']}/result", status="executed", claim_id=claim["id"])
        return done["status"], done["payload"]["amount"]

    assert set(at_once([whole_life] * 8)) == {("executed", 7)}
    assert agent.action(agent.park(expires_in=1), wait=SOON_S)["status"] == "expired"
    action = cast.agent.park()
    wait = meanwhile(agent.get, f"/actions/{action.id}?wait={LONG_WAIT_S}")
    cast.reviewer.approve(action)
    assert wait.result(SOON_S).json()["status"] == "approved"
    assert "out of reach" not in server.output


def test_behind_pgbouncer_with_no_url_for_listening_it_refuses_to_serve_and_says_why(pooled_url):
    done = hitl("serve", "--port", 0, env={"DATABASE_URL": pooled_url}, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert "Set HITL_LISTEN_URL" in done.stderr


def test_statements_are_prepared_on_a_direct_connection_and_never_through_a_pooler(pooled_url):
    def prepared(port):
        settings = connection.settings_dict | {"PORT": port, "OPTIONS": {}}
        with closing(type(connection.copy())(settings, alias="other")) as other:
            return execute("SELECT count(*) FROM pg_prepared_statements WHERE name <> %s", [""], other)

    assert prepared(connection.settings_dict["PORT"]) == [(1,)]
    assert prepared(httpx2.URL(pooled_url).port) == [(0,)]
