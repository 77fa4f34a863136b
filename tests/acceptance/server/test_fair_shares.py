"""One agent's large or many requests, and everyone else's, through Daphne."""

import gzip
import json
import select
import socket
import threading
from contextlib import ExitStack

import httpx2
import psutil
import pytest

from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from approvals.limits import MIB
from approvals.models import Action
from tests.acceptance.server.test_bounds import answer, begin, wait_on, with_constants
from tests.acceptance.web.protocols.support import post, request, tool_call
from tests.harness.api import a_run, an_ask
from tests.harness.waits import eventually

LARGE = "x" * 300_000


def posting(server, key, path, body):
    head = f"POST {path} HTTP/1.1\nHost: localhost\nAuthorization: Bearer {key}\nAccept: application/json\n"
    line = begin(server, f"{head}A2A-Version: 1.0\nContent-Length: {len(body)}\n\n")
    line.sendall(body)
    return line


def answered(lines):
    return select.select(lines, [], [], 0)[0]


def children(server):
    return psutil.Process(server.process.pid).children()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.one_database
def test_an_agent_whose_costly_requests_never_end_holds_up_only_those(start_server, cast):
    server = start_server(program=with_constants("limits.OPEN_BYTES = 100 * limits.MIB"))
    noisy, quiet = server.api(cast.agent), server.api(cast.other_agent)
    action = noisy.park(preview=LARGE)
    server.api(cast.reviewer).approve(action)
    claim = noisy.ok(f"/actions/{action['id']}/claim")["claim"]
    [child] = children(server)
    child.suspend()
    try:
        with ExitStack() as stack:

            def send(path, body):  # each under a key of its own
                key = people.issue_key(cast.agent.agent, actor=COMMAND_LINE)[1]
                return stack.enter_context(posting(server, key, path, body))

            before = psutil.Process(server.process.pid).memory_info().rss
            padded = json.dumps(an_ask()).encode().ljust(19 * MIB)
            lines = [send("/v1/actions", padded) for _ in range(5)]
            lines.append(send("/v1/actions", gzip.compress(padded, 1)))
            [refused] = eventually(lambda: answered(lines))
            status, error, headers = answer(refused)
            assert (status, error["error"], "retry-after" in headers) == (429, "rate_limited", True)
            lines.remove(refused)
            for path in ("/mcp", "/a2a"):
                assert answer(send(path, padded))[0] == 429
            assert psutil.Process(server.process.pid).memory_info().rss - before < 70 * MIB

            assert quiet.park()["status"] == quiet.park(preview=LARGE)["status"] == "pending"
            assert quiet.get(f"{server.url}/readyz").status_code == 200
            noisy.ok(f"/actions/{action['id']}/renew", claim_id=claim["id"])
            noisy.ok(f"/actions/{action['id']}/result", claim_id=claim["id"], status="executed")
            assert not answered(lines)

            child.kill()
            assert sorted(answer(line)[0] for line in lines) == [201, 201, 201, 201, 503]
    finally:
        if not has_ended(child):
            child.kill()

    [survivor] = children(server)
    server.kill()
    eventually(lambda: has_ended(survivor))


@pytest.mark.one_database
def test_the_wait_for_a_child_has_an_end(start_server, cast):
    server = start_server(program=with_constants("limits.COSTLY_REQUEST_S = 0"))
    refused = server.api(cast.agent).post("/actions", json=an_ask(preview=LARGE))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert not children(server)


