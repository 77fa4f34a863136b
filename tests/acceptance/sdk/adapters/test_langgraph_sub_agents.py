"""Sub-agents and tools that a node's own code runs: several at once, and with pauses of their own."""

import asyncio
import itertools

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from langgraph.types import interrupt

from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, YES
from tests.acceptance.sdk.adapters.graphs import (
    HELLO,
    Script,
    delegating,
    in_line,
    pay_tool,
    payer,
    payments,
    plain,
    tool_loop,
)

pytestmark = pytest.mark.one_database

EMPTY = {"log": []}


def approve_all(desk, node):
    """Runs an async node to its end. Returns the run, and the statuses of all that was asked."""
    flow = DurableGraph("flow", in_line({"node": node}))
    run, statuses = asyncio.run(flow.ainvoke(EMPTY)).run, []
    while run.status == "parked" and len(statuses) < 5:
        [action] = desk.actions(run)
        run = desk.finish(flow, run, YES)
        statuses.append(desk.reviewer.read(f"/actions/{action['id']}")["status"])
    return run, statuses


@pytest.mark.parametrize("pause", [{"interrupt_before": ["tools"]}, {"interrupt_after": ["model"]}])
@pytest.mark.parametrize("caller", ["tool", "node"])
def test_a_sub_agent_that_pauses_before_its_tools_has_each_call_decided(desk, caller, pause):
    ran, turns = [], [payments("ann", "bob")]
    if caller == "tool":
        graph = delegating({"helper": tool_loop(turns, [pay_tool(ran)], **pause)})
    else:
        helper = create_agent(Script(turns=turns), [pay_tool(ran)], **pause)
        graph = in_line({"node": lambda state: helper.invoke(state)}, MessagesState)
    flow = DurableGraph("flow", graph)
    run = flow.invoke(HELLO).run
    asked = [action["payload"]["to"] for action in desk.actions(run)]
    done = desk.finish(flow, run, *(EDIT if to == "ann" else NO for to in asked))
    assert (done.status, ran) == ("completed", [("ann", 40)])
    assert sorted(desk.statuses(run)) == ["executed", "rejected"]


@pytest.mark.parametrize("on_reject", [{}, {"node": lambda action: False}])
def test_a_sub_agents_other_nodes_are_held_one_by_one(desk, on_reject):
    ran = []
    helper = in_line(
        {name: plain(ran, name) for name in "abcd"}, interrupt_after=["a"], interrupt_before=["d"]
    )
    flow = DurableGraph("flow", in_line({"node": lambda state: helper.invoke(state)}), on_reject=on_reject)
    run = flow.invoke(EMPTY).run
    assert desk.actions(run)[0]["payload"] == {"next": "b", "state": {"log": ["a"]}, "tool_calls": []}
    run = desk.finish(flow, desk.finish(flow, run, YES), NO)
    assert (ran, run.status) == (["a", "b", "c"], "failed" if on_reject else "completed")


def test_sub_agents_that_start_in_another_order_each_time_keep_their_own_threads(desk):
    ran, legs = [], itertools.count()
    helpers = {to: payer([payments(to)], [pay_tool(ran)]) for to in ("ann", "bob")}

    async def node(state):
        order = list(helpers)[:: (-1) ** next(legs)]
        done = await asyncio.gather(*(helpers[to].ainvoke({"messages": [("user", to)]}) for to in order))
        return {
            "log": sorted(f"{to}: {one['messages'][-1].text}" for to, one in zip(order, done, strict=True))
        }

    run, statuses = approve_all(desk, node)
    assert (sorted(ran), statuses) == ([("ann", 400), ("bob", 400)], ["executed"] * 2)
    assert run.result == {"log": ["ann: paid ann 400", "bob: paid bob 400"]}


def test_a_sub_agent_whose_input_changes_each_time_is_known_by_its_order(desk):
    ran, clock = [], itertools.count()
    helper = payer([payments("ann")], [pay_tool(ran)])

    async def node(state):
        await helper.ainvoke({"messages": [("user", f"It is {next(clock)} o'clock.")]})

    run, statuses = approve_all(desk, node)
    assert (run.status, ran, statuses) == ("completed", [("ann", 400)], ["executed"])


def test_a_sub_agent_that_finds_its_thread_taken_is_refused(desk):
    ran, orders = [], iter([["ann"], ["bob", "ann"]])
    helper = payer([payments("ann")], [pay_tool(ran)])

    async def node(state):
        for to in next(orders):
            await helper.ainvoke({"messages": [("user", to)]})

    run, _ = approve_all(desk, node)
    assert (run.status, ran) == ("failed", [("ann", 400)])
    assert "starts its sub-agents in another order each time" in run.result_detail


def test_an_approved_branch_of_a_gather_finishes_though_its_neighbour_pauses(desk):
    ran = []

    @tool
    async def pay(to: str) -> str:
        """Pay someone."""
        interrupt(to)
        ran.append(to)
        await asyncio.sleep(0.2)
        return f"paid {to}"

    async def node(state):
        return {"log": await asyncio.gather(*(pay.ainvoke({"to": to}) for to in ("ann", "bob")))}

    run, statuses = approve_all(desk, node)
    assert (ran, statuses, run.result) == (
        ["ann", "bob"],
        ["executed"] * 2,
        {"log": ["paid ann", "paid bob"]},
    )


def test_a_branch_that_wakes_after_its_node_has_paused_runs_nothing(desk):
    ran, parked, branches = [], asyncio.Event(), []
    pay = tool(pay_tool(ran))

    async def late():
        await parked.wait()
        await pay.ainvoke({"to": "ann", "amount": 1})

    async def node(state):
        branches.append(asyncio.create_task(late()))
        interrupt("Go on?")

    async def main():
        await DurableGraph("flow", in_line({"node": node})).ainvoke(EMPTY)
        parked.set()
        await asyncio.gather(*branches, return_exceptions=True)

    asyncio.run(main())
    assert ran == []
