"""Runs `cases.toml` with each client: values on the real server, retries and claims on a scripted one."""

import json
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import pytest

from hitl_client import Ask, Client, HitlError, Workflow, _json
from tests.acceptance.sdk.typescript import node
from tests.harness.stub import DROP, Reply, Stub, action, decision, grant, html, refusal

pytestmark = pytest.mark.one_database

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())
ROUTES = {
    "create": "POST actions",
    "get": "GET actions/a1",
    **{call: f"POST actions/a1/{call}" for call in ("claim", "renew", "result")},
}


def wait_for(status, code, after):
    return Reply(status, {"error": code, "message": code}, {"Retry-After": after})


def late_grant(body):
    time.sleep(body["lease_s"] / 2)
    return grant(body)


REPLIES = {
    **{
        status: action(status)
        for status in ("pending", "approved", "expired", "executing", "outcome_unknown")
    },
    "executed": action("executed", result_payload="recorded"),
    "rejected": action("rejected", decision=decision("reject")),
    "unknown status": action("half_approved"),
    "another action": action(id="a2"),
    "grant": grant,
    "late grant": late_grant,
    "another's grant": grant({"claim_id": "someone else's"}),
    "grant of a rejection": lambda body: grant(body, decision=decision("reject")),
    "dropped": DROP,
    "page": html(),
    "redirect": Reply(303, headers={"Location": "/v1/actions/a1"}),
    "400": refusal(400, "invalid"),
    "409": refusal(409, "conflict"),
    "409 claim_ended": refusal(409, "claim_ended"),
    "429 for a second": wait_for(429, "rate_limited", "1"),
    "429 for an hour": wait_for(429, "rate_limited", "3600"),
    "paused for a second": wait_for(429, "agent_paused", "1"),
    "502 from a proxy": html(502),
    "503": refusal(503, "unavailable"),
    "503 until 2100": wait_for(503, "unavailable", "Fri, 01 Jan 2100 00:00:00 GMT"),
}


def in_python(job):
    """As `sdk/typescript/test/programs/cases.ts`."""

    def resumed(run):
        payload = run.execute(run.actions[0], lambda decision: decision.payload)
        return {"state": run.state, "payload": payload, "answer": run.actions[1].decision.answer}

    echo = Workflow("echo", resumed)

    def park(value):
        step = Ask("k", "t", payload={"asked": value, "edited": None}, editable=["payload.edited"])
        return echo.park(value, step, Ask("q", "t", answer_schema={"type": "array"})).id

    def call(item):
        client, runs = Client(item["url"], "key", retry_for=item["retry_s"], lease_s=item["lease_s"]), []
        try:
            outcome = client.call(Ask("k", "t"), lambda decision: runs.append(1) or "fresh")
        except HitlError as error:
            outcome = type(error).__name__
        return {"outcome": outcome, "runs": len(runs)}

    job = _json.loads(job)
    work = {"park": park, "resume": lambda run_id: echo.resume(run_id).status, "call": call}[job["do"]]
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, job["items"]))


def in_typescript(job):
    node.require_node()
    return json.loads(node.run(*node.NODE, "test/programs/cases.ts", stdin=job))


@pytest.fixture(params=[in_python, in_typescript])
def client(request):
    """Does a job for each item, which is JSON text, and returns what came of each."""
    return lambda do, items: request.param(f'{{"do": "{do}", "items": [{", ".join(items)}]}}')


def exact(text):
    """Each number is wrapped, or 1 would equal true."""

    def number(digits):
        return ("number", Decimal(digits))

    return json.loads(text, parse_float=number, parse_int=number)


@pytest.mark.usefixtures("hitl_env")
def test_values_are_exact(client, reviewer):
    runs = dict(zip(client("park", CASES["values"]), CASES["values"], strict=True))
    for run_id, text in runs.items():
        given = (f'"edited": {{"payload.edited": {text}}}', f'"answer": [{text}]')
        for asked, member in zip(reviewer.run({"id": run_id})["actions"], given, strict=True):
            body = f'{{"verdict": "approve", {member}}}'
            assert reviewer.post(f"/actions/{asked['id']}/decision", content=body).is_success, text

    assert set(client("resume", map(json.dumps, runs))) == {"completed"}
    for run_id, text in runs.items():
        run, value = exact(reviewer.get(f"/runs/{run_id}").text), exact(text)
        payload = {"asked": value, "edited": value}
        assert run["result_payload"] == {"state": value, "payload": payload, "answer": [value]}
        assert run["actions"][0]["result_payload"] == payload


def test_retries_and_claims(client):
    calls = CASES["calls"]
    with ExitStack() as stack:
        stubs = {name: stack.enter_context(closing(Stub())) for name in calls}
        items = []
        for name, case in calls.items():
            stubs[name].approves()
            for call in case.keys() & ROUTES.keys():
                stubs[name].on(ROUTES[call], *(REPLIES[reply] for reply in case[call]))
            items.append(
                json.dumps({"url": stubs[name].url, "retry_s": 60, "lease_s": case.get("lease_s", 120)})
            )
        results = dict(zip(calls, client("call", items), strict=True))

    assert results == {
        name: {"outcome": case["outcome"], "runs": case["runs"]} for name, case in calls.items()
    }
    for name, case in calls.items():
        sent = {call: [one for one in stubs[name].requests if one.route == ROUTES[call]] for call in ROUTES}
        assert {call: len(sent[call]) for call in case.get("sent", {})} == case.get("sent", {}), name
        assert all(one.body == tries[0].body for tries in sent.values() for one in tries), name
        assert sent["create"][0].body["idempotency_key"], name
        claim_ids = {one.body["claim_id"] for call in ("claim", "renew", "result") for one in sent[call]}
        assert len(claim_ids) <= 1, name
        for call, seconds in case.get("gap_s", {}).items():
            assert min(later.at - earlier.at for earlier, later in pairwise(sent[call])) >= seconds, name
