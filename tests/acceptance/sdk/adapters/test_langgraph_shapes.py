"""Whatever the graph's shape, only what was approved runs, and only once."""

from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, Send, interrupt

from hitl_client import UnsafeShape
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, YES, Crash, crash_once
from tests.acceptance.sdk.adapters.graphs import (
    HELLO,
    Script,
    delegating,
    in_line,
    pay_tool,
    payer,
    payments,
    start,
    tool_loop,
)

pytestmark = pytest.mark.one_database

EMPTY = {"log": []}


GATES = {
    "before a ToolNode": lambda turns, pay: tool_loop(turns, [pay], interrupt_before=["tools"]),
    "before an agent's tools": lambda turns, pay: create_agent(
        Script(turns=turns), [pay], interrupt_before=["tools"]
    ),
    "batched": lambda turns, pay: payer(turns, [pay]),
}


@pytest.mark.parametrize("key", ["", None, "same"])
@pytest.mark.parametrize("build", GATES.values(), ids=GATES)
def test_calls_without_an_id_of_their_own_each_get_their_decision(desk, build, key):
    ran = []
    calls = [(key, *call[1:]) for call in payments("ann", "bob", "ann", "cy")]
    flow, run = start(build([calls], pay_tool(ran)))
    assert desk.finish(flow, run, NO, EDIT, YES, NO).status == "completed"
    assert sorted(ran) == [("ann", 400), ("bob", 40)]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_two_sub_agents_are_asked_at_once_and_pay_once_each(desk, mode):
    ran = []
    turns = {"ann": [payments("ann")], "bob": [payments("bob"), payments("cy")]}
    flow, run = start(delegating({to: payer(turns[to], [pay_tool(ran)], mode=mode) for to in turns}))
    desk.finish(flow, run, YES, EDIT)
    ended = desk.finish(flow, run, YES)
    assert sorted(ran) == [("ann", 400), ("bob", 40), ("cy", 400)]
    assert ended.result.startswith("paid ann 400 | ")


def test_sub_agents_that_a_node_calls_in_turn_pay_once_each(desk):
    ran = []
    helpers = [payer([payments(to)], [pay_tool(ran)]) for to in ("ann", "bob")]
    flow, run = start(in_line({"both": lambda state: [one.invoke(HELLO) for one in helpers] and None}), EMPTY)
    desk.finish(flow, run, YES)
    assert desk.finish(flow, run, YES).status == "completed"
    assert ran == [("ann", 400), ("bob", 400)]


def test_one_agent_sent_out_twice_keeps_its_decisions_apart(desk):
    ran = []

    def pay(to: str, amount: int, state: Annotated[dict, InjectedState]) -> str:
        """Pay someone."""
        ran.append(state["messages"][0].text)
        return "paid"

    graph = StateGraph(MessagesState).add_node("agent", payer([payments("ann")], [pay]))
    graph.add_conditional_edges(START, lambda _: [Send("agent", {"messages": [("user", x)]}) for x in "ab"])
    flow, run = start(graph.compile())
    desk.finish(flow, run, NO, YES)
    assert ran == ["b"]


def test_each_of_a_supervisors_handoffs_in_one_step_gets_its_own_decisions(desk):
    ran = []

    def transfer(to: str) -> Command:
        """Hand off."""
        return Command(goto=[Send(to, HELLO)], graph=Command.PARENT)

    people = ("ann", "bob", "cy")
    supervisor = tool_loop(
        [[(to, "transfer", {"to": to}) for to in people]], [transfer], interrupt_before=["tools"]
    )
    graph = (
        StateGraph(MessagesState).add_node("boss", supervisor, destinations=people).add_edge(START, "boss")
    )
    for to in people:
        graph.add_node(to, payer([payments(to)], [pay_tool(ran)]))
    flow, run = start(graph.compile())
    desk.finish(flow, run, YES, NO, YES)
    assert desk.finish(flow, run, NO, EDIT).status == "completed"
    assert ran == [("cy", 40)]


def test_a_tool_that_pauses_without_saying_what_for_is_refused(desk):
    def pay(to: str, amount: int) -> str:
        """Pay someone."""
        raise GraphInterrupt

    with pytest.raises(UnsafeShape, match=r"The tool pay pauses without saying what it waits for.*Ask with"):
        start(tool_loop([payments("ann")], [pay]))
    assert desk.reviewer.read("/runs")["items"] == []


@pytest.mark.parametrize("build", GATES.values(), ids=GATES)
def test_an_edit_lasts_while_the_tool_asks_something_of_its_own(desk, build):
    ran = []
    flow, run = start(build([payments("ann")], pay_tool(ran, asks=True)))
    assert desk.finish(flow, run, EDIT).actions[0].document["payload"] == {"to": "ann", "amount": 40}
    assert desk.finish(flow, run, YES).status == "completed"
    assert ran == [("ann", 40)]


def test_a_sub_agent_that_pauses_short_of_an_approved_call_asks_again(desk):
    ran = []
    tally = after_model(name="tally")(lambda state, runtime: interrupt("Go on?") and None)
    flow, run = start(delegating({"ann": payer([payments("ann")], [pay_tool(ran)], before=[tally])}))
    desk.finish(flow, run, YES)
    desk.finish(flow, run, YES, NO)
    assert ran == []


