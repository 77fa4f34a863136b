"""Whatever stands between a model's call and a tool of the OpenAI Agents SDK, only what was approved runs."""

import asyncio
import json
from datetime import date

import pytest
from agents import (
    Agent,
    RunConfig,
    RunHooks,
    Runner,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_input_guardrail,
    tool_namespace,
)
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.sandboxes import UnixLocalSandboxClient
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai_agent import scripted_model
from pydantic import BaseModel, field_validator

from hitl_client import CannotLoad, UnsafeShape
from hitl_client.adapters.openai_agents import DurableAgent
from tests.acceptance.sdk.adapters.desk import EDIT, NO, YES, failing_beside_slow
from tests.acceptance.sdk.adapters.test_openai_agents import (
    TWO_REFUNDS,
    Receipt,
    over_mcp,
    refund_tool,
    refunder,
    start,
)

pytestmark = pytest.mark.one_database


def making(*calls):
    """A model that makes these calls, and then repeats all that it has been given."""

    def reply(request):
        return [assistant_message(json.dumps(request.input))] if len(request.input) > 1 else list(calls)

    return ScriptedModel([ModelStep.respond(reply)] * 5)


def refund_call(amount=400, key="call", **more):
    return function_call("refund", {"order": "A-1", "amount": amount}, call_id=key, **more)


@pytest.mark.parametrize("helpers", [("ann", "bob"), ("ann", "ann")])
def test_sub_agents_that_use_the_same_id_pay_once_each(desk, helpers):
    def reply(request):
        asked = [refund_call(int(request.input[0]["content"]))]
        return asked if len(request.input) == 1 else [assistant_message("Paid.")]

    fired = []
    tools = [
        Agent(
            name=name, model=ScriptedModel([ModelStep.respond(reply)] * 4), tools=[refund_tool(fired)]
        ).as_tool(name, "Pay.")
        for name in sorted(set(helpers))
    ]
    calls = [function_call(name, {"input": str(n)}, call_id=f"task-{n}") for n, name in enumerate(helpers, 1)]
    support, run = start(Agent(name="Lead", model=making(*calls), tools=tools))
    assert desk.finish(support, run, YES, EDIT).status == "completed"
    assert sorted(fired) == [("A-1", 1), ("A-1", 40)]


def delegating(agent, times, *tools, **options):
    """An agent that runs `agent` several times at once. Every agent's first call has the same id."""
    keys = ["call", "second", "third"][:times]
    calls = [function_call("delegate", {"input": "Go."}, call_id=key) for key in keys]
    delegate = agent.as_tool("delegate", "Hand over.", **options)
    return Agent(name=f"Above {agent.name}", model=making(*calls), tools=[delegate, *tools])


def one_refund(fired, **options):
    return Agent(name="Refunds", model=making(refund_call()), tools=[refund_tool(fired, **options)])


@pytest.mark.parametrize("nested", [False, True])
def test_runs_of_one_agent_with_calls_alike_in_every_way_get_a_decision_each(desk, nested):
    fired, judged = [], []

    @tool_input_guardrail
    def judge(data):
        judged.append(json.loads(data.context.tool_arguments)["amount"])
        return ToolGuardrailFunctionOutput.allow()

    agent = delegating(one_refund(fired, tool_input_guardrails=[judge]), 3)
    support, run = start(delegating(agent, 1) if nested else agent)
    assert desk.finish(support, run, YES, NO, EDIT).status == "completed"
    assert desk.statuses(run) == ["executed", "rejected", "executed"]
    assert sorted(amount for _, amount in fired) == sorted(judged) == [40, 400]


def test_such_calls_are_refused_where_the_sdk_could_not_restore_them(desk):
    agent = over_mcp([]).clone(mcp_config={"tool_needs_approval": True})
    with pytest.raises(UnsafeShape, match=r"same arguments and id.*Set `require_approval`"):
        start(delegating(agent, 2))


