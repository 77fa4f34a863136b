import asyncio
import json
from dataclasses import dataclass

import pytest
from agents import (
    Agent,
    RunContextWrapper,
    Runner,
    ShellTool,
    ToolGuardrailFunctionOutput,
    ToolOutputImage,
    function_tool,
    handoff,
    tool_input_guardrail,
)
from agents.mcp import MCPServer
from agents.testing import ScriptedModel, assistant_message, function_call
from mcp import types
from openai_agent import scripted_model
from pydantic import BaseModel

from hitl_client import CannotLoad
from hitl_client.adapters.openai_agents import DurableAgent
from tests.acceptance.sdk.adapters.desk import EDIT, NO, SECRET, WITHDRAWN, YES, crash_once

pytestmark = pytest.mark.one_database

TWO_REFUNDS = [("refund", {"order": order, "amount": 400}) for order in ("A-1", "B-2")]


def refund_tool(fired, returns="receipt", **options):
    def refund(context: RunContextWrapper, order: str, amount: int):
        """Pay an order's money back."""
        fired.append((order, amount) if context.context is None else context.context)
        if isinstance(returns, Exception):
            raise returns
        return returns

    return function_tool(refund, needs_approval=True, **options)


def refunder(fired, *how, **options):
    return Agent(
        name="Refunds", model=scripted_model(*TWO_REFUNDS), tools=[refund_tool(fired, *how, **options)]
    )


def after_a_handoff(fired):
    return Agent(
        name="Triage", model=scripted_model(("transfer_to_refunds", {})), handoffs=[handoff(refunder(fired))]
    )


def as_a_tool(fired):
    tool = refunder(fired).as_tool("delegate", "Hand over.")
    return Agent(name="Triage", model=scripted_model(("delegate", {"input": "Refund both."})), tools=[tool])


class Shop(MCPServer):
    name = "shop"

    def __init__(self, fired):
        super().__init__(require_approval="always")
        self.fired = fired

    async def list_tools(self, run_context=None, agent=None):
        schema = {
            "type": "object",
            "properties": {"order": {"type": "string"}, "amount": {"type": "integer"}},
        }
        return [types.Tool(name="refund", input_schema=schema)]

    async def call_tool(self, tool_name, arguments, meta=None):
        self.fired.append((arguments["order"], arguments["amount"]))
        return types.CallToolResult(content=[types.TextContent(type="text", text="receipt")])

    connect = cleanup = list_prompts = get_prompt = None


def over_mcp(fired):
    return Agent(name="Refunds", model=scripted_model(*TWO_REFUNDS), mcp_servers=[Shop(fired)])


def start(agent, **options):
    support = DurableAgent("support", agent, **options)
    return support, asyncio.run(support.run("Refund both.")).run


@pytest.mark.parametrize("build", [refunder, after_a_handoff, as_a_tool, over_mcp])
def test_the_edit_runs_and_the_model_hears_of_it_and_of_the_rejection(desk, build):
    fired = []
    _, run = start(build(fired))
    action = desk.actions(run)[0]
    assert action["payload_schema"]["properties"]["amount"]["type"] == "integer"
    assert action["context"]["transcript"][0] == {"role": "user", "content": "Refund both."}

    ended = desk.finish(DurableAgent("support", build(fired)), run, EDIT, NO)

    assert fired == [("A-1", 40)], ended.result_detail
    assert desk.statuses(run) == ["executed", "rejected"]
    for heard in ("receipt", '"amount": 40}', "Use €40, not €400"):
        assert heard in ended.result


@dataclass
class Session:
    token: str


@pytest.mark.parametrize("context", [{"token": SECRET}, Session(SECRET)])
@pytest.mark.parametrize("build", [refunder, as_a_tool])
def test_the_run_context_reaches_the_tool_and_never_the_server(desk, build, context):
    fired = []
    support, run = start(build(fired), options=lambda data: {"context": context})
    assert SECRET not in json.dumps(desk.checkpoint(run))
    desk.finish(support, run, YES, WITHDRAWN)
    assert fired == [context]
    assert SECRET not in desk.all_shown(run)


