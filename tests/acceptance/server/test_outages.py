"""A database that is gone, or full, gives a clear 503, and the server recovers by itself."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from django.db import connection

from approvals.db.transactions import unit_of_work
from approvals.models import Action
from tests.harness.api import an_ask
from tests.harness.postgres import Cluster
from tests.harness.processes import Server, hitl
from tests.harness.records import refused
from tests.harness.waits import at_once, eventually


@pytest.mark.postgres_only
def test_while_postgresql_is_down_all_get_a_prompt_503_and_it_recovers_within_seconds():
    with Cluster() as cluster, ThreadPoolExecutor(1) as pool:
        env = {"DATABASE_URL": cluster.create_database("hitl")}
        key = hitl("key", "add", "--agent", "bot", env=env).stdout.strip()
        with closing(Server(env=env)) as server:
            agent = server.start().api(key)
            action = agent.park()
            wait = pool.submit(agent.action, action, wait=50)
            with pytest.raises(TimeoutError):
                wait.result(timeout=0.5)

            cluster.stop("immediate")
            began = time.monotonic()
            answers = at_once([lambda: agent.post("/actions", json=an_ask())] * 100)
            assert time.monotonic() - began < 10  # not a time-out each, four at a time
            assert {
                (one.status_code, one.headers["Retry-After"], one.json()["error"]) for one in answers
            } == {(503, "1", "unavailable")}
            assert agent.get(f"{server.url}/readyz").status_code == 503
            assert agent.get(f"{server.url}/healthz").status_code == 200

            cluster.start()
            eventually(lambda: agent.get(f"{server.url}/readyz").status_code == 200, within=10)
            assert [one["id"] for one in agent.read("/actions")["items"]] == [action["id"]]
            assert agent.action(agent.park(expires_in=1), wait=20)["status"] == "expired"
            agent.ok(f"/actions/{action['id']}/cancel")
            assert wait.result(20)["closed_reason"] == "cancelled"
            assert "Traceback" not in server.output


@pytest.mark.one_database
def test_a_disk_that_takes_no_more_gives_a_clear_503_and_no_damage(start_server, cast):
    with connection.cursor() as cursor:  # earlier tests may have left the files larger than any request
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    server = start_server()
    agent, reviewer = server.api(cast.agent), server.api(cast.reviewer)
    kept = [agent.park()]
    files = Path(connection.settings_dict["NAME"]).parent.glob("hitl.sqlite3*")
    room = max(file.stat().st_size for file in files) + 1_000_000
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))

    for _ in range(1000):
        answer = agent.post("/actions", json=an_ask(preview="x" * 90_000))
        if answer.status_code != 201:
            break
        kept.append(answer.json())
    assert (answer.status_code, answer.headers["Retry-After"], answer.json()["error"]) == (
        503,
        "30",
        "disk_full",
    )
    too_large_to_spool = agent.post("/runs", content=b" " * (room + 1))
    assert (too_large_to_spool.status_code, too_large_to_spool.json()["error"]) == (503, "disk_full")
    assert reviewer.action(kept[-1]) == kept[-1]

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert reviewer.approve(kept[0])["status"] == "approved"
    assert {str(one) for one in Action.objects.values_list("id", flat=True)} == {one["id"] for one in kept}
    with connection.cursor() as cursor:
        assert cursor.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    hitl("audit", "verify")
    assert "Traceback" not in server.output


@pytest.mark.one_database
def test_sqlites_own_word_for_a_full_disk_is_understood(cast):
    cast.agent.park()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA max_page_count = 1")  # no more than it has
    try:
        with refused(503, "disk_full", "disk is full"), unit_of_work():
            cast.agent.park(preview="x" * 90_000)
    finally:
        connection.close()
    assert Action.objects.count() == 1
    assert cast.agent.park(preview="x" * 90_000).is_pending
