"""What the client does when the network, a proxy or the server misbehaves."""

import asyncio
import itertools
import pickle
import time
from email.utils import formatdate

import pytest

import hitl_client as hitl
from hitl_client import Ask, Client
from tests.harness.stub import DROP, Reply, action, decision, grant, html, refusal

pytestmark = pytest.mark.one_database

ASK = Ask("k", "t")
CREATE, READ, CLAIM = "POST actions", "GET actions/a1", "POST actions/a1/claim"
RENEW, RESULT, CANCEL = "POST actions/a1/renew", "POST actions/a1/result", "POST actions/a1/cancel"


@pytest.fixture(params=["blocking", "async"])
def call(request, stub):
    def call(function, *, timeout=None, **settings):
        client = Client(**settings)
        if request.param == "blocking":
            return client.call(ASK, function, timeout=timeout)
        return asyncio.run(client.acall(ASK, function, timeout=timeout))

    return call


def test_an_approval_is_claimed_executed_and_reported(stub, call):
    stub.on(CLAIM, lambda body: grant(body, decision=decision(final_payload={"amount": 40})))
    assert call(lambda decision: decision.payload["amount"]) == 40
    [claim] = stub.sent(CLAIM)
    assert stub.sent(RESULT) == [{"claim_id": claim["claim_id"], "status": "executed", "payload": 40}]


@pytest.mark.parametrize(
    ("route", "reply", "error"),
    [
        *[(route, html(), hitl.BadResponse) for route in (CREATE, READ, CLAIM)],
        *[(route, Reply(204), hitl.BadResponse) for route in (CREATE, READ, CLAIM)],
        *[(route, {"ok": True}, hitl.BadResponse) for route in (CREATE, READ, CLAIM)],
        (CREATE, html(403), hitl.BadResponse),
        (CREATE, Reply(302, headers={"Location": "/v1/actions/a1"}), hitl.BadResponse),
        (CREATE, html(502), hitl.Unavailable),
        (CREATE, refusal(401, "unauthorized"), hitl.Unauthorized),
        (READ, action("auto_approved"), hitl.NotApproved),
        (READ, action(decision=None), hitl.NotApproved),
        (READ, action(decision=decision("maybe")), hitl.NotApproved),
        (READ, action(decision=decision("reject")), hitl.NotApproved),
        (READ, action("rejected"), hitl.Rejected),
        (READ, action("expired", decision=decision()), hitl.Expired),
        (READ, action(id="another"), hitl.BadResponse),
        (READ, action(decision={"verdict": "approve"}), hitl.BadResponse),
        (CLAIM, action("executing"), hitl.BadResponse),
        (CLAIM, grant({"claim_id": "someone else's"}), hitl.BadResponse),
        (CLAIM, lambda body: grant(body, status="approved"), hitl.BadResponse),
        (CLAIM, lambda body: grant(body, decision=decision("reject")), hitl.NotApproved),
        (CLAIM, refusal(409, "claim_ended"), hitl.ClaimLost),
        (CLAIM, DROP, hitl.Unavailable),
    ],
)
def test_nothing_but_an_approval_and_a_grant_runs_the_function(stub, call, route, reply, error):
    ran = []
    stub.on(route, reply)
    with pytest.raises(error) as raised:
        call(ran.append, retry_for=0)
    assert not ran
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy)) == (type(raised.value), str(raised.value))


@pytest.mark.slow
def test_lost_answers_are_asked_for_again_under_the_same_names(stub, call):
    ran = []
    stub.on(CREATE, DROP, action())
    stub.on(CLAIM, DROP, grant)
    stub.on(RESULT, html(502), action("executed"))
    call(ran.append)
    assert len(ran) == 1
    for route, name in [(CREATE, "idempotency_key"), (CLAIM, "claim_id"), (RESULT, "claim_id")]:
        first, second = stub.sent(route)
        assert first == second
        assert len(first[name]) >= 16


