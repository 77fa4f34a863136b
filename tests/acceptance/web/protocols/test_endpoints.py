"""What /mcp and /a2a have in common."""

import asyncio
import gzip
import json
import sys
import time

import httpx2
import pytest
from django.conf import settings
from django.db import OperationalError
from django.urls import reverse

from approvals import lifecycle, limits
from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Key
from approvals.realtime import long_poll
from approvals.security import access
from approvals.web import protocols
from tests.acceptance.web.protocols.support import events, meanwhile, post, request, streaming, tool_call
from tests.harness.api import an_ask
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database
each_protocol = pytest.mark.parametrize("path", ["/mcp", "/a2a"])

LISTING = {"/mcp": request("tools/list"), "/a2a": request("ListTasks")}


def waiting_for(path, action_id):
    if path == "/mcp":
        return tool_call("await_decision", action_id=str(action_id), timeout_s=3600)
    return request("SubscribeToTask", id=str(action_id))


class InProcess:
    """One request straight to the application, where the test can reach what it does."""

    def __init__(self, path, key, body):
        self.sent = []
        self._arriving = asyncio.Queue()
        self._arriving.put_nowait({"type": "http.request", "body": json.dumps(body).encode()})
        headers = {
            "host": "localhost",
            "authorization": f"Bearer {key}",
            "accept": "application/json, text/event-stream",
            "a2a-version": "1.0",
        }
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b""}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        self.task = asyncio.create_task(protocols.application(scope, self._arriving.get, self._send))

    async def _send(self, event):
        self.sent.append(event)

    def leave(self):
        self._arriving.put_nowait({"type": "http.disconnect"})

    async def answer(self):
        await asyncio.wait_for(self.task, 60)
        body = b"".join(event.get("body", b"") for event in self.sent).decode()
        return self.sent[0]["status"], dict(self.sent[0]["headers"]), body


def call(*arguments):
    async def once():
        return await InProcess(*arguments).answer()

    return asyncio.run(once())


async def until_waits_are(count):
    async with asyncio.timeout(60):
        while long_poll.open_waits() != count:
            await asyncio.sleep(0.02)


@each_protocol
def test_the_key_is_checked_before_anything_else(server, cast, path):
    for key in (None, "wrong"):
        refused = post(server, path, key, "not json", Host="elsewhere.example")
        assert (refused.status_code, refused.json()["error"]) == (401, "unauthorized")
        assert refused.headers["WWW-Authenticate"] == "Bearer"
    assert post(server, path, cast.reviewer.key, LISTING[path]).status_code == 403


@each_protocol
def test_bodies_are_read_as_the_api_reads_them(server, key, path):
    body = json.dumps(LISTING[path])
    for form in (gzip.compress(body.encode()), body.encode("utf-16")):
        assert "result" in post(server, f"{path}/", key, form).json()
    for flawed, code in [("{", -32700), (f"[{body}]", -32600), ('{"id":1,"id":2}', -32600), ("NaN", -32600)]:
        refused = post(server, path, key, flawed)
        assert (refused.status_code, refused.json()["error"]["code"]) == (400, code)
    assert post(server, path, key, LISTING[path] | {"padding": "x" * limits.MIB}).status_code == 413
    assert server.api(key).get(server.url + path).status_code == 405


@each_protocol
def test_an_odd_envelope_gets_an_error_and_no_crash(server, key, path):
    for method in ("tools/call", "SendMessage", "GetTask", "message/send", "\ud83d"):
        for params in (None, [], {"id": 1}, {"name": "\ud83d", "arguments": []}, {"message": {"parts": [1]}}):
            answer = post(
                server, path, key, {"jsonrpc": "2.0", "id": "\ud83d", "method": method, "params": params}
            )
            assert answer.status_code < 500
            assert answer.json()["error"]["code"] != -32603, answer.text


def test_hosts_and_the_card_follow_the_base_url_and_keys_are_limited(start_server, cast):
    base = "https://review.example.com/hitl"
    server = start_server(env={"HITL_BASE_URL": base, "HITL_RATE_LIMIT": "6"})
    card = server.api().get(f"{server.url}/hitl/.well-known/agent-card.json").json()
    assert {one["url"] for one in card["supportedInterfaces"]} == {f"{base}/a2a"}
    for path, body in LISTING.items():
        ours = {"Host": "review.example.com", "Origin": "https://review.example.com"}
        assert "result" in post(server, f"/hitl{path}", cast.agent.key, body, **ours).json()
        wrong = post(server, path, cast.agent.key, body, Host="elsewhere.example")
        assert (wrong.status_code, base in wrong.json()["message"]) == (421, True)
        assert post(server, path, cast.agent.key, body, Origin="https://elsewhere.example").status_code == 403
    for path, body in LISTING.items():
        limited = post(server, path, cast.agent.key, body)
        assert (limited.status_code, "Retry-After" in limited.headers) == (429, True)


