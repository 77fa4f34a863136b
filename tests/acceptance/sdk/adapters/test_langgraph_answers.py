"""An answer goes only to the `interrupt()` that asked, and only if that shows the same value again."""

import asyncio
import threading
from itertools import count

import pytest
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt

from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import NO, YES
from tests.acceptance.sdk.adapters.graphs import HELLO, State, in_line, pay_tool, payments, start, tool_loop

pytestmark = pytest.mark.one_database

EMPTY = {"log": []}


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_an_answer_reaches_the_call_that_asked_though_another_gets_there_first(desk, how):
    ran, bob_has_asked = [], threading.Event()

    def pay(to: str, amount: int) -> str:
        """Pay someone."""
        assert to == "bob" or bob_has_asked.wait(30)
        try:
            said = interrupt("Sure?")
        finally:
            bob_has_asked.set()
        ran.extend([to] if said else [])
        return to

    flow = DurableGraph(
        "flow", tool_loop([payments("ann", "bob")], [pay]), on_reject={"tools": lambda _: False}
    )
    run = (flow.invoke(HELLO) if how == "invoke" else asyncio.run(flow.ainvoke(HELLO))).run
    assert '"to": "ann"' in desk.actions(run)[0]["preview"]["body"]
    bob_has_asked.clear()
    assert desk.finish(flow, run, YES, NO).result == "ann | bob"
    assert ran == ["ann"]


def test_a_tool_that_ignores_the_answer_does_not_run_on_a_no_but_its_neighbour_does(desk):
    ran = []
    flow, run = start(tool_loop([payments("ann", "bob")], [pay_tool(ran, asks=True)]))
    assert "stopped_by" in desk.finish(flow, run, NO, YES).result
    assert (ran, desk.statuses(run)) == ([("bob", 400)], ["rejected", "executed"])


def test_calls_that_have_finished_do_not_run_again_while_a_neighbour_asks(desk):
    ran = []

    def step(name: str, asks: int) -> str:
        """Take a step."""
        for number in range(asks):
            interrupt(number)
        ran.append(name)
        return name

    calls = [(name, "step", {"name": name, "asks": asks}) for asks, name in enumerate("abc")]
    flow, run = start(tool_loop([calls], [step]))
    desk.finish(flow, run, YES, YES)
    assert desk.finish(flow, run, YES).result == "a | b | c"
    assert ran == ["a", "b", "c"]


def test_a_node_that_shows_another_value_is_asked_about_again(desk):
    ran, price = [], [10]

    def buy(state):
        interrupt({"price": price[0]})
        ran.append(price[0])

    flow, run = start(in_line({"buy": buy}), EMPTY)
    price[0] = 99
    [again] = desk.finish(flow, run, YES).actions
    assert (ran, again.document["payload"]) == ([], {"price": 99})
    assert flow.client.get(run.actions[0].id).result_detail.startswith("NotRun: ")
    desk.finish(flow, run, YES)
    assert ran == [99]


def test_an_earlier_answer_is_bound_to_its_value_too(desk):
    ran, price = [], [10]

    def buy(state):
        interrupt({"price": price[0]})
        interrupt("Really?")
        ran.append(price[0])

    flow, run = start(in_line({"buy": buy}), EMPTY)
    desk.finish(flow, run, YES)
    price[0] = 99
    assert desk.finish(flow, run, YES).actions[0].document["payload"] == {"price": 99}
    assert ran == []


def test_a_node_that_never_shows_the_same_value_is_not_asked_about_for_ever(desk):
    numbers = count()
    flow, run = start(in_line({"buy": lambda state: interrupt(next(numbers)) and None}), EMPTY)
    ended = [desk.finish(flow, run, YES) for _ in range(3)][-1]
    assert ended.result_detail.startswith("UnsafeShape: The node buy asks something else each time")


def test_a_node_that_is_retried_before_it_asks_still_gets_its_answer(desk):
    attempts = count()

    def buy(state):
        if next(attempts) == 0:
            raise ConnectionError
        return {"log": [interrupt("Buy?")]}

    graph = StateGraph(State).add_node(buy, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    flow, run = start(graph.add_edge(START, "buy").compile(), EMPTY)
    assert desk.finish(flow, run, YES).result == {"log": [True]}


def test_a_node_that_asks_and_runs_each_call_in_a_loop_runs_none_twice(desk):
    ran = []
    pay = tool(pay_tool(ran))

    def by_hand(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [interrupt(call["args"]) and pay.invoke(call) for call in calls]}

    flow, run = start(tool_loop([payments("ann", "ann", "bob")], [], node=by_hand))
    ended = [desk.finish(flow, run, YES) for _ in range(3)][-1]
    assert ran == [("ann", 400), ("ann", 400), ("bob", 400)]
    assert ended.status == "completed"


def test_parallel_tasks_of_the_functional_api_each_get_their_own_answer(desk):
    ran = []

    @task
    def pay(to):
        if interrupt(to):
            ran.append(to)

    @entrypoint()
    def payroll(people):
        return [future.result() for future in [pay(to) for to in people]]

    flow, run = start(payroll, ["ann", "bob", "cy"], on_reject={"payroll": lambda action: False})
    for _ in range(3):
        if run.status == "parked":
            run = desk.finish(
                flow, run, *[NO if a["preview"]["body"] == "bob" else YES for a in desk.actions(run)]
            )
    assert (run.status, sorted(ran)) == ("completed", ["ann", "cy"])