@pytest.mark.parametrize("dies", ["in the step", "at the end"])
@pytest.mark.parametrize("build", GATES.values(), ids=GATES)
def test_a_retry_with_a_durable_checkpointer_repeats_no_call(desk, tmp_path, build, dies):
    ran, crashes = [], [Crash()] if dies == "in the step" else []

    class Dying(BaseCallbackHandler):
        def on_chain_end(self, outputs, **more):
            if ran and crashes and "paid" in str(outputs):
                raise crashes.pop()

    with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
        flow, run = start(
            build([payments("ann", "bob")], pay_tool(ran)).copy({"checkpointer": saver}),
            options=lambda data: {"config": {"callbacks": [Dying()]}},
            on_finish=None if crashes else crash_once(),
        )
        desk.decide(run, EDIT, NO)
        desk.crash_and_retry(flow, run)
        assert "paid ann 40" in flow.resume(run.id).result
    assert ran == [("ann", 40)]


def test_a_long_turn_parks_only_where_it_got_to(desk):
    def read(page: int) -> str:
        """Read a page."""
        return "x" * 10_000

    turns = [[(str(page), "read", {"page": page})] for page in range(10)] + [payments("ann")]
    _, run = start(payer(turns, [read, pay_tool([])]))
    assert len(str(desk.checkpoint(run))) < 200_000


def test_a_pause_holds_each_call_of_a_tool_node_that_has_a_fallback(desk):
    ran = []
    node = ToolNode([pay_tool(ran)]).with_fallbacks([RunnableLambda(pytest.fail)], exception_key="error")
    flow, run = start(tool_loop([payments("ann", "bob")], [], node=node, interrupt_before=["tools"]))
    assert desk.finish(flow, run, EDIT, NO).status == "completed"
    assert (ran, desk.statuses(run)) == ([("ann", 40)], ["executed", "rejected"])


def test_a_pause_before_a_hand_written_tool_node_shows_the_calls(desk):
    _, run = start(tool_loop([payments("ann")], [], node=lambda state: None, interrupt_before=["tools"]))
    assert 'call pay with {"to": "ann", "amount": 400}' in desk.actions(run)[0]["preview"]["body"]


@pytest.mark.parametrize("hand_written", [False, True])
def test_a_tool_that_asks_and_then_hands_its_call_to_a_tool_of_the_same_name(desk, hand_written):
    ran = []
    inner = StructuredTool.from_function(pay_tool(ran))

    def reviewed(**arguments):
        config = {"allow_accept": True, "allow_edit": True, "allow_respond": True}
        [said] = interrupt([{"action_request": {"action": "pay", "args": arguments}, "config": config}])
        return said["args"] if said["type"] == "response" else inner.invoke(said["args"]["args"])

    outer = StructuredTool.from_function(
        reviewed, name="pay", args_schema=inner.args_schema, description="Pay."
    )

    def in_turn(state):
        return {"messages": [outer.invoke(call) for call in state["messages"][-1].tool_calls]}

    turn = [one for key in "abc" for one in payments("ann", key=key)]
    flow, run = start(tool_loop([turn], [outer], node=in_turn if hand_written else None))
    for decisions in ([NO], [YES], [EDIT]) if hand_written else [[NO, YES, EDIT]]:
        run = desk.finish(flow, run, *decisions)
    assert (run.status, sorted(ran)) == ("completed", [("ann", 40), ("ann", 400)])
    assert hand_written or desk.actions(run)[1]["result_payload"] == {"output": {"content": "paid ann 400"}}


def test_the_answer_is_the_last_message_in_either_version_of_a_graphs_output(desk):
    flow = DurableGraph("flow", payer([payments("ann")], [pay_tool([])]), options=lambda _: {"version": "v2"})
    assert desk.finish(flow, flow.invoke(HELLO).run, YES).result == "paid ann 400"


def test_a_pause_before_one_tool_node_does_not_hold_another(desk):
    ran = []

    def look() -> str:
        """Look."""
        ran.append("look")
        return "seen"

    model = Script(turns=[[("a", "look", {}), *payments("ann")]])
    graph = (
        StateGraph(MessagesState)
        .add_node("safe", ToolNode([look]))
        .add_node("risky", ToolNode([pay_tool(ran)]))
    )
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]}).add_edge(
        START, "model"
    )
    graph.add_conditional_edges(
        "model",
        lambda state: [
            Send(to, [call])
            for to, call in zip(("safe", "risky"), state["messages"][-1].tool_calls, strict=True)
        ],
    )
    flow, run = start(graph.compile(interrupt_before=["risky"]))
    desk.finish(flow, run, NO)
    assert ran == ["look"]


def test_a_tool_that_asks_for_itself_is_shown_by_its_own_options(desk):
    _, run = start(
        tool_loop([payments("ann")], [pay_tool([], asks=True)]), tools={"pay": {"title": "Pay {to}"}}
    )
    assert run.actions[0].title == "Pay ann"
