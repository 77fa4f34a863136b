"""What the adapters share: the stored format, limits, refused schemas and missing extras."""

import importlib
import json
import sys

import pytest
from langchain_core.tools import StructuredTool
from langgraph.graph import MessagesState
from langgraph.types import interrupt

from hitl_client import CannotLoad, InvalidValue
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, SAMPLES, YES, answer
from tests.acceptance.sdk.adapters.graphs import HELLO, careless, in_line, refunder
from tests.harness.cast import set_policies
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database

ADAPTERS = {
    "langgraph": ("DurableGraph", "langgraph_agent", "graph"),
    "openai_agents": ("DurableAgent", "openai_agent", "agent"),
    "pydantic_ai": ("DurableAgent", "pydantic_agent", "agent"),
}


def example(adapter, workflow="support", **options):
    kind, module, name = ADAPTERS[adapter]
    durable = getattr(importlib.import_module(f"hitl_client.adapters.{adapter}"), kind)
    return durable(workflow, getattr(importlib.import_module(module), name), **options)


def sample(adapter):
    """The example agent as a release parked it. Add a sample for a new format; never write one again."""
    return json.loads((SAMPLES / f"{adapter}_format_1.json").read_text())


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_run_parked_in_format_1_is_resumed(desk, capsys, adapter):
    support = example(adapter)
    ended = desk.finish(support, desk.park_again(support, **sample(adapter)), EDIT, NO)
    assert ended.status == "completed"
    assert capsys.readouterr().out == "Refunded 40 on A-1\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "needs a newer hitl_client"),
        ({"adapter": "other"}, "not parked by the langgraph adapter"),
    ],
)
def test_a_state_of_another_kind_is_refused(desk, change, cause):
    support, stored = example("langgraph"), sample("langgraph")
    stored["checkpoint"]["state"] |= change
    with pytest.raises(CannotLoad, match=cause):
        desk.finish(support, desk.park_again(support, **stored), YES, YES)


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_approval_withdrawn_after_the_run_is_claimed_runs_nothing(desk, capsys, adapter):
    support = example(adapter)
    go_on = support._function

    def withdraw_and_go_on(run):
        desk.agent.ok(f"/actions/{run.actions[0].id}/cancel")
        return go_on(run)

    support._function = withdraw_and_go_on
    ended = desk.finish(support, desk.park_again(support, **sample(adapter)), YES, NO)
    assert "This call was withdrawn" in ended.result
    assert capsys.readouterr().out == ""


def test_a_call_that_nobody_answers_abandons_its_run(desk, capsys):
    set_policies('[[policy]]\nname = "Quick"\nkind = "refund"\ntimeout = "1s"')
    support = example("langgraph")
    run = support.invoke(HELLO).run
    eventually(lambda: desk.read(run)["status"] == "abandoned")
    assert support.resume(run.id) is None
    assert capsys.readouterr().out == ""


def test_a_migration_takes_and_returns_the_data(desk):
    graph, finished = in_line({"a": careless([], "a")}), []
    run = DurableGraph("flow", graph).invoke({"log": []}, data={"user": 7}).run
    flow = DurableGraph("flow", graph, version=2, on_finish=finished.append)
    flow.migration(1, 2)(lambda data: {"customer": data["user"]})
    desk.finish(flow, run, YES)
    assert finished[0].data == {"customer": 7}


def test_data_that_is_not_json_is_refused_before_the_agent_works(desk):
    fired = []
    with pytest.raises(InvalidValue, match="user"):
        DurableGraph("flow", in_line({"a": fired.append})).invoke({"log": []}, data={"user": object()})
    assert fired == []


def test_a_long_conversation_keeps_its_newest_messages(desk):
    messages = [("user", f"{number} {'x' * 500_000}") for number in range(9)] + [("user", "é" * 400_000)]
    flow = DurableGraph("flow", in_line({"a": lambda state: interrupt("?")}, MessagesState))
    [action] = flow.invoke({"messages": messages}).run.actions
    note, *kept, last = (message["content"] for message in action.document["context"]["transcript"])
    assert note == f"[{9 - len(kept)} earlier messages left out]"
    assert kept[-1] == messages[8][1]
    assert last.endswith("é… [cut short]")


@pytest.mark.parametrize("order", [{"type": "text"}, {"$ref": "urn:elsewhere"}])
def test_a_schema_that_the_server_refuses_is_loosened_on_any_park(desk, caplog, order):
    fired = []
    schema = {"type": "object", "properties": {"order": order, "amount": {"type": "integer"}}}
    refund = StructuredTool(name="refund", args_schema=schema, func=lambda **given: fired.append(given))
    question = {"type": "string", "pattern": "(?<!X)-1"}
    nodes = {"ask": lambda state: interrupt("?", response_schema=question) and None}
    flow = DurableGraph("flow", in_line({**nodes, "agent": refunder([], tools=[refund])}, MessagesState))
    run = flow.invoke(HELLO).run
    assert desk.finish(flow, run, answer("A-1")).status == "parked"

    stored = desk.actions(run)[0]["payload_schema"]
    assert stored == schema | {"x-hitl-lenient": True}
    assert "The schema of refund was refused" in caplog.text
    desk.finish(flow, run, EDIT, NO)
    assert fired == [{"order": "A-1", "amount": 40}]


def test_the_reviewer_is_told_when_a_schema_is_too_large_to_send(desk):
    schema = {"type": "object", "properties": {"order": {"enum": ["A-1", "B-2", "x" * 2**20]}}}
    refund = StructuredTool(name="refund", args_schema=schema, func=lambda **given: "Paid.")
    flow = DurableGraph("flow", refunder([], tools=[refund]))
    action = flow.invoke(HELLO).run.actions[0].document
    assert action.get("payload_schema") is None
    assert "an edit is not checked" in action["context"]["summary"]
    assert action["context"]["transcript"]


@pytest.mark.parametrize(
    ("adapter", "package", "extra"),
    [
        ("langgraph", "langchain_core", "langgraph"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
    ],
)
def test_without_its_framework_an_adapter_says_what_to_install(monkeypatch, adapter, package, extra):
    for name in list(sys.modules):
        if name.startswith((f"hitl_client.adapters.{adapter}", f"{package}.")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install './sdk\[{extra}\]'"):
        importlib.import_module(f"hitl_client.adapters.{adapter}")
