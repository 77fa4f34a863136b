"""Blocking calls against the real server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import hitl_client as hitl
from hitl_client import Ask, Client, gate
from tests.acceptance.sdk.support import pending, ref
from tests.harness.cast import set_policies
from tests.harness.waits import at_once

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]

APPROVE_SMALL = """
[[policy]]
name = "Small"
when = [{ path = "payload.amount", op = "lt", value = 50 }]
decide = "approve"
"""


class Receipt(BaseModel):
    amount: Decimal


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_gate_runs_with_the_edit_and_leaves_other_numbers_alone(reviewer, meanwhile, asynchronous):
    def refund(amount: Annotated[Decimal, Field(gt=0)], fee: Decimal, rate: float):
        return repr((amount, fee, rate))

    async def arefund(amount: Annotated[Decimal, Field(gt=0)], fee: Decimal, rate: float):
        return refund(amount, fee, rate)

    gated = gate(arefund if asynchronous else refund, timeout=60)
    arguments = Decimal("400.00"), Decimal("0.12345678901234567890120"), 0.1
    called = meanwhile(asyncio.run, gated(*arguments)) if asynchronous else meanwhile(gated, *arguments)
    action = pending(reviewer)
    path = f"/actions/{action['id']}/decision"
    for wrong in (-1, "40"):
        edit = {"verdict": "approve", "edited": {"payload.amount": wrong}}
        assert reviewer.post(path, json=edit).status_code == 422
    reviewer.post(
        path, content='{"verdict": "approve", "edited": {"payload.amount": 40.10}}'
    ).raise_for_status()

    assert called.result() == repr((Decimal("40.10"), *arguments[1:]))
    after = reviewer.action(action)
    assert (after["status"], after["result_payload"]) == ("executed", called.result())


def test_a_rejection_carries_its_comment(reviewer, meanwhile):
    called = meanwhile(Client().call, Ask("k", "Refund"), pytest.fail, timeout=60)
    reviewer.reject(pending(reviewer), comment="Use €40, not €400", changes_requested=True)
    with pytest.raises(hitl.Rejected, match="sent back for changes by reviewer: Use €40, not €400") as raised:
        called.result()
    assert (raised.value.comment, raised.value.changes_requested) == ("Use €40, not €400", True)


def test_an_unanswered_action_expires_and_an_abandoned_wait_withdraws_its_own():
    with pytest.raises(hitl.Expired, match="timeout"):
        Client().call(Ask("k", "t", expires_in=1), pytest.fail)
    with pytest.raises(hitl.StillPending) as raised:
        Client().call(Ask("k", "t"), pytest.fail, timeout=0.1)
    assert Client().get(raised.value.action.id).closed_reason == "cancelled"


def test_a_repeated_key_returns_the_first_result_without_running_again():
    set_policies(APPROVE_SMALL)
    ran = []

    @gate(idempotency_key="refund-{order}", timeout=60)
    def refund(order: str, amount: Decimal) -> Receipt:
        ran.append(order)
        return Receipt(amount=amount)

    assert [refund("A", Decimal("9.10")) for _ in range(2)] == [Receipt(amount=Decimal("9.10"))] * 2
    assert ran == ["A"]
    with pytest.raises(hitl.Conflict) as raised:
        refund("A", Decimal(10))
    assert raised.value.code == "idempotency_conflict"


def test_a_key_whose_action_failed_is_not_run_again():
    set_policies(APPROVE_SMALL)
    ask = Ask("k", "t", payload={"amount": 1}, idempotency_key="once")
    with pytest.raises(ZeroDivisionError):
        Client().call(ask, lambda _: 1 / 0)
    with pytest.raises(hitl.AlreadyUsed, match="execute_failed: ZeroDivisionError"):
        Client().call(ask, pytest.fail)
    with pytest.raises(hitl.AlreadyUsed):
        Client().ask(ask)


def test_of_many_callers_holding_one_approval_one_runs(reviewer):
    client, ran = Client(), []
    reviewer.approve(ref(action := client.create(Ask("k", "t"))))
    action = client.get(action.id)

    def execute():
        try:
            return client.execute(action, lambda _: ran.append(1) or "done")
        except hitl.AlreadyUsed:
            return "taken"

    assert "done" in at_once([execute] * 8)
    assert ran == [1]


def test_an_approval_that_was_withdrawn_after_it_was_read_does_not_run(reviewer):
    client = Client()
    reviewer.approve(ref(action := client.create(Ask("k", "t"))))
    approved = client.wait_for(action.id)
    assert [client.cancel(action.id, "No longer needed.").status for _ in range(2)] == ["expired"] * 2
    with pytest.raises(hitl.Expired):
        client.execute(approved, pytest.fail)


def test_a_result_too_large_to_store_is_returned_and_the_action_is_executed(reviewer):
    set_policies(APPROVE_SMALL)
    action = Client().create(Ask("k", "t", payload={"amount": 1}))
    assert len(Client().execute(action, lambda _: "x" * 2**21)) == 2**21
    assert reviewer.action(ref(action))["status"] == "executed"


def test_one_client_serves_one_event_loop_after_another():
    client = Client()
    action = asyncio.run(client.acreate(Ask("k", "t")))
    assert asyncio.run(client.await_for(action.id, timeout=0)).status == "pending"


def test_refusals_are_typed():
    with pytest.raises(hitl.Unauthorized):
        Client(api_key="wrong").get("a1")
    with pytest.raises(hitl.NotFound):
        Client().get("no such action")
    with pytest.raises(hitl.Refused, match="editable") as raised:
        Client().create(Ask("k", "t", editable=["payload.nowhere"]))
    assert raised.value.status == 400
