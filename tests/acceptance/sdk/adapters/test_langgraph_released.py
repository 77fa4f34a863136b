"""Runs as the first release parked them, in `samples/langgraph_released.json`. Never write that again."""

import json

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState
from langgraph.types import interrupt

import hitl_client
from hitl_client._io import BLOCKING, block
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, SAMPLES, YES
from tests.acceptance.sdk.adapters.graphs import (
    HELLO,
    Script,
    delegating,
    in_line,
    pay_tool,
    payer,
    payments,
    tool_loop,
)

pytestmark = pytest.mark.one_database

BOTH = [payments("ann", "bob")]
ANN, EDITED, BOB = ("ann", 400), ("ann", 40), ("bob", 400)


def asks_twice(ran):
    def node(state):
        interrupt("First?")
        interrupt("Second?")
        ran.append(ANN)

    return in_line({"node": node}, MessagesState)


# The graph, the decisions at each park, and what runs.
SHAPES = {
    "per call": (lambda ran: payer(BOTH, [pay_tool(ran)], mode="per_call"), [[EDIT, NO]], [EDITED]),
    "before a ToolNode": (
        lambda ran: tool_loop(BOTH, [pay_tool(ran)], interrupt_before=["tools"]),
        [[EDIT, NO]],
        [EDITED],
    ),
    "before an agent's tools": (
        lambda ran: create_agent(Script(turns=BOTH), [pay_tool(ran)], interrupt_before=["tools"]),
        [[NO, YES]],
        [BOB],
    ),
    "beside a call with no id": (
        lambda ran: tool_loop(
            [payments("ann") + payments("bob", key="")], [pay_tool(ran)], interrupt_before=["tools"]
        ),
        [[YES]],
        [ANN],
    ),
    "in a subgraph": (
        lambda ran: in_line({"agent": payer(BOTH, [pay_tool(ran)])}, MessagesState),
        [[EDIT, NO]],
        [EDITED],
    ),
    "two tools that ask": (lambda ran: tool_loop(BOTH, [pay_tool(ran, asks=True)]), [[YES], [NO]], [ANN]),
    "two sub-agents": (
        lambda ran: delegating({to: payer([payments(to)], [pay_tool(ran)]) for to in ("ann", "bob")}),
        [[EDIT], [YES]],
        [EDITED, BOB],
    ),
    "at a node's second question": (asks_twice, [[YES]], [ANN]),
}


def sample(name):
    return json.loads((SAMPLES / "langgraph_released.json").read_text())[name]


@pytest.mark.parametrize("name", SHAPES)
def test_a_run_that_the_first_release_parked_goes_on(desk, name):
    build, parks, expected = SHAPES[name]
    ran = []
    flow = DurableGraph("flow", build(ran))
    run = desk.park_again(flow, **sample(name))
    for decisions in parks:
        run = desk.finish(flow, run, *decisions)
    assert (run.status, ran) == ("completed", expected)


def test_a_thread_that_it_parked_whole_refuses_a_second_turn_or_is_withdrawn(desk):
    ran, stored = [], sample("per call")
    flow = DurableGraph("flow", SHAPES["per call"][0](ran))
    run = desk.park_again(flow, **stored)
    thread = block(flow._parked_agent(BLOCKING, run))["thread"]
    with pytest.raises(hitl_client.ConversationParked, match=run.id):
        flow.invoke(HELLO, thread_id=thread)
    assert "was withdrawn" in flow.invoke(HELLO, thread_id=thread, if_parked="withdraw").answer
    assert (desk.read(run)["status"], ran) == ("cancelled", [])


def test_a_thread_that_it_parked_refuses_a_second_turn(desk, tmp_path):
    ran, stored = [], sample("durable")
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
        saver.conn.executescript(stored.pop("database"))
        flow = DurableGraph("flow", payer(BOTH, [pay_tool(ran)], checkpointer=saver))
        run = desk.park_again(flow, **stored)
        with pytest.raises(hitl_client.ConversationParked, match=run.id):
            flow.invoke(HELLO, thread_id="t")
        desk.finish(flow, run, EDIT, NO)
    assert ran == [EDITED]
