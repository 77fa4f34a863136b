import asyncio
import json
import runpy
from decimal import Decimal
from typing import Annotated

import httpx2
import pytest
from pydantic import AfterValidator
from pydantic_agent import scripted_model
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    ModelAPIError,
    ModelHTTPError,
    ModelRetry,
    RunContext,
    Tool,
)

from hitl_client import CannotLoad, ConfigurationError, Unavailable
from hitl_client.adapters.pydantic_ai import DurableAgent
from tests.acceptance.sdk.adapters.desk import (
    EDIT,
    NO,
    SECRET,
    WITHDRAWN,
    YES,
    answer,
    crash_once,
    documented,
)
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database

TWO_REFUNDS = [("refund", {"order": order, "amount": 400}) for order in ("A-1", "B-2")]


def agent_with(function, calls=TWO_REFUNDS, *, gated=True, **options):
    return Agent(
        scripted_model(*calls), tools=[Tool(function, name="refund", requires_approval=gated)], **options
    )


def refunder(fired, **options):
    def refund(order: str, amount: int) -> str:
        fired.append((order, amount))
        return "receipt"

    return agent_with(refund, **options)


def start(agent, **options):
    support = DurableAgent("support", agent, **options)
    return support, asyncio.run(support.run("Refund both.")).run


@pytest.mark.parametrize("output_type", [str, [str, DeferredToolRequests], str | DeferredToolRequests])
def test_the_edit_runs_and_the_model_hears_of_it_and_of_the_rejection(desk, output_type):
    fired = []
    support, run = start(refunder(fired, output_type=output_type))
    action = desk.actions(run)[0]
    assert action["context"]["transcript"][0] == {"role": "user", "content": "Refund both."}
    bad = {"verdict": "approve", "edited": {"payload": {"order": "A-1"}}}
    assert desk.reviewer.post(f"/actions/{action['id']}/decision", json=bad).status_code == 422

    ended = desk.finish(support, run, EDIT, {**NO, "changes_requested": True})

    assert fired == [("A-1", 40)]
    for heard in ("receipt", '"amount": 40}', "asked for changes", "Use €40, not €400"):
        assert heard in ended.result


def test_a_tool_that_asks_for_itself_runs_under_its_claim_with_its_deps(desk):
    seen = []

    def refund(context: RunContext[str], order: str, amount: int):
        if not context.tool_call_approved:
            raise ApprovalRequired
        seen.append((context.deps, desk.statuses(run)))

    agent = agent_with(refund, gated=False, instructions=SECRET, system_prompt=SECRET)
    support, run = start(agent, options=lambda data: {"deps": SECRET})
    desk.finish(support, run, YES, WITHDRAWN)
    assert seen == [(SECRET, ["executing", "expired"])]
    assert SECRET not in desk.all_shown(run)


def test_an_edited_decimal_keeps_its_digits(desk):
    fired = []

    def refund(amount: Decimal):
        fired.append(str(amount))

    support, run = start(agent_with(refund, [("refund", '{"amount": 400.50}')]))
    edit = '{"verdict": "approve", "edited": {"payload.amount": 12345678901234567.10}}'
    assert desk.reviewer.post(f"/actions/{run.actions[0].id}/decision", content=edit).is_success
    support.resume(run.id)
    assert fired == ["12345678901234567.10"]


def test_an_edit_that_the_tool_refuses_is_a_failed_action(desk):
    def at_least_fifty(amount):
        assert amount >= 50
        return amount

    def refund(order: str, amount: Annotated[int, AfterValidator(at_least_fifty)]):
        pytest.fail("It ran.")

    support, run = start(agent_with(refund))
    ended = desk.finish(support, run, EDIT, NO)
    assert '"amount": 40}' in ended.result
    assert ended.actions[0].status == "execute_failed"
    assert "NotRun: The tool's validation" in ended.actions[0].result_detail


def test_a_retried_run_repeats_neither_a_finished_call_nor_a_failed_one(desk):
    fired = []

    def refund(order: str, amount: int):
        fired.append(order)
        if order == "B-2":
            raise ModelRetry("No such order.")
        return "receipt"

    support, run = start(agent_with(refund), on_finish=crash_once())
    desk.decide(run, YES, YES)
    desk.crash_and_retry(support, run)
    heard = support.resume(run.id).result
    assert sorted(fired) == ["A-1", "B-2"]
    assert desk.statuses(run) == ["executed", "execute_failed"]
    assert "receipt" in heard
    assert "No such order." in heard


def with_failing_model(fired, *errors):
    """A parked agent whose model, once resumed, raises these before it answers again."""
    support, run = start(agent := refunder(fired))
    errors, reply = list(errors), agent.model.function

    def failing(messages, info):
        if errors:
            raise errors.pop()
        return reply(messages, info)

    agent.model.function = failing
    return support, run


def test_a_run_outlives_its_models_outage_and_no_tool_runs_again(desk):
    fired, cut_off = [], ModelAPIError("model", "Connection error.")
    cut_off.__cause__ = httpx2.ConnectError("refused")
    support, run = with_failing_model(fired, cut_off, ModelHTTPError(529, "model"))
    desk.decide(run, EDIT, NO)
    for _ in range(2):
        with pytest.raises(Unavailable):
            support.resume(run.id)
        eventually(lambda: desk.read(run)["status"] == "stalled")
        desk.reviewer.ok(f"/runs/{run.id}/resolve", outcome="retry")
    assert "receipt" in support.resume(run.id).result
    assert fired == [("A-1", 40)]


def test_a_request_that_the_model_refuses_fails_the_run(desk):
    support, run = with_failing_model([], ModelHTTPError(400, "model"))
    assert desk.finish(support, run, YES, NO).status == "failed"


def test_a_run_whose_tool_is_gone_is_refused_by_name(desk):
    _, run = start(refunder([]))
    with pytest.raises(CannotLoad, match="no longer has the tool refund"):
        desk.finish(DurableAgent("support", Agent(scripted_model())), run, YES, NO)
    assert desk.read(run)["status"] == "ready"


def deferring(kind):
    def refund(order: str, amount: int):
        raise CallDeferred(kind=kind)

    return agent_with(refund, gated=False)


def test_a_deferred_question_takes_a_persons_answer(desk):
    support, run = start(deferring("question"))
    assert desk.finish(support, run, answer("By cheque"), NO).result.startswith(
        "By cheque\nA reviewer rejected"
    )


def test_an_external_call_is_an_error(desk):
    with pytest.raises(ConfigurationError, match="refund waits for an external result"):
        start(deferring("external"))


def test_the_documented_options_and_final_answer_work(desk, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    (tmp_path / "tickets.py").write_text(documented("frameworks.md")["tickets.py"])
    tickets = runpy.run_path(tmp_path / "tickets.py")["tickets"]
    asyncio.get_event_loop().close()  # run_sync leaves one behind
    asyncio.set_event_loop(None)
    run = tickets.client.get_run(desk.reviewer.read("/runs")["items"][0]["id"])
    assert run.document["title"] == "Ticket 7"
    assert SECRET not in json.dumps(desk.checkpoint(run))
    desk.finish(tickets, run, YES, NO)
    assert "Ticket 7: receipt-A-1" in capsys.readouterr().out