@pytest.mark.slow
@pytest.mark.parametrize("form", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured(stub, form):
    stub.on(CREATE, lambda _: Reply(429, headers={"Retry-After": form()}), action())
    Client().create(ASK)
    first, second = stub.requests
    assert second.at - first.at >= 1


def test_a_retry_after_beyond_the_callers_patience_fails_at_once(stub):
    stub.on(CREATE, Reply(503, headers={"Retry-After": "3600"}))
    with pytest.raises(hitl.Unavailable, match="503"):
        Client().create(ASK)
    assert len(stub.requests) == 1


@pytest.mark.slow
def test_a_wait_outlasts_the_patience_for_one_request(stub, call):
    stub.on(READ, DROP, html(502), action())
    assert call(lambda _: "ran", retry_for=0) == "ran"


@pytest.mark.slow
def test_a_server_that_answers_waits_early_is_not_hammered_and_the_ask_is_withdrawn(stub, call):
    stub.on(READ, action("pending"))
    with pytest.raises(hitl.StillPending):
        call(pytest.fail, timeout=1)
    assert len(stub.sent(READ)) <= 4
    assert len(stub.sent(CANCEL)) == 1


def test_an_ask_with_a_key_stays_in_the_queue_when_the_wait_ends(stub):
    stub.on(READ, action("pending"))
    with pytest.raises(hitl.StillPending):
        Client().ask(Ask("k", "t", idempotency_key="mine"), timeout=0)
    assert not stub.sent(CANCEL)


@pytest.mark.slow
def test_a_grant_that_arrives_after_its_lease_is_not_used(stub):
    def slowly(body):
        time.sleep(0.4)
        return grant(body)

    stub.on(CLAIM, slowly)
    stub.on(RENEW, refusal(409, "claim_ended"))
    with pytest.raises(hitl.ClaimLost):
        Client(lease_s=1).call(ASK, pytest.fail)


@pytest.mark.slow
def test_the_lease_is_renewed_even_while_the_event_loop_is_blocked(stub):
    async def hog(_):
        for _ in itertools.takewhile(lambda _: len(stub.sent(RENEW)) < 3, range(600)):
            time.sleep(0.05)
        return len(stub.sent(RENEW))

    stub.on(RENEW, {}, html(502), {})
    assert asyncio.run(Client(lease_s=1).acall(ASK, hog)) >= 3


def test_a_result_that_cannot_be_reported_is_not_mistaken_for_not_run(stub, call):
    stub.on(RESULT, html())
    with pytest.raises(hitl.Unreported) as raised:
        call(lambda _: "receipt")
    assert raised.value.result == "receipt"


@pytest.mark.parametrize("value", [object(), float("nan"), iter([1]), "too large"])
def test_a_result_that_cannot_be_stored_is_still_reported_and_returned(stub, value):
    stub.on(RESULT, lambda body: refusal(413, "too_large") if "payload" in body else action("executed"))
    assert Client().call(ASK, lambda _: value) is value
    assert stub.sent(RESULT)[-1]["status"] == "executed"
    assert "not stored" in stub.sent(RESULT)[-1]["detail"]


def test_an_exception_is_reported_and_raised(stub, call):
    with pytest.raises(ZeroDivisionError):
        call(lambda _: 1 / 0)
    [report] = stub.sent(RESULT)
    assert (report["status"], report["detail"]) == ("execute_failed", "ZeroDivisionError: division by zero")


def test_an_interrupted_function_is_reported_neither_as_done_nor_as_failed(stub):
    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Client().call(ASK, interrupted)
    assert not stub.sent(RESULT)


@pytest.mark.parametrize(
    ("name", "value"),
    [("HITL_URL", ""), ("HITL_URL", "hitl.example.com"), ("HITL_API_KEY", ""), ("HITL_API_KEY", "a\nb")],
)
def test_a_wrong_setting_is_named(stub, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(hitl.ConfigurationError, match=name):
        Client().create(ASK)
