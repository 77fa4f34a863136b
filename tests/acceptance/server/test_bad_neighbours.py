"""A process that stops, dies or has the wrong time, or a connection that goes silent, stops no other."""

import os
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

import httpx2
import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from approvals.models import Action, Event, Wakeup
from tests.harness.api import an_ask
from tests.harness.browser import session_cookie
from tests.harness.waits import at_once, eventually

pytestmark = pytest.mark.postgres_only

_PREAMBLE = (
    "import os, signal, django; os.environ['DJANGO_SETTINGS_MODULE'] = 'hitl.settings'; django.setup()"
)
# Each is `hitl` with one accident arranged.
STOPS_BEFORE_COMMITTING = """
from approvals.lifecycle.change import Change
save = Change.save
Change.save = lambda change: (save(change), signal.raise_signal(signal.SIGSTOP))
"""
DIES_AFTER_COMMITTING = """
from approvals.realtime.wakeups import relay
relay._committed = lambda *_: signal.raise_signal(signal.SIGKILL)
"""
HAS_THE_WRONG_TIME = "import time, time_machine; time_machine.travel(time.time() + {}).start()"


def hitl_that(accident):
    return sys.executable, "-c", f"{_PREAMBLE}\n{accident}\nfrom hitl import cli; cli.main()"


def sql(statement):
    options = {"application_name": "test", "options": "-c default_transaction_read_only=off"}
    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, **options) as other:
        cursor = other.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def database_default(name, value):
    alter = f'ALTER DATABASE "{connection.settings_dict["NAME"]}"'
    sql(f"{alter} SET {name} = '{value}'")
    try:
        yield
    finally:
        sql(f"{alter} RESET {name}")
        connection.close()
        connection.pool.drain()


def sessions(column, condition):
    query = f"SELECT {column} FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    return [value for [value] in sql(query)]


def test_behind_pgbouncer_a_paused_servers_lock_holds_up_only_its_row_and_not_for_long(
    pooled_url, start_server, cast
):
    env = {"DATABASE_URL": pooled_url, "HITL_LISTEN_URL": os.environ["DATABASE_URL"]}
    paused = start_server(
        "--no-worker", program=hitl_that(STOPS_BEFORE_COMMITTING), env=env | {"HITL_DATABASE_TIMEOUT": "6"}
    )
    healthy = start_server(env=env | {"HITL_DATABASE_TIMEOUT": "6"})
    agent, action = healthy.api(cast.agent), cast.agent.park()
    cancel = f"/actions/{action.id}/cancel"
    with ThreadPoolExecutor(9) as pool:
        try:
            first = pool.submit(paused.api(cast.agent).post, cancel)
            eventually(lambda: sessions("pid", "state = 'idle in transaction' AND backend_xid IS NOT NULL"))
            blocked = [pool.submit(agent.post, cancel) for _ in range(8)]
            time.sleep(0.3)
            assert agent.park()["status"] == "pending"
            assert not any(one.done() for one in blocked)
            refused = blocked[0].result()
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
            approve = {"json": {"verdict": "approve"}}
            decide = f"/actions/{action.id}/decision"
            eventually(lambda: healthy.api(cast.reviewer).post(decide, **approve).status_code != 503)
        finally:
            paused.process.send_signal(signal.SIGCONT)
        assert first.result().status_code == 503  # its change was undone, and it does not say otherwise
    assert Event.objects.filter(chain=action.id).count() == Action.objects.get(id=action.id).chain_length > 1


def test_posts_that_wait_for_a_lock_leave_the_desk_readable(server, cast):
    action, token = cast.agent.park(), "t" * 32
    cookies = dict([session_cookie(cast.reviewer), ("hitl_csrf", token)])
    with (
        httpx2.Client(
            base_url=server.url, cookies=cookies, headers={"X-CSRFToken": token}, timeout=30
        ) as desk,
        ThreadPoolExecutor(6) as pool,
        psycopg.connect(os.environ["DATABASE_URL"]) as other,
    ):
        other.execute("SELECT FROM approvals_action FOR UPDATE")
        posts = [pool.submit(desk.post, f"/actions/{action.id}/assign/") for _ in range(6)]
        eventually(lambda: len(sessions("pid", "wait_event_type = 'Lock'")) >= 3)
        assert desk.get("/").status_code == 200
        assert not any(one.done() for one in posts)


