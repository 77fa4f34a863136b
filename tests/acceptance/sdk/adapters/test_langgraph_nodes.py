"""Nodes that call `interrupt()`, and pauses before and after nodes."""

import asyncio

import pytest
from langgraph.cache.memory import InMemoryCache
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import CachePolicy, Command, Send, interrupt
from pydantic import BaseModel

from hitl_client import work
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, WITHDRAWN, YES, answer, crash_once
from tests.acceptance.sdk.adapters.graphs import State, careless, in_line, plain, side_by_side

pytestmark = pytest.mark.one_database

EMPTY = {"log": []}


def start(graph, **options):
    flow = DurableGraph("flow", graph, **options)
    return flow, flow.invoke(EMPTY).run


def test_a_graph_that_needs_nobody_parks_nothing(desk):
    finished = []
    outcome = DurableGraph("flow", in_line({"a": plain([], "a")}), on_finish=finished.append).invoke(EMPTY)
    assert (outcome.run, outcome.output) == (None, {"log": ["a"]})
    assert finished == [outcome]
    assert desk.reviewer.read("/runs")["items"] == []


def test_an_approved_node_runs_while_its_action_is_claimed(desk):
    def pay(state):
        said = interrupt("Pay?")
        return {"log": [said, *desk.statuses(run)]}

    flow, run = start(in_line({"pay": pay}))
    assert desk.actions(run)[0]["preview"]["body"] == "Pay?"
    assert desk.finish(flow, run, YES).result == {"log": [True, "executing"]}
    assert desk.statuses(run) == ["executed"]


@pytest.mark.parametrize("no", [NO, WITHDRAWN])
@pytest.mark.parametrize("nested", [False, True])
def test_a_node_that_ignores_the_answer_never_runs_on_a_no(desk, no, nested):
    fired, finished = [], []
    graph = side_by_side({"a": careless(fired, "a"), "b": careless(fired, "b"), "c": plain(fired, "c")})
    if nested:
        graph = in_line({"outer": in_line({"inner": graph}), "after": plain(fired, "after")})
    flow, run = start(graph, on_finish=finished.append)
    assert [action["payload"] for action in desk.actions(run)] == [{"step": "a"}, {"step": "b"}]

    assert desk.finish(flow, run, YES, no).status == "completed"
    assert fired == ["c", "a"]
    assert [action.kind for action in finished[0].stopped_by] == ["b"]


def test_a_rejected_node_does_not_run_even_if_it_no_longer_asks(desk):
    fired, asking = [], [True]

    def pay(state):
        if asking:
            interrupt("Pay?")
        fired.append("pay")

    flow, run = start(side_by_side({"a": careless(fired, "a"), "pay": pay}))
    asking.clear()
    desk.finish(flow, run, YES, NO)
    assert fired == ["a"]


def test_a_cache_does_not_carry_one_runs_yes_into_another(desk):
    fired = []
    graph = StateGraph(State).add_node("a", careless([], "a"), cache_policy=CachePolicy())
    graph.add_node("pay", plain(fired, "pay")).add_edge(START, "a").add_edge("a", "pay")
    graph.add_node("b", careless([], "b")).add_edge(START, "b")
    flow, first = start(graph.compile(cache=InMemoryCache()))
    second = flow.invoke(EMPTY).run
    desk.finish(flow, first, YES, YES)
    desk.finish(flow, second, NO, YES)
    assert fired == ["pay"]


def test_a_node_that_handles_a_no_is_given_one(desk):
    graph = in_line({"review": lambda state: {"log": [interrupt("Publish?")]}})
    flow, run = start(graph, on_reject={"review": lambda action: {"no": action.decision.comment}})
    assert desk.finish(flow, run, NO).result == {"log": [{"no": NO["comment"]}]}


def test_each_interrupt_of_one_node_gets_its_own_answer(desk):
    class Budget(BaseModel):
        euros: float

    def plan(state):
        where = interrupt("Where?", response_schema=str)
        return {"log": [where, interrupt("How much?", response_schema=Budget).euros]}

    flow, run = start(in_line({"plan": plan}))
    assert desk.finish(flow, run, answer("Oslo")).status == "parked"
    [question] = desk.actions(run)
    assert question["answer_schema"]["required"] == ["euros"]
    exact = '{"verdict": "approve", "answer": {"euros": 40.10}}'
    assert desk.reviewer.post(f"/actions/{question['id']}/decision", content=exact).is_success
    assert flow.resume(run.id).result == {"log": ["Oslo", 40.1]}


