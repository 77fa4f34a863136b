"""An approved call that is under way when the graph gives up on it is recorded, so that its run can end."""

import asyncio
import threading
import time

import pytest
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from hitl_client import Unavailable
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import YES
from tests.acceptance.sdk.adapters.graphs import HELLO, State, payer, payments, side_by_side, tool_loop
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database

BOTH = [payments("ann", "bob")]


def parked(graph, value=HELLO):
    flow = DurableGraph("flow", graph)
    return flow, asyncio.run(flow.ainvoke(value)).run


def nodes_that_ask(pay):
    def node(to):
        async def ask_and_pay(state):
            interrupt(to)
            await asyncio.to_thread(pay, to, 400)

        return ask_and_pay

    return side_by_side({to: node(to) for to in ("ann", "bob")})


def blocking_sub_agents(pay):
    def node(to):
        helper = payer([payments(to)], [pay])
        return lambda state: helper.invoke(HELLO) and None

    return side_by_side({to: node(to) for to in ("ann", "bob")})


BESIDE = {
    "an agent's calls": lambda pay: payer(BOTH, [pay]),
    "one ToolNode": lambda pay: tool_loop(BOTH, [pay], interrupt_before=["tools"]),
    "nodes": nodes_that_ask,
    "blocking sub-agents": blocking_sub_agents,
}


@pytest.mark.parametrize("build", BESIDE.values(), ids=BESIDE)
def test_a_call_finishes_though_its_neighbour_fails(desk, build):
    ran, begun = [], threading.Event()

    def pay(to: str, amount: int) -> str:
        """Pay someone."""
        if to == "ann":
            assert begun.wait(30)
            raise ValueError("No such account.")
        begun.set()
        time.sleep(0.4)
        ran.append(to)

    flow, run = parked(build(pay))
    desk.decide(run, YES, YES)
    assert asyncio.run(flow.aresume(run.id)).result_detail == "ValueError: No such account."
    assert (ran, desk.statuses(run)) == (["bob"], ["execute_failed", "executed"])


def hanging(begun):
    async def pay(to: str, amount: int) -> str:
        """Pay someone."""
        begun.append(to)
        await asyncio.sleep(20)

    return pay


def assert_cut_short(desk, run):
    [action] = desk.actions(run)
    assert action["status"] == "execute_failed"
    assert "may have run" in action["result_detail"]


def test_a_hooks_time_limit_ends_a_call_and_the_agent_goes_on(desk):
    begun = []

    async def limit(request, handler):
        call = asyncio.create_task(handler(request))
        while not begun:
            await asyncio.sleep(0.01)
        return await asyncio.wait_for(call, 0.01)

    node = ToolNode([hanging(begun)], awrap_tool_call=limit, handle_tool_errors="Too slow.")
    flow, run = parked(tool_loop([payments("ann")], [], node=node, interrupt_before=["tools"]))
    assert desk.finish(flow, run, YES).result == "Too slow."
    assert_cut_short(desk, run)


def test_a_step_that_timed_out_is_not_run_again_by_a_retry(desk):
    begun = []
    graph = payer([payments("ann")], [hanging(begun)])
    _, run = parked(graph)
    flow = DurableGraph("flow", graph.copy({"step_timeout": 1}))
    with pytest.raises(Unavailable, match="TimeoutError"):
        desk.finish(flow, run, YES)
    assert_cut_short(desk, run)
    eventually(lambda: desk.read(run)["status"] == "stalled")
    desk.reviewer.ok(f"/runs/{run.id}/resolve", outcome="retry")
    assert "may have run" in flow.resume(run.id).result
    assert begun == ["ann"]


def test_a_nodes_time_limit_ends_it(desk):
    async def pay(state):
        interrupt("Pay?")
        await asyncio.sleep(20)

    flow, run = parked(StateGraph(State).add_node(pay, timeout=1).add_edge(START, "pay").compile())
    with pytest.raises(Unavailable, match="NodeTimeoutError"):
        desk.finish(flow, run, YES)
    assert_cut_short(desk, run)


def test_cancelling_the_worker_cancels_the_call_and_reports_nothing(desk):
    begun = []
    flow, run = parked(payer([payments("ann")], [hanging(begun)]))
    desk.decide(run, YES)

    async def cancel():
        worker = asyncio.create_task(flow.aresume(run.id))
        while not begun:
            await asyncio.sleep(0.01)
        worker.cancel()
        await asyncio.wait([worker], timeout=10)
        return worker.cancelled()

    assert asyncio.run(cancel())
    assert desk.statuses(run) == ["executing"]
