"""The API through `reverse` and Django's test client."""

import asyncio
import gzip
import json
import time

import httpx2
import pytest
from django.db import OperationalError, transaction
from django.test import Client
from django.urls import get_script_prefix, resolve, reverse, set_script_prefix

from approvals import lifecycle
from approvals.models import Action
from approvals.realtime import long_poll
from hitl.asgi import application
from tests.harness.api import a_run, an_ask


def client_of(member):
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {member.key}"})


def post(member, name, *args, **body):
    return client_of(member).post(reverse(f"api:{name}", args=args), body, "application/json")


@pytest.fixture
def sub_path(settings):
    settings.FORCE_SCRIPT_NAME, before = "/hitl", get_script_prefix()
    set_script_prefix("/hitl")  # as `django.setup` does
    yield
    set_script_prefix(before)


def test_each_route_is_named_after_its_view():
    assert reverse("api:park_action") == reverse("api:list_actions") == "/v1/actions"
    assert reverse("api:get_run", args=["1"]) == "/v1/runs/1"
    assert resolve("/v1/actions/1/decision").view_name == "api:decide"
    assert [reverse(name) for name in ("api_reference", "healthz", "readyz")] == [
        "/v1/docs",
        "/healthz",
        "/readyz",
    ]


def test_an_action_is_parked_approved_and_claimed_with_no_csrf_token_or_cookie(cast):
    parked = post(cast.agent, "park_action", **an_ask())
    action_id = parked.json()["id"]
    assert (parked.status_code, dict(parked.cookies)) == (201, {})
    assert post(cast.agent, "claim_action", action_id).status_code == 409
    assert post(cast.reviewer, "decide", action_id, verdict="approve").json()["status"] == "approved"
    assert "claim" in post(cast.agent, "claim_action", action_id).json()


def test_a_session_is_no_key(cast, client):
    client.force_login(cast.reviewer.user, backend="django.contrib.auth.backends.ModelBackend")
    assert client.get(reverse("queue")).status_code == 200
    refused = client.get(reverse("api:list_actions"))
    assert (refused.status_code, refused["WWW-Authenticate"]) == (401, "Bearer")


def test_a_request_leaves_the_tests_own_transaction_open(cast):
    agent = client_of(cast.agent)
    with transaction.atomic():
        assert agent.post(reverse("api:park_action"), an_ask(), "application/json").status_code == 201
        assert Action.objects.count() == 1
        transaction.set_rollback(True)
    assert Action.objects.count() == 0


ASK = json.dumps(an_ask(idempotency_key="once")).encode()
REQUESTS = [
    (200, "GET", "/v1/me", b"", {}),
    (200, "GET", "/v1/me/", b"", {"Host": "any-name", "HX-Request": "true"}),
    (200, "HEAD", "/v1/actions", b"", {}),
    (200, "GET", "/v1/actions?q=caf%C3%A9&status=", b"", {"Content-Type": "text/plain; charset=utf-16"}),
    (200, "POST", "/v1/actions/", gzip.compress(ASK), {"Content-Type": "multipart/form-data"}),
    (204, "POST", "/v1/actions/claim", b"", {}),
    (200, "GET", "/v1/docs", b"", {}),
    (200, "GET", "/healthz/", b"", {}),
    (200, "GET", "/readyz", b"", {}),
    (400, "GET", "/v1/actions?staus=approved", b"", {}),
    (400, "POST", "/v1/actions", b"{", {}),
    (400, "POST", "/v1/actions", b"", {}),
    (401, "GET", "/v1/me", b"", {"Authorization": "Bearer wrong"}),
    (404, "GET", "/v1", b"", {}),
    (404, "GET", "/v1/", b"", {}),
    (404, "POST", "/v1/nothing", b"", {}),
    (404, "GET", "/v1/actions/caf%C3%A9%E2%82%AC", b"", {}),
    (405, "OPTIONS", "/v1/me", b"", {}),
    (405, "DELETE", "/v1/runs/resume", b"", {}),
]


async def through_asgi(method, path, body, headers):
    transport = httpx2.ASGITransport(application)
    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
        return await client.request(method, path, content=body, headers=headers)


def test_the_client_gets_the_answers_that_the_asgi_application_gives(cast, client):
    cast.agent.park(idempotency_key="once")
    for status, method, path, body, given in REQUESTS:
        headers = {"Authorization": f"Bearer {cast.agent.key}"} | given
        ours = client.generic(method, path, body, headers=headers)
        theirs = asyncio.run(through_asgi(method, path, body, headers))
        assert (ours.status_code, theirs.status_code) == (status, status), (method, path)
        assert ours.content == theirs.content, (method, path)
        shared = {name: value for name, value in theirs.headers.items() if name in ours}
        assert {name.lower(): value for name, value in ours.items()} == shared, (method, path)
        assert set(theirs.headers) - set(shared) <= {"content-length", "x-request-id"}, (method, path)


def test_a_wait_is_answered_at_once_as_things_stand(cast):
    agent, action, run = client_of(cast.agent), cast.agent.park(), post(cast.agent, "park_run", **a_run())
    work = agent.get(reverse("api:wait_for_work")).json()
    wait, began = {"wait": 30}, time.monotonic()
    assert agent.get(reverse("api:get_action", args=[action.id]), wait).json()["status"] == "pending"
    assert agent.get(reverse("api:get_run", args=[run.json()["id"]]), wait).json()["status"] == "parked"
    assert agent.get(reverse("api:wait_for_work"), wait | {"seen": work["mark"]}).json() == work
    assert agent.generic("POST", reverse("api:claim_next_action", query=wait)).status_code == 204
    assert (time.monotonic() - began < 30, long_poll.open_waits()) == (True, 0)


def test_a_sub_path_may_be_passed_on_or_stripped_but_only_once(cast, sub_path):
    agent = client_of(cast.agent)
    assert reverse("api:get_me") == "/hitl/v1/me"
    assert agent.get("/hitl/v1/me").json()["name"] == agent.get("/v1/me").json()["name"] == cast.agent.name
    key = {"Authorization": f"Bearer {cast.agent.key}"}
    paths = ["/v1/me", "/hitl/v1/me", "/hitl/hitl/v1/me"]
    assert [asyncio.run(through_asgi("GET", path, b"", key)).status_code for path in paths] == [200, 200, 404]


def test_a_body_that_django_cannot_read_is_refused(cast, settings):
    agent = client_of(cast.agent)
    cast.reviewer.approve(action := cast.agent.park(dispatch=True))
    chunked = agent.generic(
        "POST", reverse("api:claim_next_action"), headers={"Transfer-Encoding": "chunked"}
    )
    assert (chunked.status_code, Action.objects.get(id=action.id).status) == (411, "approved")

    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    too_large = post(cast.agent, "park_action", **an_ask())
    assert (too_large.status_code, too_large.json()["error"]) == (413, "too_large")


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [(OperationalError("a secret"), 503, "unavailable"), (KeyError("a secret"), 500, "internal_error")],
)
def test_a_failure_is_json_that_hides_its_cause(cast, monkeypatch, error, status, code):
    def fail(**arguments):
        raise error

    monkeypatch.setattr(lifecycle, "park_action", fail)
    failed = post(cast.agent, "park_action", **an_ask())
    assert (failed.status_code, failed.json()["error"], "a secret" in failed.text) == (status, code, False)
    assert ("Retry-After" in failed) == (status == 503)
