"""A tool's body gets the receipt of its own call, however the framework runs it."""

import asyncio

import agents
import openai_agent
import pydantic_agent
import pydantic_ai
import pytest
from langgraph.types import interrupt

from hitl_client import ConfigurationError, aget_receipt, approved_attachments, get_receipt
from hitl_client.adapters import openai_agents
from hitl_client.adapters import pydantic_ai as pydantic_adapter
from hitl_client.adapters.langgraph import DurableGraph
from hitl_client.receipts import Verifier
from tests.acceptance.sdk.adapters.desk import EDIT, YES
from tests.acceptance.sdk.adapters.graphs import HELLO, TWO_REFUNDS, in_line, refunder, start

pytestmark = pytest.mark.one_database


def blocking_tool(got):
    def refund(order: str, amount: int) -> str:
        """Pay an order's money back."""
        got[order] = get_receipt()
        return "Done"

    return refund


def async_tool(got):
    async def refund(order: str, amount: int) -> str:
        """Pay an order's money back."""
        got[order] = await aget_receipt()
        return "Done"

    return refund


def with_langgraph(tool):
    flow = DurableGraph("flow", refunder([], tools=[tool]))
    is_async = asyncio.iscoroutinefunction(tool)
    return flow, asyncio.run(flow.ainvoke(HELLO)) if is_async else flow.invoke(HELLO)


def with_openai_agents(tool):
    tools, model = (
        [agents.function_tool(tool, needs_approval=True)],
        openai_agent.scripted_model(*TWO_REFUNDS),
    )
    flow = openai_agents.DurableAgent("flow", agents.Agent(name="Support", model=model, tools=tools))
    return flow, flow.run_sync("Refund both.")


def with_pydantic_ai(tool):
    tools, model = (
        [pydantic_ai.Tool(tool, requires_approval=True)],
        pydantic_agent.scripted_model(*TWO_REFUNDS),
    )
    flow = pydantic_adapter.DurableAgent("flow", pydantic_ai.Agent(model, tools=tools))
    return flow, flow.run_sync("Refund both.")


@pytest.mark.parametrize("tool", [blocking_tool, async_tool])
@pytest.mark.parametrize("begin", [with_langgraph, with_openai_agents, with_pydantic_ai])
def test_each_of_two_parallel_calls_gets_its_own(desk, server, begin, tool):
    flow, outcome = begin(tool(got := {}))
    desk.finish(flow, outcome.run, EDIT, YES)
    verifier = Verifier(server.url)
    assert {order: verifier.verify(one, kind="refund").payload for order, one in got.items()} == {
        "A-1": {"order": "A-1", "amount": 40},
        "B-2": {"order": "B-2", "amount": 400},
    }


def test_a_node_gets_the_receipt_and_files_of_its_one_approval_and_neither_if_it_has_two(desk, server):
    def payload_of_receipt():
        return Verifier(server.url).verify(get_receipt(), kind="refund").payload

    def node(*orders):
        def ask_and_act(state):
            calls = [{"name": "refund", "args": {"order": order}} for order in orders]
            configs = [{"action_name": "refund", "allowed_decisions": ["approve", "reject"]}]
            interrupt({"action_requests": calls, "review_configs": configs * len(orders)})
            for own in (payload_of_receipt, approved_attachments):
                try:
                    got.append(own())
                except ConfigurationError as error:
                    got.append(str(error))

        return ask_and_act

    got = []
    for orders in (["A-1"], ["A-1", "B-2"]):
        desk.finish(*start(in_line({"pay": node(*orders)}), {"log": []}), *[YES] * len(orders))
    assert got[:2] == [{"order": "A-1"}, ()]
    assert ["several approved actions at once" in one for one in got[2:]] == [True, True]