def test_a_costly_request_wakes_waiters_is_logged_and_counts_once(start_server, cast):
    server = start_server(env={"HITL_RATE_LIMIT": "3", "HITL_ACCESS_LOG": "1"})
    action = cast.agent.park()
    with wait_on(
        server, people.issue_key(cast.agent.agent, actor=COMMAND_LINE)[1], {"id": action.id}
    ) as waiter:
        waiter.settimeout(30)  # of the 60 s that it would wait if nothing woke it
        agent = server.api(cast.agent)
        agent.park(revises=str(action.id), preview=LARGE)
        assert answer(waiter)[1]["closed_reason"] == "revised"
    [child] = children(server)
    assert [agent.post("/actions", json=an_ask(preview=LARGE)).status_code for _ in range(3)] == [
        201,
        201,
        429,
    ]
    assert server.output.count("POST /v1/actions 201") == 3
    assert (server.stop(), has_ended(child)) == (0, True)


@pytest.mark.one_database
def test_costly_requests_arrive_whole_by_every_route(server, cast):
    key, payload = cast.agent.key, list(range(6000))
    ask = an_ask(payload=payload, editable=[])
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": json.dumps(ask)}]}
    assert "result" in post(server, "/mcp", key, tool_call("push_action", **ask)).json()
    assert "result" in post(server, "/a2a", key, request("SendMessage", message=message)).json()
    chunks = iter([b" " * MIB, json.dumps(ask).encode()])
    assert server.api(key).post("/actions", content=chunks).json()["payload"] == payload
    assert [action.asked.payload for action in Action.objects.all()] == [payload] * 3


@pytest.mark.one_database
def test_a_child_answers_mcp_and_a2a_about_a_large_action_once_the_wait_is_over(start_server, cast):
    server, key = start_server(), cast.agent.key
    small, large = cast.agent.park(), cast.agent.park(context={"data": LARGE})

    def awaited(action, seconds):
        call = tool_call("await_decision", action_id=str(action.id), timeout_s=seconds)
        return post(server, "/mcp", key, call).json()["result"]["structuredContent"]

    assert (awaited(small, 0)["status"], children(server)) == ("pending", [])
    threading.Timer(0.5, server.api(cast.reviewer).approve, [{"id": large.id}]).start()
    answered = awaited(large, 10)
    assert (answered["status"], answered["context"]["data"]) == ("approved", LARGE)

    [child] = children(server)
    child.kill()
    eventually(lambda: has_ended(child))
    task = post(server, "/a2a", key, request("GetTask", id=str(large.id))).json()["result"]
    assert task["status"]["state"] == "TASK_STATE_COMPLETED"
    assert [one for one in children(server) if one != child]


@pytest.mark.one_database
def test_strangers_and_slow_readers_are_held_to_little(start_server, cast):
    server = start_server(
        program=with_constants("limits.UNREAD_BYTES = limits.MIB", "limits.OPEN_WAITS = 100")
    )
    for path in ("/v1/actions", "/mcp", "/a2a"):
        assert post(server, path, "wrong", LARGE).status_code == 401
    assert httpx2.post(f"{server.url}/", data={"name": LARGE}, verify=False).status_code == 413
    assert not children(server)

    run = cast.agent.park_run(checkpoint=LARGE * 50)
    slow, quiet = server.api(cast.agent), server.api(cast.other_agent)
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", server.port))
        head = f"GET /v1/runs/{run.id}/checkpoint HTTP/1.1\r\nHost: x\r\n"
        reader.sendall(f"{head}Authorization: Bearer {cast.agent.key}\r\n\r\n".encode())
        eventually(lambda: answered([reader]))
        with posting(server, cast.agent.key, "/v1/runs", json.dumps(a_run()).encode()) as held_back:
            quiet.park()
            assert slow.post(f"/runs/{run.id}/renew", json={"claim_id": "x" * 16}).status_code == 409
            assert not answered([held_back])
            reader.close()
            assert answer(held_back)[0] == 201

    with ExitStack() as stack:
        action = slow.park()
        waits = [stack.enter_context(wait_on(server, cast.agent.key, action)) for _ in range(101)]
        assert answer(eventually(lambda: answered(waits))[0])[1]["error"] == "too_many_waits"
        assert quiet.action(quiet.park(), wait=0.05)["status"] == "pending"
