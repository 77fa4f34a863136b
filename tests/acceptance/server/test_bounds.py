"""Each limit gets a quick refusal, from a server whose memory is watched."""

import json
import socket
import sys
import time
import zlib
from contextlib import ExitStack

import psutil
import pytest
from django.db import connection

from approvals import limits
from tests.harness.api import an_ask
from tests.harness.waits import eventually

MIB = limits.MIB


def begin(server, head):
    line = socket.create_connection(("127.0.0.1", server.port), timeout=40)
    line.sendall(head.replace("\n", "\r\n").encode())
    return line


def answer(line):
    with line.makefile("rb") as reader:
        status = int(reader.readline().split()[1])
        headers = dict(header.decode().lower().split(": ", 1) for header in iter(reader.readline, b"\r\n"))
        return status, json.loads(reader.read(int(headers["content-length"]))), headers


def wait_on(server, key, action):
    return begin(
        server, f"GET /v1/actions/{action['id']}?wait=60 HTTP/1.1\nHost: x\nAuthorization: Bearer {key}\n\n"
    )


def with_constants(*assignments):
    """The real command, with limits lowered so that a test can reach them."""
    setup = "import hitl.cli, approvals.limits as limits; " + "; ".join(assignments)
    return (sys.executable, "-c", f"{setup}; hitl.cli.main()")


@pytest.mark.one_database
def test_a_body_over_the_limit_is_refused_without_being_held(server, agent):
    process = psutil.Process(server.process.pid)
    before = process.memory_info().rss

    with begin(server, f"POST /v1/actions HTTP/1.1\nHost: x\nContent-Length: {500 * MIB}\n\n") as declared:
        assert answer(declared)[0] == 413

    with begin(server, "POST /v1/actions HTTP/1.1\nHost: x\nTransfer-Encoding: chunked\n\n") as chunked:
        for _ in range(21):
            chunked.sendall(b"100000\r\n" + b" " * MIB + b"\r\n")
        assert answer(chunked)[1]["error"] == "too_large"

    zipper = zlib.compressobj(1, wbits=31)
    bomb = b"".join(zipper.compress(b" " * MIB) for _ in range(300)) + zipper.flush()
    assert agent.post("/actions", content=bomb, headers={"Content-Encoding": "gzip"}).status_code == 413
    assert agent.post("/actions", content=b" " * (21 * MIB)).status_code == 413
    assert process.memory_info().rss - before < 100 * MIB


@pytest.mark.one_database
def test_slow_senders_surplus_waits_and_surplus_requests_are_refused(start_server, cast):
    program = with_constants("limits.OPEN_WAITS = 3", "limits.SENDING_S = 1")
    server = start_server(program=program, env={"HITL_RATE_LIMIT": "8"})
    agent = server.api(cast.agent)
    action = agent.park()
    with ExitStack() as lines:
        slow = lines.enter_context(
            begin(server, "POST /v1/actions HTTP/1.1\nHost: x\nContent-Length: 9\n\n{")
        )
        waits = [lines.enter_context(wait_on(server, cast.agent.key, action)) for _ in range(5)]
        assert answer(slow)[0] == 408
        server.api(cast.reviewer).approve(action)
        answers = sorted(map(answer, waits), key=lambda one: one[0])
    assert [status for status, *_ in answers] == [200, 200, 200, 429, 429]
    assert "retry-after" in answers[-1][2]

    statuses = [
        agent.post("/actions", json=an_ask()) for _ in range(3)
    ]  # a wait counts once, however often it wakes
    assert [response.status_code for response in statuses] == [201, 201, 429]
    assert 0 < int(statuses[-1].headers["Retry-After"]) <= 60


def test_waiters_hold_no_threads_or_connections(server, agent, reviewer, cast):
    action = agent.park()
    with ExitStack() as lines:
        waits = [lines.enter_context(wait_on(server, cast.agent.key, action)) for _ in range(300)]
        assert [agent.park()["status"] for _ in range(20)] == ["pending"] * 20
        assert psutil.Process(server.process.pid).num_threads() <= 40
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
                assert cursor.fetchone()[0] <= 12 + connection.pool.get_stats()["pool_size"]
        reviewer.approve(action)
        assert {answer(line)[1]["status"] for line in waits} == {"approved"}


def test_sigterm_answers_waiters_and_finishes_a_request_that_is_still_arriving(start_server, cast):
    server = start_server()
    action = server.api(cast.agent).park()
    body = json.dumps(an_ask())
    head = f"POST /v1/actions HTTP/1.1\nHost: x\nAuthorization: Bearer {cast.agent.key}\n"
    head += f"Content-Length: {len(body)}\n\n"
    with wait_on(server, cast.agent.key, action) as waiter, begin(server, head) as sender:
        server.api(cast.agent).read("/me")
        server.process.terminate()
        assert answer(waiter)[1]["status"] == "pending"
        time.sleep(0.2)
        sender.sendall(body.encode())
        assert answer(sender)[0] == 201
    eventually(lambda: server.process.poll() is not None)
    assert (server.process.returncode, "Traceback" in server.output) == (0, False)


@pytest.mark.one_database
def test_a_query_as_curl_sends_it_and_daphnes_own_header_do_no_harm(server, agent, cast):
    action = agent.park(title="Un café")
    head = f"GET /v1/actions?q=café HTTP/1.1\nHost: x\nAuthorization: Bearer {cast.agent.key}\n"
    with begin(server, f"{head}Daphne-Root-Path: é\n\n") as line:
        assert [found["id"] for found in answer(line)[1]["items"]] == [action["id"]]


@pytest.mark.one_database
def test_sigterm_is_not_held_up_by_pages_whose_readers_have_left(start_server):
    server = start_server()
    lines = [begin(server, "GET /login/ HTTP/1.1\nHost: 127.0.0.1\n\n") for _ in range(100)]
    assert server.api().get("/me").status_code == 401  # by now the server has read them
    for line in lines:
        line.close()
    assert server.stop() == 0
