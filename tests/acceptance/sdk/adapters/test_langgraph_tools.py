"""Tool calls held by `HumanInTheLoopMiddleware`, or by a pause before a ToolNode."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, after_model
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.types import Command, interrupt
from langgraph_agent import ScriptedModel

from hitl_client import CannotLoad
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, SECRET, WITHDRAWN, YES, answer, crash_once
from tests.acceptance.sdk.adapters.graphs import (
    HELLO,
    TWO_REFUNDS,
    in_line,
    refund_tool,
    refunder,
    side_by_side,
)

pytestmark = pytest.mark.one_database

MODES = pytest.mark.parametrize("mode", ["batched", "per_call"])


def scripted(state):
    return {"messages": [ScriptedModel(calls=TWO_REFUNDS).invoke(state["messages"])]}


def by_hand(fired, model=scripted):
    graph = StateGraph(MessagesState)
    graph.add_node("model", model)
    graph.add_node("tools", ToolNode([refund_tool(fired)]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(interrupt_before=["tools"])


def called_from_a_node(agent):
    return in_line({"delegate": lambda state: agent.invoke(state)}, MessagesState)


def called_from_a_tool(agent):
    def delegate() -> str:
        """Hand over."""
        return agent.invoke(HELLO)["messages"][-1].text

    return create_agent(ScriptedModel(calls=[("delegate", {})]), [delegate])


def edit_a_and_reject_b(run):
    """Calls deep inside a node are listed in the order in which they happened to pause."""
    return [EDIT if action.document["payload"]["order"] == "A-1" else NO for action in run.actions]


GRAPHS = {
    "batched": refunder,
    "per call": lambda fired: refunder(fired, mode="per_call"),
    "before a ToolNode": by_hand,
    "before an agent's tools": lambda fired: create_agent(
        ScriptedModel(calls=TWO_REFUNDS), [refund_tool(fired)], interrupt_before=["tools"]
    ),
    "in a subgraph": lambda fired: in_line({"agent": refunder(fired)}, MessagesState),
    "in a subgraph with memory": lambda fired: in_line(
        {"a": refunder(fired, checkpointer=True)}, MessagesState
    ),
    "called from a node": lambda fired: called_from_a_node(refunder(fired)),
    "called from a tool": lambda fired: called_from_a_tool(refunder(fired, mode="per_call")),
}


@pytest.mark.parametrize("start", ["invoke", "ainvoke"])
@pytest.mark.parametrize("build", GRAPHS.values(), ids=GRAPHS)
def test_the_edit_runs_and_the_model_hears_of_it_and_of_the_rejection(desk, build, start):
    fired = []
    support = DurableGraph("support", build(fired))
    run = (support.invoke(HELLO) if start == "invoke" else asyncio.run(support.ainvoke(HELLO))).run
    assert sorted((action["payload"] for action in desk.actions(run)), key=str) == [
        args for _, args in TWO_REFUNDS
    ]

    ended = desk.finish(DurableGraph("support", build(fired)), run, *edit_a_and_reject_b(run))

    assert fired == [("A-1", 40)], ended.result_detail
    assert sorted(desk.statuses(run)) == ["executed", "rejected"]
    assert ended.result.count('"amount": 40}') == 1
    assert "Use €40, not €400" in ended.result


@MODES
def test_reviewers_get_the_schema_and_the_conversation_but_no_secret(desk, mode):
    seen = []

    def refund(order: str, amount: int, runtime: ToolRuntime[dict]) -> str:
        """Pay back."""
        seen.append(runtime.context["token"])
        return "done"

    graph = refunder([], mode=mode, tools=[refund], system_prompt=SECRET)
    options = {"context": {"token": SECRET}, "config": {"configurable": {"key": SECRET}}}
    support = DurableGraph("support", graph, options=lambda data: options)
    run = support.invoke({"messages": [("system", SECRET), ("user", "Refund both.")]}, data=SECRET).run

    action = desk.actions(run)[0]
    assert (action["kind"], action["editable"]) == ("refund", ["payload"])
    assert list(action["payload_schema"]["properties"]) == ["order", "amount"]
    assert (action["title"], action["preview"]["body"]) == ("Call refund", "Pay back.")
    user, assistant = action["context"]["transcript"]
    assert user == {"role": "user", "content": "Refund both."}
    assert len(assistant["tool_calls"]) == 2
    bad = {"verdict": "approve", "edited": {"payload.amount": "forty"}}
    assert desk.reviewer.post(f"/actions/{action['id']}/decision", json=bad).status_code == 422

    ended = desk.finish(support, run, {**YES, "comment": "Just this once."}, WITHDRAWN)
    assert seen == [SECRET]
    assert "Just this once." in ended.result
    assert "withdrawn" in ended.result
    assert SECRET not in desk.all_shown(run)


@MODES
@pytest.mark.parametrize(
    ("allowed", "editable", "decisions", "expected", "heard"),
    [
        (["approve", "reject"], False, [YES, NO], [("A-1", 400)], "Use €40"),
        (["edit", "respond"], True, [YES, NO], [("A-1", 400)], "Use €40"),
        (["respond"], False, [answer("By cheque"), NO], [], "By cheque"),
    ],
)
def test_only_the_allowed_responses_are_on_offer(desk, mode, allowed, editable, decisions, expected, heard):
    fired = []
    support = DurableGraph("support", refunder(fired, mode=mode, config={"allowed_decisions": allowed}))
    run = support.invoke(HELLO).run
    assert bool(desk.actions(run)[0]["editable"]) is editable
    assert heard in desk.finish(support, run, *decisions).result
    assert fired == expected


def test_a_no_that_the_middleware_cannot_take_stops_the_graph(desk):
    fired = []
    support = DurableGraph("support", refunder(fired, config={"allowed_decisions": ["approve"]}))
    run = support.invoke(HELLO).run
    assert desk.finish(support, run, YES, NO).result["stopped_by"][0]["comment"] == NO["comment"]
    assert fired == []
    assert desk.statuses(run) == ["execute_failed", "rejected"]


@MODES
@pytest.mark.parametrize("wrap", [lambda agent: agent, called_from_a_tool])
def test_a_condition_that_changes_its_mind_runs_nothing_unapproved(desk, mode, wrap):
    fired, gated = [], [True]
    config = {"allowed_decisions": ["approve", "edit", "reject"], "when": lambda request: bool(gated)}
    support = DurableGraph("support", wrap(refunder(fired, mode=mode, config=config)))
    run = support.invoke(HELLO).run
    gated.clear()
    ended = desk.finish(support, run, *edit_a_and_reject_b(run))
    assert fired == [("A-1", 40)]
    assert '"amount": 40}' in ended.result


def test_one_approval_is_one_attempt_whatever_the_middleware_retries(desk):
    attempts = []

    def refund(order: str, amount: int) -> str:
        """Pay back."""
        attempts.append(order)
        raise ConnectionError("The bank hung up.")

    graph = refunder([], tools=[refund], more=[ToolRetryMiddleware(initial_delay=0)])
    support = DurableGraph("support", graph)
    run = support.invoke(HELLO).run
    assert "The bank hung up." in desk.finish(support, run, YES, NO).result
    assert attempts == ["A-1"]
    assert desk.statuses(run) == ["execute_failed", "rejected"]


def test_an_error_that_the_tool_handles_is_still_a_failed_action(desk):
    @tool
    def refund(order: str, amount: int) -> str:
        """Pay back."""
        raise ToolException("No such order.")

    refund.handle_tool_error = True
    support = DurableGraph("support", refunder([], tools=[refund]))
    run = support.invoke(HELLO).run
    assert "No such order." in desk.finish(support, run, YES, NO).result
    assert desk.statuses(run) == ["execute_failed", "rejected"]


@pytest.mark.parametrize("as_command", [False, True])
def test_a_retried_run_uses_the_recorded_result(desk, as_command):
    fired = []

    def refund(order: str, amount: int, runtime: ToolRuntime):
        """Pay back."""
        fired.append(amount)
        message = ToolMessage("receipt", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]}) if as_command else message

    support = DurableGraph("support", refunder([], tools=[refund]), on_finish=crash_once())
    run = support.invoke(HELLO).run
    desk.decide(run, EDIT, NO)
    desk.crash_and_retry(support, run)
    assert "receipt" in support.resume(run.id).result
    assert fired == [40]


@pytest.mark.parametrize(("second", "expected"), [(YES, [("A-1", 40)]), (NO, [])])
def test_a_call_that_the_graph_pauses_short_of_is_asked_again(desk, second, expected):
    fired = []
    tally = after_model(name="tally")(lambda state, runtime: interrupt("Go on?") and None)
    middleware = [tally, HumanInTheLoopMiddleware({"refund": True})]  # the last is the first to see a reply
    graph = create_agent(ScriptedModel(calls=TWO_REFUNDS), [refund_tool(fired)], middleware=middleware)
    support = DurableGraph("support", graph)
    run = support.invoke(HELLO).run
    assert desk.finish(support, run, EDIT, NO).status == "parked"
    assert desk.actions(run)[1]["payload"] == {"order": "A-1", "amount": 40}
    desk.finish(support, run, YES, second)
    assert fired == expected


def test_a_second_pause_before_a_call_keeps_its_edit(desk):
    fired = []
    support = DurableGraph("support", refunder(fired, interrupt_before=["tools"]))
    run = support.invoke(HELLO).run
    desk.finish(support, run, EDIT, NO)
    assert desk.finish(support, run, YES).status == "completed"
    assert fired == [("A-1", 40)]


def test_a_later_call_under_the_same_id_is_asked_about_as_itself(desk):
    fired, amounts = [], [40, 400]

    def model(state):
        calls = (
            [{"id": "same", "name": "refund", "args": {"order": "A-1", "amount": amounts.pop()}}]
            if amounts
            else []
        )
        return {"messages": [AIMessage("", tool_calls=calls)]}

    support = DurableGraph("support", by_hand(fired, model))
    run = support.invoke(HELLO).run
    assert desk.finish(support, run, NO).actions[0].document["payload"]["amount"] == 40
    desk.finish(support, run, YES)
    assert fired == [("A-1", 40)]


def test_two_subgraphs_whose_calls_share_ids_get_their_own_decisions(desk):
    left, right = [], []
    support = DurableGraph(
        "support", side_by_side({"a": refunder(left), "b": refunder(right)}, MessagesState)
    )
    desk.finish(support, support.invoke(HELLO).run, EDIT, NO, NO, YES)
    assert (left, right) == ([("A-1", 40)], [("B-2", 400)])


def test_a_run_whose_tool_is_gone_is_refused_by_name(desk):
    def other() -> str:
        """Something else."""

    run = DurableGraph("support", refunder([])).invoke(HELLO).run
    with pytest.raises(CannotLoad, match="no longer has the tool refund"):
        desk.finish(DurableGraph("support", refunder([], tools=[other])), run, YES, NO)
    assert desk.read(run)["status"] == "ready"
