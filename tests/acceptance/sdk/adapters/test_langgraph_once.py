"""What a yes to `interrupt()` lets run, runs once, and the record says what came of it."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy, interrupt

from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import YES, crash_once
from tests.acceptance.sdk.adapters.graphs import HELLO, Script, State, in_line, payments, tool_loop

pytestmark = pytest.mark.one_database

EMPTY = {"log": []}


def approve_all(desk, graph, value):
    """The run once it has ended, and how many times it parked."""
    flow = DurableGraph("flow", graph)
    run = flow.invoke(value).run
    for parks in range(1, 5):
        if (run := desk.finish(flow, run, YES)).status != "parked":
            return run, parks
    pytest.fail("The run does not end.")


def asking(ran, fails=()):
    @tool
    def pay(to: str, amount: int) -> str:
        """Pay someone."""
        interrupt("Pay?")
        ran.append(to)
        if to in fails:
            raise ValueError("The bank said no.")
        return f"paid {to}"

    return pay


@pytest.mark.parametrize("how", ["in turn", "at once"])
def test_tools_that_ask_run_once_each_in_a_hand_written_tool_node(desk, how):
    ran = []
    pay = asking(ran)

    def node(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": pay.batch(calls) if how == "at once" else [pay.invoke(one) for one in calls]}

    turn = [*payments("ann", "bob"), *payments("ann", key="again")]
    run, parks = approve_all(desk, tool_loop([turn], [], node=node), HELLO)
    assert (sorted(ran), parks, run.result) == (["ann", "ann", "bob"], 3, "paid ann | paid bob | paid ann")


def test_a_tool_that_failed_is_not_tried_again_when_the_next_one_is_approved(desk):
    ran = []
    pay = asking(ran, fails=["ann"])

    def in_turn(state):
        log = []
        for to in ("ann", "bob"):
            try:
                log.append(pay.invoke({"to": to, "amount": 1}))
            except Exception as error:
                if not str(error).endswith("The bank said no."):
                    raise
        return {"log": log}

    run, parks = approve_all(desk, in_line({"node": in_turn}), EMPTY)
    assert (ran, parks, run.result) == (["ann", "bob"], 2, {"log": ["paid bob"]})


def test_a_tool_that_is_not_run_again_leaves_the_next_its_own_sub_agent(desk):
    helper = in_line({"help": lambda state: {"log": [interrupt("Sure?")] if "bob" in state["log"] else []}})

    @tool
    def delegate(to: str) -> list:
        """Delegate."""
        interrupt(to)
        return helper.invoke({"log": [to]})["log"]

    graph = in_line({"node": lambda state: {"log": [delegate.invoke({"to": to}) for to in ("ann", "bob")]}})
    run, parks = approve_all(desk, graph, EMPTY)
    assert (run.result, parks) == ({"log": [["ann"], ["bob", True]]}, 3)


def test_a_hook_that_retries_a_tool_gets_the_first_attempts_failure(desk):
    ran = []
    retry = ToolRetryMiddleware(initial_delay=0, jitter=False)
    agent = create_agent(Script(turns=[payments("ann")]), [asking(ran, fails=["ann"])], middleware=[retry])
    run, parks = approve_all(desk, agent, HELLO)
    assert (ran, parks, desk.statuses(run)) == (["ann"], 1, ["execute_failed"])
    assert "The bank said no." in run.result


@pytest.mark.parametrize("shape", ["task", "sub-agent"])
def test_a_retry_policy_below_the_top_graph_does_not_use_a_yes_twice(desk, shape):
    ran, policy = [], RetryPolicy(initial_interval=0, jitter=False)

    def pay(state):
        interrupt("Pay?")
        ran.append("paid")
        raise ConnectionError

    helper = StateGraph(State).add_node(pay, retry_policy=policy).add_edge(START, "pay").compile()

    def node(state):
        return task(retry_policy=policy)(pay)(state).result() if shape == "task" else helper.invoke(state)

    run, _ = approve_all(desk, entrypoint()(node) if shape == "task" else in_line({"node": node}), EMPTY)
    assert (ran, run.status, desk.statuses(run)) == (["paid"], "failed", ["execute_failed"])


def test_a_failure_that_the_tool_node_handles_is_recorded_and_survives_a_retry(desk):
    ran = []
    node = ToolNode([asking(ran, fails=["ann"])], handle_tool_errors=True)
    flow = DurableGraph("flow", tool_loop([payments("ann")], [], node=node), on_finish=crash_once())
    run = flow.invoke(HELLO).run
    desk.decide(run, YES)
    desk.crash_and_retry(flow, run)
    assert "The bank said no." in flow.resume(run.id).result
    assert (ran, desk.statuses(run)) == (["ann"], ["execute_failed"])


def test_an_approval_that_its_node_no_longer_asks_for_is_not_recorded_as_executed(desk):
    owed = [400]

    def refund(state):
        if owed:
            interrupt({"refund": owed[0]})

    flow = DurableGraph("flow", in_line({"refund": refund}))
    run = flow.invoke(EMPTY).run
    owed.clear()
    assert desk.finish(flow, run, YES).status == "completed"
    assert desk.actions(run)[0]["result_detail"].startswith("NotRun: ")