def test_only_the_unfinished_of_many_tasks_are_asked_about(desk):
    fired = []

    def pay(amount):
        for _ in range(amount // 100):
            interrupt(amount)
        fired.append(amount)

    graph = StateGraph(State).add_node(pay)
    graph.add_conditional_edges(START, lambda state: [Send("pay", amount) for amount in (5, 100, 200)])
    flow, run = start(graph.compile())
    desk.finish(flow, run, YES, YES)
    assert [action["payload"] for action in desk.actions(run)] == [200]
    assert desk.finish(flow, run, YES).status == "completed"
    assert fired == [5, 100, 200]


@pytest.mark.parametrize("pause", [{"interrupt_before": ["send"]}, {"interrupt_after": ["draft"]}])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("decision", "expected"), [(YES, ["draft", "send"]), (NO, ["draft"])])
def test_a_static_pause_holds_the_next_node(desk, pause, nested, decision, expected):
    fired = []
    graph = in_line({"draft": plain(fired, "draft"), "send": plain(fired, "send")}, **pause)
    flow, run = start(in_line({"outer": graph}) if nested else graph)
    [action] = desk.actions(run)
    assert (action["kind"], action["payload"], action["editable"]) == ("send", {"log": ["draft"]}, [])
    assert desk.finish(flow, run, decision).status == "completed"
    assert fired == expected
    assert desk.statuses(run) == ["executed" if decision is YES else "rejected"]


def test_a_pause_before_sent_tasks_shows_and_decides_each(desk):
    fired = []
    graph = StateGraph(State).add_node("pay", lambda sent: fired.append(sent["to"]))
    graph.add_conditional_edges(START, lambda state: [Send("pay", {"to": to}) for to in "xy"])
    flow, run = start(graph.compile(interrupt_before=["pay"]))
    assert [action["payload"] for action in desk.actions(run)] == [{"to": "x"}, {"to": "y"}]
    desk.finish(flow, run, NO, YES)
    assert fired == ["y"]


def test_a_pause_before_a_subgraph_does_not_approve_what_it_asks_inside(desk):
    fired = []
    flow, run = start(in_line({"outer": in_line({"a": careless(fired, "a")})}, interrupt_before=["outer"]))
    assert desk.finish(flow, run, YES).status == "parked"
    assert fired == []
    assert desk.finish(flow, run, YES).status == "completed"
    assert fired == ["a"]


def inbox_request(*allowed):
    config = {f"allow_{way}": way in allowed for way in ("accept", "edit", "respond", "ignore")}
    return {"action_request": {"action": "refund", "args": {"amount": 400}}, "config": config}


@pytest.mark.parametrize(
    ("allowed", "decision", "kind", "args"),
    [
        (["accept", "ignore"], YES, "accept", {"action": "refund", "args": {"amount": 400}}),
        (["accept", "edit"], EDIT, "edit", {"action": "refund", "args": {"amount": 40}}),
        (["respond", "ignore"], answer("By cheque"), "response", "By cheque"),
        (["accept", "ignore"], NO, "ignore", None),
        (["accept", "respond", "ignore"], {"verdict": "reject"}, "ignore", None),
        (
            ["accept", "respond", "ignore"],
            NO,
            "response",
            "A reviewer rejected this call, so it was not run. Their reason: Use €40, not €400",
        ),
    ],
)
def test_an_agent_inbox_request_gets_a_response_that_it_allows(desk, allowed, decision, kind, args):
    requests = [inbox_request(*allowed), inbox_request("accept")]
    flow, run = start(in_line({"ask": lambda state: {"log": interrupt(requests)}}))
    assert bool(desk.actions(run)[0]["editable"]) is ("edit" in allowed)
    first, second = desk.finish(flow, run, decision, YES).result["log"]
    assert (first, second["type"]) == ({"type": kind, "args": args}, "accept")


def test_an_agent_inbox_request_that_cannot_be_refused_stops_the_graph(desk):
    fired = []
    flow, run = start(in_line({"ask": lambda state: fired.append(interrupt(inbox_request("accept")))}))
    assert "stopped_by" in desk.finish(flow, run, NO).result
    assert fired == []


@pytest.mark.parametrize(("decision", "expected"), [(YES, ["draft", "send"]), (NO, ["draft"])])
def test_the_functional_api_is_held_too(desk, decision, expected):
    fired = []

    @task
    def draft():
        fired.append("draft")

    @task
    def send():
        interrupt("Send?")
        fired.append("send")

    @entrypoint()
    def mail(state):
        draft().result()
        return send().result()

    flow, run = start(mail)
    assert desk.finish(flow, run, decision).status == "completed"
    assert fired == expected
    assert desk.statuses(run) == ["executed" if decision is YES else "rejected"]


def test_a_worker_resumes_blocking_and_async_graphs_as_they_were_started(desk):
    async def pay(state):
        return {"log": [interrupt("Pay?")]}

    asynchronous = DurableGraph("async", in_line({"pay": pay}))
    flow, run = start(in_line({"a": careless([], "a")}))
    for one in (run, asyncio.run(asynchronous.ainvoke(EMPTY)).run):
        desk.decide(one, YES)
    assert work(flow, asynchronous, once=True, concurrency=2) == {"completed": 2}


@pytest.mark.parametrize("jumps", [False, True])
def test_a_retried_run_does_not_run_a_finished_node_again(desk, jumps):
    fired = []

    def pay(state):
        interrupt("Pay?")
        fired.append("pay")
        return Command(graph=Command.PARENT, update={"log": ["paid"]}) if jumps else {"log": ["paid"]}

    flow, run = start(in_line({"outer": in_line({"pay": pay})}), on_finish=crash_once())
    desk.decide(run, YES)
    desk.crash_and_retry(flow, run)
    assert flow.resume(run.id).result == {"log": ["paid"]}
    assert fired == ["pay"]