def test_a_wake_up_outlives_a_sender_that_dies_after_its_commit(start_server, cast):
    dying = start_server("--no-worker", program=hitl_that(DIES_AFTER_COMMITTING))
    agent, action = start_server().api(cast.agent), cast.agent.park()
    with ThreadPoolExecutor(1) as pool:
        wait = pool.submit(agent.get, f"/actions/{action.id}?wait=50")
        time.sleep(0.5)
        with pytest.raises(Exception, match=r"disconnected|reset"):
            dying.api(cast.reviewer).post(f"/actions/{action.id}/decision", json={"verdict": "approve"})
        assert wait.result(15).json()["status"] == "approved"
    eventually(lambda: not Wakeup.objects.exists())


@pytest.mark.parametrize("skew_s", [7200, -600])
def test_a_server_with_the_wrong_time_goes_by_the_databases_and_says_so(start_server, cast, skew_s):
    # The slow one has no worker, so that only the decision itself can notice the deadline.
    words = ["--no-worker"] * (skew_s < 0)
    waiting, key = cast.agent.park(expires_in=3600), cast.agent.key
    sql("UPDATE approvals_key SET expires_at = now() + interval '1 hour'")
    server = start_server(*words, program=hitl_that(HAS_THE_WRONG_TIME.format(skew_s)))
    agent = server.api(key)

    brief = agent.park(expires_in=1)
    time.sleep(1.1)
    late = server.api(cast.reviewer).post(f"/actions/{brief['id']}/decision", json={"verdict": "approve"})
    assert (late.status_code, late.json()["closed_reason"]) == (409, "timeout")
    assert agent.action({"id": waiting.id})["status"] == "pending"
    after = cast.agent.park()
    assert [one["id"] for one in agent.read("/actions")["items"]] == [
        str(after.id),
        brief["id"],
        str(waiting.id),
    ]
    assert all(abs(one.at - timezone.now()) < timedelta(minutes=2) for one in Event.objects.all())

    [warning] = agent.get(f"{server.url}/readyz").json()["warnings"]
    seconds, direction = re.search(r"([\d,]+) s (ahead|behind)", warning).groups()
    assert int(seconds.replace(",", "")) == pytest.approx(abs(skew_s), abs=30)
    assert direction == ("ahead" if skew_s > 0 else "behind")
    assert "the database's, which hitl goes by" in server.output


def test_loops_on_silent_connections_show_as_stalled_and_recover(start_server, cast):
    url = f"{os.environ['DATABASE_URL']}?application_name=doomed"
    server = start_server(env={"DATABASE_URL": url, "HITL_DATABASE_TIMEOUT": "2"})
    agent = server.api(cast.agent)
    # A backend that is stopped still has its bytes acknowledged, so TCP notices nothing.
    silenced = sessions("pid", "application_name IN ('doomed', 'hitl-listener') AND state = 'idle'")
    try:
        for pid in silenced:
            os.kill(pid, signal.SIGSTOP)
        eventually(lambda: "has stalled" in agent.get(f"{server.url}/readyz").text)
        action = cast.agent.park(expires_in=1)
        eventually(lambda: Action.objects.get(id=action.id).status == "expired", within=30)
        eventually(lambda: agent.get(f"{server.url}/readyz").json() == {"status": "ready"}, within=30)
    finally:
        for pid in silenced:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
    assert "gone silent" in server.output
    assert "Traceback" not in server.output


def test_a_read_only_database_is_read_and_refuses_writes_with_503(start_server, cast, visit):
    action = cast.agent.park()
    server = start_server(env={"DATABASE_URL": f"{os.environ['DATABASE_URL']}?application_name=doomed"})
    page = visit(server, cast.admin, "/admin/auth/group/add/")
    agent = server.api(cast.agent)
    with database_default("default_transaction_read_only", "on"):
        sessions("pg_terminate_backend(pid, 5000)", "application_name = 'doomed'")
        eventually(lambda: agent.get(f"/actions/{action.id}").status_code == 200)
        refused = agent.post("/actions", json=an_ask())
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "read-only" in refused.json()["message"]
        assert page.request.get(f"{server.url}/actions/{action.id}/").status == 200
        page.fill("#id_name", "Night shift")
        with page.expect_response(lambda response: response.request.method == "POST") as saving:
            page.click("[name=_save]")
        assert saving.value.status == 503
    eventually(lambda: agent.post("/actions", json=an_ask()).status_code == 201)
    assert "Traceback" not in server.output


def test_a_stricter_default_isolation_causes_no_503(start_server, cast):
    action = cast.agent.park()
    with database_default("default_transaction_isolation", "repeatable read"):
        agent = start_server().api(cast.agent)
        said = at_once([lambda: agent.post(f"/actions/{action.id}/comments", json={"body": "Hello"})] * 16)
    assert {one.status_code for one in said} == {201}
