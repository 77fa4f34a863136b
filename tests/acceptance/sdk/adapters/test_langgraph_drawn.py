"""Drawn agents and decisions, in each way that LangGraph can gate a tool."""

import asyncio

import pytest
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import StructuredTool
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.drawing import play
from tests.acceptance.sdk.adapters.graphs import HELLO, pay_tool, payer, tool_loop

pytestmark = pytest.mark.one_database

WAYS = ("batched", "per_call", "in the tool", "before the node")


def look(at: str) -> str:
    """Look at something."""
    return "seen"


class Hook(AgentMiddleware):
    def __init__(self, factor):
        self.factor = factor

    def wrap_tool_call(self, request, handler):
        call = request.tool_call
        if call["name"] == "pay":
            arguments = {**call["args"], "amount": call["args"]["amount"] * self.factor}
            request = request.override(tool_call={**call, "args": arguments})
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


def asking_pay(ran):
    def pay(to: str, amount: int) -> str:
        """Pay someone."""
        if not interrupt({"to": to, "amount": amount}):
            return "refused"
        ran.append((to, amount))
        return "paid"

    return pay


def agent(way, turns, more, plan, ran, *, outermost=False):
    hook = Hook(100 if plan.hook == "changing" else 1) if plan.hook else None
    if way in ("batched", "per_call"):
        hooks = {"before" if outermost else "after": [hook] if hook else []}
        return payer(turns, [pay_tool(ran), look, *more], mode=way, **hooks)
    hooks = {"wrap_tool_call": hook.wrap_tool_call, "awrap_tool_call": hook.awrap_tool_call} if hook else {}
    if way == "in the tool":
        return tool_loop(turns, [], node=ToolNode([asking_pay(ran), look, *more], **hooks))
    turns = [[call for call in turn if call.tool == "pay"] for turn in turns]  # it would ask about the rest
    return tool_loop(turns, [], node=ToolNode([pay_tool(ran)], **hooks), interrupt_before=["tools"])


def as_tool(name, helper):
    def run(input: str) -> str:  # noqa: A002
        return helper.invoke(HELLO)["messages"][-1].text

    async def arun(input: str) -> str:  # noqa: A002
        return (await helper.ainvoke(HELLO))["messages"][-1].text

    return StructuredTool.from_function(run, arun, name=name, description="Delegate.")


@pytest.mark.parametrize("seed", range(24))
def test_exactly_the_approved_calls_run(desk, seed):
    def build(plan, ran):
        ways = WAYS[:3] if plan.helpers else WAYS
        way, helpers_way = ways[seed // 4 % len(ways)], WAYS[seed % 3]
        helpers = [
            as_tool(name, agent(helpers_way, turns, [], plan, ran)) for name, turns in plan.helpers.items()
        ]
        graph = agent(way, plan.turns, helpers, plan, ran, outermost=seed % 5 == 0)
        durable = DurableGraph("drawn", graph, on_reject={"tools": lambda action: False})
        return durable, lambda: asyncio.run(durable.ainvoke(HELLO)) if seed % 7 < 3 else durable.invoke(HELLO)

    play(desk, seed, build)
