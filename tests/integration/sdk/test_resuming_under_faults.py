"""Races and failures in the middle of a resume, staged with a scripted server."""

import contextlib
import datetime
import json
from pathlib import Path

import pytest

import hitl_client as hitl
from hitl_client import Ask, Client, Workflow, gate
from tests.acceptance.sdk.support import signed
from tests.harness.stub import DROP, action, html, refusal

pytestmark = pytest.mark.one_database

SAMPLE = json.loads(Path(__file__).with_name("checkpoint_format_1.json").read_text())
STATE = {"ticket": 7, "rate": 0.1, "notes": ["café", "\0"], "state": None}
RESUME, RENEW, RESULT = "POST runs/r1/resume", "POST runs/r1/renew", "POST runs/r1/result"


def run(status, **changes):
    named = {"id": "r1", "workflow": "w", "version": "1", "park": 1}
    return {**named, "status": status, "actions": [action()], **changes}


def stage(stub, checkpoint):
    """A ready run."""
    stub.on("GET runs", {"items": [run("ready")], "has_more": False})
    stub.on("GET runs/r1", run("ready"))
    stub.on("GET runs/r1/checkpoint", {"version": "1", "checkpoint": checkpoint})
    stub.on(RESUME, lambda body: run("running", checkpoint=checkpoint, claim={"id": body["claim_id"]}))
    stub.on(RENEW, {})
    stub.on(RESULT, lambda body: run(body["status"], result_payload=body.get("payload")))


def test_format_1_is_what_is_written(stub):
    stub.on("POST runs", run("parked"))
    Workflow("w", print).park(STATE, Ask("k", "t"))
    assert stub.sent("POST runs")[0]["checkpoint"] == SAMPLE


@pytest.mark.parametrize("checkpoint", [SAMPLE, STATE], ids=["format 1", "no envelope"])
def test_a_stored_checkpoint_still_opens(stub, checkpoint):
    stage(stub, checkpoint)
    assert Workflow("w", lambda run: run.state).resume("r1").result == STATE


def test_a_newer_format_is_refused_before_any_claim(stub):
    stage(stub, {"hitl_client_format": 2, "zipped": ""})
    with pytest.raises(hitl.CannotLoad, match="newer hitl_client"):
        Workflow("w", print).resume("r1")
    assert not stub.sent(RESUME)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(datetime.date.min, "type date"), ({1: 2}, "key 1"), (float("inf"), "inf"), ({2}, "type set")],
)
def test_state_that_would_come_back_changed_is_refused_by_place(stub, value, cause):
    with pytest.raises(hitl.InvalidValue, match=rf"state\.items\.0: .*{cause}"):
        Workflow("w", print).park({"items": [value]}, Ask("k", "t"))
    assert not stub.requests


def test_a_checkpoint_that_belongs_to_a_later_park_is_a_lost_race_not_a_refusal(stub):
    stage(stub, {"other": 2})
    stub.on("GET runs/r1", run("ready"), run("ready", park=2))
    assert Workflow("w", pytest.fail, load=lambda state, run: state["step"]).resume("r1") is None


def test_a_worker_outlasts_an_outage_but_not_a_revoked_key(stub):
    stage(stub, {})
    ready = {"items": [run("ready")], "has_more": False}
    stub.on("GET runs", DROP, html(), html(502), ready, refusal(401, "unauthorized"))
    with pytest.raises(hitl.Unauthorized):
        hitl.work(Workflow("w", lambda run: None, client=Client(retry_for=0)), interval=0.01)
    assert len(stub.sent(RESULT)) == 1


def test_a_rotated_webhook_secret_is_fetched_but_not_for_every_forgery(stub, monkeypatch):
    old, new = "whsec_b2xk", "whsec_bmV3"
    stub.on("GET me", {"webhook_secret": old}, {"webhook_secret": new})
    body, client = json.dumps({"type": "action.settled", "data": action()}), Client()
    monkeypatch.setattr("hitl_client._webhooks._REFETCH_S", 600)
    assert client.verify_webhook(body, signed(old, body)).action.id == "a1"
    with pytest.raises(hitl.InvalidSignature):
        client.verify_webhook(body, signed(new, body))
    assert len(stub.sent("GET me")) == 1

    monkeypatch.setattr("hitl_client._webhooks._REFETCH_S", 0)
    assert client.verify_webhook(body, signed(new, body)).type == "action.settled"


def test_migrations_that_go_in_a_circle_refuse_the_run(stub):
    stage(stub, {})
    workflow = Workflow("w", print, version=3)
    workflow.migration(1, 2)(dict)
    workflow.migration(2, 1)(dict)
    with pytest.raises(hitl.CannotLoad, match="no migrations lead from its version 1 to version 3"):
        workflow.resume("r1")


def test_a_run_is_not_completed_when_its_function_swallowed_a_failed_claim(stub):
    def careless(run):
        with contextlib.suppress(Exception):
            run.execute(run.actions[0], pytest.fail)

    stage(stub, {})
    stub.on("POST actions/a1/claim", DROP)
    with pytest.raises(hitl.Unavailable):
        Workflow("w", careless, client=Client(retry_for=0)).resume("r1")
    assert not stub.sent(RESULT)


def test_an_outage_that_the_function_meets_leaves_the_run_to_stall_not_failed(stub):
    stage(stub, {})
    stub.on("GET actions/a1", DROP)
    with pytest.raises(hitl.Unavailable):
        Workflow("w", lambda run: Client(retry_for=0).get("a1")).resume("r1")
    assert not stub.sent(RESULT)
    assert stub.sent(RENEW)[-1]["lease_s"] == 1


async def an_async_step(decision):
    pytest.fail("ran")


@pytest.mark.parametrize(
    ("step", "extra", "cause"),
    [
        (gate(kind="renamed")(lambda: pytest.fail("ran")), {}, "kind k"),
        (gate(kind="k")(lambda added=1: pytest.fail("ran")), {}, "added"),
        (gate(kind="k", hidden=["db"])(lambda db: pytest.fail("ran")), {}, "hidden argument db"),
        (gate(kind="k", hidden=["db"])(lambda db=None: pytest.fail("ran")), {"bd": 1}, "no parameter bd"),
        (an_async_step, {}, "aexecute"),
    ],
)
def test_code_that_does_not_fit_an_action_costs_neither_its_approval_nor_the_run(stub, step, extra, cause):
    async def function(run):
        run.execute(run.actions[0], step, **extra)

    stage(stub, {})
    with pytest.raises(hitl.ConfigurationError, match=cause):
        Workflow("w", function).resume("r1")
    assert not stub.sent("POST actions/a1/claim")
    assert not stub.sent(RESULT)


def test_a_worker_does_not_spin_on_a_run_that_it_can_never_claim(stub):
    stage(stub, {})
    stub.on(RESUME, refusal(409, "version_mismatch"))
    assert hitl.work(Workflow("w", pytest.fail), once=True) == {}
    assert len(stub.sent(RESUME)) == 1