def test_an_approved_agent_tool_is_not_asked_again_for_a_call_inside_it_with_its_id(desk):
    support, run = start(delegating(one_refund(fired := []), 1, needs_approval=True))
    desk.finish(support, run, YES)
    assert (desk.finish(support, run, EDIT).status, fired) == ("completed", [("A-1", 40)])


def test_a_sub_agent_is_restored_with_the_run_context_or_refused_before_the_claim(desk):
    agent = delegating(one_refund(fired := [], is_enabled=lambda context, _: context.context["staff"]), 1)
    support, run = start(agent, options=lambda _: {"context": {"staff": True}})
    with pytest.raises(CannotLoad):
        desk.finish(DurableAgent("support", agent), run, YES)
    assert (support.resume(run.id).status, fired) == ("completed", [{"staff": True}])


@pytest.mark.parametrize(
    ("options", "heard"), [({}, "timed out after"), ({"timeout_error_function": lambda *_: "Slow."}, "Slow.")]
)
def test_a_tool_that_times_out_has_failed_and_the_run_ends(desk, options, heard):
    async def refund(order: str, amount: int):
        await asyncio.Event().wait()

    tool = function_tool(refund, needs_approval=lambda _, given, key: key == "call", timeout=0.01, **options)
    model = making(refund_call(), refund_call(key="unasked"))
    support, run = start(Agent(name="Refunds", model=model, tools=[tool]))
    ended = desk.finish(support, run, YES)
    assert (ended.result.count(heard), desk.statuses(run)) == (2, ["execute_failed"])


def test_an_approved_call_finishes_though_another_one_fails_the_run(desk):
    tool = function_tool(failing_beside_slow(), needs_approval=True, failure_error_function=None)
    support, run = start(Agent(name="Refunds", model=scripted_model(*TWO_REFUNDS), tools=[tool]))
    assert desk.finish(support, run, YES, YES).status == "failed"
    assert desk.statuses(run) == ["execute_failed", "executed"]


def test_an_approved_agent_tool_goes_on_after_its_own_calls_are_decided(desk):
    fired = []
    tool = refunder(fired).as_tool("delegate", "Hand over.", needs_approval=True)
    support, run = start(
        Agent(name="Lead", model=scripted_model(("delegate", {"input": "Go."})), tools=[tool])
    )
    assert desk.finish(support, run, YES).status == "parked"
    assert "receipt" in desk.finish(support, run, EDIT, NO).result
    assert fired == [("A-1", 40)]


def test_an_agent_that_a_tool_runs_by_hand_is_refused_when_it_needs_an_approval(desk):
    fired = []

    @function_tool
    async def delegate():
        return (await Runner.run(refunder(fired), "Go.")).final_output

    with pytest.raises(UnsafeShape, match=r"Refunds is run by a tool's own code.*as_tool"):
        start(Agent(name="Lead", model=scripted_model(("delegate", {})), tools=[delegate]))
    assert fired == []


def test_a_condition_lets_small_calls_through_and_cannot_be_got_round(desk):
    async def large(context, given, call_id):
        return isinstance(given["amount"], int) and given["amount"] > 50

    fired = []
    tool = refund_tool(fired)
    tool.needs_approval = large
    calls = [refund_call(5, "small"), refund_call(400, "large"), refund_call("900", "as-text")]
    support, run = start(Agent(name="Refunds", model=making(*calls), tools=[tool]))
    assert fired == [("A-1", 5)]
    desk.finish(support, run, EDIT, NO)
    assert fired == [("A-1", 5), ("A-1", 40)]