def test_long_waits_are_kept_alive_and_are_answered_when_the_server_stops(start_server, cast):
    server, key = start_server(), cast.agent.key
    action = server.api(key).park()
    wait, with_progress = waiting_for("/mcp", action["id"]), waiting_for("/mcp", action["id"])
    with_progress["params"]["_meta"] = {"progressToken": "p"}
    with (
        streaming(server, "/mcp", key, with_progress) as stream,
        streaming(server, "/a2a", key, waiting_for("/a2a", action["id"])) as task,
        streaming(server, "/mcp", key, wait) as plain,
    ):
        assert next(plain) == ""
        assert next(events(stream))["method"] == "notifications/progress"
        assert next(line for line in task if line.startswith(":")).startswith(": ping")
        began = time.monotonic()
        assert server.stop() == 0
        assert time.monotonic() - began < 15  # it would force its way out after 20 seconds
        for answer in (json.loads("".join(plain)), list(events(stream))[-1]):
            assert answer["result"]["structuredContent"]["status"] == "pending"
        assert list(events(task))[-1]["result"]["statusUpdate"]["status"]["state"].endswith("INPUT_REQUIRED")
    assert "Traceback" not in server.output


@each_protocol
def test_a_wait_ends_when_its_caller_leaves_or_its_key_is_revoked(cast, path):
    key, body = cast.agent.key, waiting_for(path, cast.agent.park().id)

    async def flow():
        leaver, stayer = InProcess(path, key, body), InProcess(path, key, body)
        await until_waits_are(2)
        leaver.leave()
        await until_waits_are(1)
        await long_poll.in_pool(lambda: people.revoke_key(Key.objects.get(), actor=COMMAND_LINE))
        return await stayer.answer()

    assert "unknown or was revoked" in asyncio.run(flow())[2]
    assert long_poll.open_waits() == 0


def test_revoking_a_key_in_the_admin_ends_its_open_waits_on_a_real_server(server, key, cast, client):
    client.force_login(cast.admin.user, backend="django.contrib.auth.backends.ModelBackend")
    token = "x" * 32
    session = client.cookies[settings.SESSION_COOKIE_NAME]
    cookies = {session.key: session.value, settings.CSRF_COOKIE_NAME: token}
    revoke = reverse("admin:approvals_key_revoke", args=[Key.objects.get().pk])
    action = cast.agent.park()
    post(server, "/mcp", cast.other_agent.key, LISTING["/mcp"])  # loads the SDK
    with meanwhile(post, server, "/mcp", key, waiting_for("/mcp", action.id)) as call:
        eventually(lambda: Key.objects.get(agent=cast.agent.name).last_used_at)
        with streaming(server, "/a2a", key, waiting_for("/a2a", action.id)) as task:
            assert "task" in next(events(task))["result"]
            form = {"csrfmiddlewaretoken": token}
            assert httpx2.post(server.url + revoke, data=form, cookies=cookies, timeout=60).status_code == 302
            assert "unknown or was revoked" in next(events(task))["error"]["message"]
    assert call.result().json()["result"]["structuredContent"]["error"] == "unauthorized"


@each_protocol
def test_open_waits_are_limited(cast, monkeypatch, path):
    monkeypatch.setattr(limits, "OPEN_WAITS", 0)
    assert "too_many_waits" in call(path, cast.agent.key, waiting_for(path, cast.agent.park().id))[2]


@each_protocol
def test_an_outage_is_503(monkeypatch, database, path):
    def fail(*arguments, **options):
        raise OperationalError("connection refused")

    monkeypatch.setattr(access, "authenticate", fail)
    status, headers, body = call(path, "any", LISTING[path])
    assert (status, json.loads(body)["error"], b"retry-after" in headers) == (503, "unavailable", True)


def test_our_own_failure_is_logged_and_not_shown(cast, monkeypatch, caplog):
    monkeypatch.setattr(lifecycle, "park_action", lambda **fields: {}["a secret"])
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Why?"}]}
    for path, body in [
        ("/mcp", tool_call("push_action", **an_ask())),
        ("/a2a", request("SendMessage", message=message)),
    ]:
        caplog.clear()
        answer = call(path, cast.agent.key, body)[2]
        assert ("internal_error" in answer, "a secret" in answer) == (True, False)
        assert "a secret" in caplog.text


@pytest.mark.parametrize(
    ("path", "extra"), [("/mcp", "mcp"), ("/a2a", "a2a"), ("/.well-known/agent-card.json", "a2a")]
)
def test_without_its_extra_a_route_says_how_to_install_it(cast, monkeypatch, path, extra):
    monkeypatch.setattr(protocols, "_endpoints", {})
    monkeypatch.delitem(sys.modules, f"approvals.web.protocols.{extra}.endpoint", raising=False)
    monkeypatch.setitem(sys.modules, extra, None)
    status, _, body = call(path, cast.agent.key, {})
    assert (status, f"pip install '.[{extra}]'" in json.loads(body)["message"]) == (501, True)