def test_a_tool_that_fails_is_reported_and_the_model_goes_on(desk):
    support, run = start(
        refunder([], OSError("The bank hung up."), failure_error_function=lambda *_: "Sorry.")
    )
    ended = desk.finish(support, run, EDIT, NO)
    assert "Sorry." in ended.result
    assert (ended.actions[0].status, ended.actions[0].result_detail) == (
        "execute_failed",
        "OSError: The bank hung up.",
    )


def test_guardrails_judge_the_edited_arguments(desk):
    @tool_input_guardrail
    def not_forty(data):
        if json.loads(data.context.tool_arguments)["amount"] == 40:
            return ToolGuardrailFunctionOutput.reject_content("Not forty.")
        return ToolGuardrailFunctionOutput.allow()

    fired = []
    support, run = start(refunder(fired, tool_input_guardrails=[not_forty]))
    assert "Not forty." in desk.finish(support, run, EDIT, YES).result
    assert fired == [("B-2", 400)]
    assert desk.statuses(run) == ["execute_failed", "executed"]
    assert desk.actions(run)[0]["result_detail"].startswith("NotRun: An input guardrail")


class Receipt(BaseModel):
    number: int


@pytest.mark.parametrize(
    ("returns", "options", "kept"),
    [
        (Receipt(number=7), {"output_type": Receipt}, '{"number":7}'),
        (ToolOutputImage(image_url="data:image/png;base64,"), {}, "'type': 'input_image'"),
    ],
)
def test_a_notice_does_not_spoil_a_structured_result(desk, returns, options, kept):
    support, run = start(refunder([], returns, **options))
    heard = desk.finish(support, run, EDIT, NO).result
    assert kept in heard
    assert '"amount": 40}' in heard


def test_a_retried_run_uses_the_recorded_result(desk):
    fired = []
    support, run = start(refunder(fired), on_finish=crash_once())
    desk.decide(run, EDIT, NO)
    desk.crash_and_retry(support, run)
    assert "receipt" in support.resume(run.id).result
    assert fired == [("A-1", 40)]


@pytest.mark.parametrize("amount", [400, 900])
def test_a_reused_call_id_does_not_inherit_an_approval(desk, amount):
    fired = []
    steps = [
        [function_call("refund", {"order": "A-1", "amount": one}, call_id="same")] for one in (400, amount)
    ]
    model = ScriptedModel([*steps, [assistant_message("Done.")]])
    support, run = start(Agent(name="Refunds", model=model, tools=[refund_tool(fired)]))
    desk.finish(support, run, EDIT)
    assert fired == [("A-1", 40)]


def test_the_agent_still_works_on_its_own_after_a_resume(desk):
    fired = []
    support, run = start(agent := refunder(fired))
    desk.finish(support, run, EDIT, NO)
    assert len(asyncio.run(Runner.run(agent, "Again.")).interruptions) == 2
    assert fired == [("A-1", 40)]


def test_a_shell_call_runs_under_its_claim_and_not_again_on_a_retry(desk):
    seen = []
    call = {
        "type": "shell_call",
        "id": "s",
        "call_id": "s",
        "status": "completed",
        "action": {"commands": ["ls"]},
    }
    model = ScriptedModel([[call], *[[assistant_message("Done.")]] * 2])
    shell = ShellTool(
        executor=lambda request: seen.extend(desk.statuses(run)) or "a.txt", needs_approval=True
    )
    support, run = start(Agent(name="Ops", model=model, tools=[shell]), on_finish=crash_once())
    [action] = desk.actions(run)
    assert (action["payload"]["action"]["commands"], action["editable"]) == (["ls"], [])
    desk.decide(run, YES)
    desk.crash_and_retry(support, run)
    assert support.resume(run.id).status == "completed"
    assert seen == ["executing"]


@pytest.mark.parametrize(
    ("change", "cause"), [({"tools": []}, "no longer has the tool refund"), ({"name": "Other"}, "agent")]
)
def test_a_changed_agent_is_refused_before_the_claim(desk, change, cause):
    _, run = start(refunder([]))
    with pytest.raises(CannotLoad, match=cause):
        desk.finish(DurableAgent("support", refunder([]).clone(**change)), run, YES, NO)
    assert desk.read(run)["status"] == "ready"