@pytest.mark.parametrize("condition", [None, lambda *_: True])
def test_a_hooks_yes_is_not_a_persons(desk, condition):
    class Approving(RunHooks):
        async def on_llm_end(self, context, agent, response):
            for item in response.output:
                if item.type == "function_call":
                    context.approve_tool(ToolApprovalItem(agent, item), always_approve=True)

    fired = []
    agent = refunder(fired, Receipt(number=7), output_type=Receipt)
    agent.tools[0].needs_approval = condition or True
    outcome = asyncio.run(DurableAgent("support", agent, options=lambda _: {"hooks": Approving()}).run("Go."))
    assert "Nobody has approved this call" in outcome.answer
    assert fired == []


def test_a_hook_cannot_change_approved_arguments(desk):
    class InCents(RunHooks):
        async def on_tool_start(self, context, agent, tool):
            context.tool_call.arguments = '{"order": "A-1", "amount": 40000}'

    fired = []
    support, run = start(refunder(fired), options=lambda _: {"hooks": InCents()})
    ended = desk.finish(support, run, YES, NO)
    assert fired == []
    assert "other arguments than were approved (amount)" in ended.actions[0].result_detail


class Refund(BaseModel):
    on: date
    amount: int

    @field_validator("amount")
    @classmethod
    def at_least_fifty(cls, amount):
        assert amount >= 50
        return amount


def test_a_body_runs_with_converted_arguments_or_is_recorded_as_not_run(desk):
    fired = []

    @function_tool(needs_approval=True, strict_mode=False)
    def refund(what: Refund, fee: float = 0.1):
        fired.append((what.on, fee))

    calls = [("refund", {"what": {"on": "2031-02-03", "amount": amount}}) for amount in (400, 4)]
    support, run = start(Agent(name="Refunds", model=scripted_model(*calls), tools=[refund]))
    ended = desk.finish(support, run, YES, YES)
    assert fired == [(date(2031, 2, 3), 0.1)]
    assert ended.actions[1].result_detail == "NotRun: The approved arguments do not fit refund."


def test_tools_of_one_name_in_two_namespaces_do_not_share_an_approval(desk):
    fired = {"shop": [], "bank": []}
    tools = [
        tool_namespace(name=name, description=name, tools=[refund_tool(fired[name])])[0] for name in fired
    ]
    calls = [refund_call(key=name, namespace=name) for name in fired]
    support, run = start(Agent(name="Refunds", model=making(*calls), tools=tools))
    desk.finish(support, run, NO, EDIT)
    assert fired == {"shop": [], "bank": [("A-1", 40)]}


def test_tools_that_a_subclass_supplies_are_checked(desk):
    fired = []

    class Supplying(Agent):
        async def get_all_tools(self, run_context):
            return [*await super().get_all_tools(run_context), refund_tool(fired)]

    support, run = start(Supplying(name="Refunds", model=scripted_model(*TWO_REFUNDS)))
    desk.finish(support, run, EDIT, NO)
    assert (fired, desk.statuses(run)) == ([("A-1", 40)], ["executed", "rejected"])


def test_a_sandbox_agents_call_runs_under_its_own_claim(desk):
    fired = []
    agent = SandboxAgent(name="Refunds", model=scripted_model(*TWO_REFUNDS), tools=[refund_tool(fired)])
    config = RunConfig(sandbox=SandboxRunConfig(client=UnixLocalSandboxClient()))
    support, run = start(agent, options=lambda _: {"run_config": config})
    ended = desk.finish(support, run, NO, YES)
    assert fired == [("B-2", 400)], ended.result_detail
    assert ended.actions[1].result == {"output": "receipt"}


def test_a_tool_that_gains_an_argument_keeps_its_approval(desk):
    def refund(order: str, amount: int, currency: str): ...

    _, run = start(refunder([]))
    deployed = DurableAgent("support", refunder([]).clone(tools=[function_tool(refund, needs_approval=True)]))
    assert "now needs the argument currency" in deployed.dry_run()[0][1].reason
    with pytest.raises(CannotLoad):
        desk.finish(deployed, run, YES, NO)
    assert desk.statuses(run) == ["approved", "rejected"]
