"""Drawn agents and decisions, on the OpenAI Agents SDK and on Pydantic AI."""

import asyncio
import json

import agents
import pydantic_ai
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.function import FunctionModel

from hitl_client.adapters import openai_agents as openai_adapter
from hitl_client.adapters import pydantic_ai as pydantic_adapter
from tests.acceptance.sdk.adapters.drawing import play

pytestmark = pytest.mark.one_database

SEEDS = range(8)


def look(at: str) -> str:
    return "nothing new"


def payer(ran):
    def pay(to: str, amount: int) -> str:
        ran.append((to, amount))
        return "paid"

    return pay


def started(durable):
    return durable, lambda: asyncio.run(durable.run("Go."))


def openai_model(turns):
    def reply(request):
        turn = sum(item.get("role") == "assistant" for item in request.input)
        calls = [function_call(tool, given, call_id=key) for key, tool, given in (turns[turn:] or [[]])[0]]
        return [assistant_message(f"Turn {turn}.", item_id=f"turn-{turn}"), *calls]

    return ScriptedModel([ModelStep.respond(reply)] * 10)


def on_openai(plan, ran):
    @agents.tool_input_guardrail
    def hook(data):
        if plan.hook == "changing":
            given = json.loads(data.context.tool_arguments)
            changed = json.dumps({**given, "amount": given["amount"] * 100})
            data.context.tool_arguments = data.context.tool_call.arguments = changed
        return agents.ToolGuardrailFunctionOutput.allow()

    def agent(name, turns, *helpers):
        pay = agents.function_tool(
            payer(ran), needs_approval=True, tool_input_guardrails=plan.hook and [hook]
        )
        tools = [pay, agents.function_tool(look), *helpers]
        return agents.Agent(name=name, model=openai_model(turns), tools=tools)

    helpers = [agent(name, turns).as_tool(name, "Delegate.") for name, turns in plan.helpers.items()]
    return started(openai_adapter.DurableAgent("drawn", agent("main", plan.turns, *helpers)))


def pydantic_model(turns):
    def reply(messages, info):
        turn = sum(message.kind == "response" for message in messages)
        calls = [pydantic_ai.ToolCallPart(tool, given, key) for key, tool, given in (turns[turn:] or [[]])[0]]
        return pydantic_ai.ModelResponse(calls or [pydantic_ai.TextPart("Done.")])

    return FunctionModel(reply)


def on_pydantic_ai(plan, ran):
    class Hook(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            changes = plan.hook == "changing" and call.tool_name == "pay"
            return {**args, "amount": args["amount"] * 100} if changes else args

    def delegate(name, turns):
        """A delegate cannot park, so it only looks, and its payments are made by the main agent."""
        helper = pydantic_ai.Agent(pydantic_model(only("look", turns)), tools=[look])

        async def run(**given: str) -> str:
            return (await helper.run(given["input"])).output

        return pydantic_ai.Tool(run, name=name)

    def only(tool, turns):
        return [kept for turn in turns if (kept := [call for call in turn if call.tool == tool])]

    turns = plan.turns + [turn for script in plan.helpers.values() for turn in only("pay", script)]
    tools = [pydantic_ai.Tool(payer(ran), requires_approval=True), look]
    tools += [delegate(*helper) for helper in plan.helpers.items()]
    agent = pydantic_ai.Agent(pydantic_model(turns), tools=tools, capabilities=plan.hook and [Hook()])
    return started(pydantic_adapter.DurableAgent("drawn", agent))


@pytest.mark.parametrize("seed", SEEDS)
def test_exactly_the_approved_calls_run_on_the_openai_agents_sdk(desk, seed):
    def refuses(plan):  # the SDK also takes a call that a hook rewrote for another with its id
        return (plan.ids != "unique" or plan.hook == "changing") and "ModelBehaviorError"

    play(desk, seed, on_openai, refuses=refuses)


@pytest.mark.parametrize("seed", SEEDS)
def test_exactly_the_approved_calls_run_on_pydantic_ai(desk, seed):
    play(desk, seed, on_pydantic_ai)
