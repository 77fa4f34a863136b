import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

import httpx2
import pytest

from tests.harness.processes import Server, hitl
from tests.harness.waits import eventually


def test_kill_9_loses_nothing_acknowledged_and_missed_deadlines_fire_once(start_server, cast):
    server = start_server()
    agent, reviewer = server.api(cast.agent), server.api(cast.reviewer)
    acknowledged = {}

    def work():
        with suppress(httpx2.TransportError):
            for _ in range(2000):
                run = agent.park_run()
                acknowledged[run["id"]] = None
                acknowledged[run["id"]] = reviewer.approve(run["actions"][0], edited={"payload.amount": 7})[
                    "decision"
                ]

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work) for _ in range(4)]
        eventually(lambda: len(acknowledged) >= 30)
        brief = agent.park(expires_in=1)
        server.kill()
        assert [worker.result() for worker in workers] == [None] * 4
    time.sleep(1)
    server.start()

    for run_id, decision in acknowledged.items():
        assert agent.read(f"/runs/{run_id}/checkpoint")["checkpoint"] == {"step": 1}
        assert decision in (None, agent.read(f"/runs/{run_id}")["actions"][0]["decision"])
    assert agent.action(brief, wait=20)["status"] == "expired"
    assert len(agent.read(f"/actions/{brief['id']}/history")["items"]) == 2


@pytest.mark.one_database
def test_after_a_command_or_a_clean_stop_the_sqlite_file_alone_holds_everything(new_database, tmp_path):
    def rows_in_a_copy(table):
        copy = shutil.copy(tmp_path / "data/hitl.sqlite3", tmp_path / table)
        with closing(sqlite3.connect(copy)) as database:
            return database.execute(f"SELECT count(*) FROM approvals_{table}").fetchone()[0]

    key = hitl("key", "add", "--agent", "bot", env=new_database).stdout.strip()
    assert rows_in_a_copy("key") == 1
    with closing(Server(env=new_database)) as server:
        server.start().api(key).park()
    assert rows_in_a_copy("action") == 1


@pytest.mark.one_database
def test_sqlite_is_for_one_server_and_says_why(server):
    for words, reason in [
        (["serve", "--port", 0], "Another server is using"),
        (["serve", "--port", 0, "--processes", 2], "needs PostgreSQL"),
        (["worker"], "needs PostgreSQL"),
        (["serve", "--port", server.port], "Address already in use"),
    ]:
        done = hitl(*words, check=False)
        assert (done.returncode, reason in done.stderr, done.stderr.count("\n")) == (1, True, 1), done.stderr


@pytest.mark.one_database
def test_clients_that_keep_asking_on_open_connections_do_not_hold_up_a_stop(start_server, cast):
    server = start_server()
    key, asking = {"Authorization": f"Bearer {cast.agent.key}"}, []

    def ask_until_refused():
        with closing(HTTPConnection("127.0.0.1", server.port)) as line, suppress(OSError, HTTPException):
            while True:
                line.request("POST", "/v1/actions/claim?wait=30", headers=key)
                asking.append(line)
                line.getresponse().read()

    with ThreadPoolExecutor(30) as pool:
        for _ in range(30):
            pool.submit(ask_until_refused)
        eventually(lambda: len(asking) == 30)
        assert server.stop() == 0
    assert len(asking) <= 60
