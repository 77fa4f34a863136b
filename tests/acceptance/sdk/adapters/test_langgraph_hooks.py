"""The hooks are on LangGraph's classes: other graphs do not notice, and one that is passed by is an error."""

import pytest
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolNode
from langgraph.pregel import _algo
from langgraph.types import Command

from hitl_client import ConfigurationError
from hitl_client.adapters._core import needs_extra
from hitl_client.adapters.langgraph import DurableGraph, _self_test
from tests.acceptance.sdk.adapters.graphs import HELLO, delegating, pay_tool, payer, payments, tool_loop

pytestmark = pytest.mark.one_database

THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture(autouse=True)
def _installed():
    _self_test.install()


def test_a_graph_that_is_run_without_the_adapter_pauses_and_resumes_as_in_langgraph():
    ran = []
    agent = payer([payments("ann", "bob")], [pay_tool(ran)], checkpointer=InMemorySaver())
    agent.invoke(HELLO, THREAD)
    decisions = [{"type": "approve"}, {"type": "reject", "message": "No."}]
    answer = agent.invoke(Command(resume={"decisions": decisions}), THREAD)["messages"][-1].text
    assert (ran, "User rejected the tool call" in answer) == ([("ann", 400)], True)

    helper = tool_loop([payments("cy")], [pay_tool(ran)], interrupt_before=["tools"])
    graph = delegating({"cy": helper}, checkpointer=InMemorySaver())
    graph.invoke(HELLO, THREAD)
    assert graph.get_state(THREAD).interrupts == ()
    assert graph.invoke(None, THREAD)["messages"][-1].text == "paid cy 400"


def test_a_tool_that_is_run_without_the_adapter_raises_its_own_error():
    @tool
    def first() -> str:
        """The first of nothing."""
        return next(iter([]))

    with pytest.raises(StopIteration):
        first.run(tool_input={})


def unhooked(owner, name):
    return owner, name, getattr(owner, name).__wrapped__


@pytest.mark.parametrize(
    "change",
    [
        lambda: unhooked(_algo, "_scratchpad"),
        lambda: unhooked(BaseTool, "_to_args_and_kwargs"),
        lambda: unhooked(ToolNode, "ainvoke"),
        lambda: (
            ToolNode,
            "_run_one",
            lambda node, call, kind, runtime: node.tools_by_name["outer"].invoke(call),
        ),
    ],
)
def test_a_langgraph_that_passes_a_hook_by_is_refused(desk, monkeypatch, change):
    monkeypatch.setattr(*change())
    _self_test.install.cache_clear()
    with pytest.raises(ConfigurationError, match=r"cannot guard calls in langgraph \d.*Upgrade hitl_client"):
        DurableGraph("flow", payer([], []))


def test_a_framework_that_lacks_a_name_is_called_another_version():
    with pytest.raises(ImportError, match="does not fit the installed version"), needs_extra("langgraph"):
        from langgraph.types import _not_in_this_version  # noqa: F401
