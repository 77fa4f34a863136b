"""Where a graph's state is kept, and what happens when the graph changes meanwhile."""

import asyncio
import base64
import json
import runpy
import sys
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

import ormsgpack
import pytest
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command, interrupt

from hitl_client import CannotLoad, ConfigurationError, InvalidValue, awork
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, YES, Crash, documented
from tests.acceptance.sdk.adapters.graphs import (
    HELLO,
    State,
    careless,
    in_line,
    plain,
    refunder,
    side_by_side,
)

pytestmark = pytest.mark.one_database

EMPTY = {"log": []}
THREAD = {"configurable": {"thread_id": "t"}}


@dataclass
class Order:
    number: int


@pytest.fixture
def saver(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
        yield saver


def refused(desk, flow, run, cause):
    with pytest.raises(CannotLoad, match=cause):
        flow.resume(run.id)
    assert desk.read(run)["status"] == "ready"


def approved(desk, graph, **options):
    run = DurableGraph("flow", graph).invoke(EMPTY, **options).run
    desk.decide(run, *[YES] * len(run.actions))
    return run


def test_a_delta_channel_keeps_all_of_its_history(desk):
    class Deltas(TypedDict):
        log: Annotated[list, DeltaChannel(lambda log, writes: [*log, *(x for w in writes for x in w)])]

    nodes = {"a": plain([], "a"), "b": careless([], "b"), "c": careless([], "c")}
    flow = DurableGraph("flow", in_line(nodes, Deltas))
    run = flow.invoke({"log": ["start"]}).run
    desk.finish(flow, run, YES)
    assert desk.finish(flow, run, YES).result == {"log": ["start", "a", "b", "c"]}


@pytest.mark.parametrize(("annotation", "types"), [(Order, []), (Any, [Order])])
def test_a_declared_class_comes_back_as_itself(desk, annotation, types):
    schema = TypedDict("schema", {"order": annotation})  # noqa: UP013
    graph = in_line(
        {"a": lambda state: interrupt("?") and {"order": Order(state["order"].number + 1)}}, schema
    )
    flow = DurableGraph("flow", graph, types=types)
    assert desk.finish(flow, flow.invoke({"order": Order(7)}).run, YES).result == {"order": {"number": 8}}


def test_an_undeclared_class_is_named_before_anyone_is_asked(desk):
    with pytest.raises(InvalidValue, match=r"test_langgraph_state\.Order"):
        DurableGraph("flow", in_line({"a": careless([], "a")})).invoke({"log": [Order(7)]})
    assert desk.reviewer.read("/runs")["items"] == []


@pytest.mark.parametrize(
    ("form", "cause"), [("msgpack", r"planted\.Thing"), ("pickle", "pickle"), ("json", "json")]
)
def test_what_a_checkpoint_names_is_not_imported(desk, tmp_path, monkeypatch, form, cause):
    (tmp_path / "planted.py").write_text("Thing = str")
    monkeypatch.syspath_prepend(tmp_path)
    flow = DurableGraph("flow", in_line({"a": careless([], "a")}))
    checkpoint = desk.checkpoint(flow.invoke(EMPTY).run)
    named = ormsgpack.packb([ormsgpack.Ext(0, ormsgpack.packb(["planted", "Thing", "x"]))])
    for pair in checkpoint["state"]["agent"]["store"]["blobs"]["pairs"]:
        pair[1] = {"form": form, "base64": base64.b64encode(named).decode()}
    run = desk.park_again(flow, checkpoint, [{"kind": "a", "title": "a", "preview": "a"}])
    desk.decide(run, YES)
    refused(desk, flow, run, cause)
    assert "planted" not in sys.modules


def test_a_memory_store_of_an_unknown_layout_is_refused(monkeypatch):
    monkeypatch.setattr(InMemorySaver, "__init__", lambda self: setattr(self, "journal", {}))
    with pytest.raises(ConfigurationError, match="journal"):
        DurableGraph("flow", in_line({"a": plain([], "a")}))


def test_a_graphs_memory_goes_on_and_other_threads_stay_out_of_the_park(desk):
    graph = in_line({"a": careless([], "a")}, checkpointer=InMemorySaver())
    flow = DurableGraph("flow", graph)
    flow.invoke({"log": ["another's"]}, thread_id="other")
    desk.finish(flow, flow.invoke({"log": ["one"]}, thread_id="t").run, YES)
    run = flow.invoke({"log": ["two"]}, thread_id="t").run
    blobs = desk.checkpoint(run)["state"]["agent"]["store"]["blobs"]["pairs"]
    assert not any(b"another's" in base64.b64decode(blob["base64"]) for _, blob in blobs)
    assert desk.finish(flow, run, YES).result == {"log": ["one", "a", "two", "a"]}


def test_a_durable_checkpointer_keeps_the_state(desk, saver):
    fired = []
    graph = refunder(fired, checkpointer=saver)
    run = DurableGraph("flow", graph).invoke(HELLO, thread_id="t").run
    assert "Refund both" not in json.dumps(desk.checkpoint(run))
    assert desk.checkpoint(run)["state"]["agent"]["store"] is None
    ended = desk.finish(DurableGraph("flow", refunder(fired, checkpointer=saver)), run, EDIT, NO)
    assert fired == [("A-1", 40)]
    assert graph.get_state(THREAD).values["messages"][-1].text == ended.result


def test_an_async_checkpointer_serves_the_thread_that_the_config_names(desk, tmp_path):
    async def park_and_resume():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
            graph = in_line({"outer": in_line({"a": careless([], "a")})}, checkpointer=saver)
            flow = DurableGraph("flow", graph, options=lambda data: {"config": THREAD})
            desk.decide((await flow.ainvoke(EMPTY)).run, YES)
            assert await awork(flow, once=True) == {"completed": 1}
            return (await graph.aget_state(THREAD)).values

    assert asyncio.run(park_and_resume()) == {"log": ["a"]}


def test_a_thread_that_is_missing_or_has_moved_on_is_refused(desk, saver):
    fired = []
    graph = in_line({"a": careless(fired, "a")}, checkpointer=saver)
    flow, run = DurableGraph("flow", graph), approved(desk, graph, thread_id="t")
    refused(desk, DurableGraph("flow", in_line({"a": careless(fired, "a")})), run, "no longer has")
    graph.invoke(EMPTY, THREAD)
    refused(desk, flow, run, "thread t has moved on")
    saver.delete_thread("t")
    refused(desk, flow, run, "has no thread t")
    assert fired == []


def test_an_answer_is_not_given_to_a_later_interrupt_of_the_same_node(desk, saver):
    graph = in_line({"a": lambda state: {"log": [interrupt("1?"), interrupt("2?")]}}, checkpointer=saver)
    run = approved(desk, graph, thread_id="t")
    graph.invoke(Command(resume="by other means"), THREAD)
    refused(desk, DurableGraph("flow", graph), run, "no longer waits at the node a")


@pytest.mark.parametrize("value", [None, Command(resume=True)])
def test_invoke_is_no_way_past_a_pause(desk, saver, value):
    flow = DurableGraph("flow", in_line({"a": careless([], "a")}, checkpointer=saver))
    with pytest.raises(ConfigurationError, match="Only a decision"):
        flow.invoke(value, thread_id="t")


def test_a_retry_goes_on_from_where_a_durable_thread_got_to(desk, saver):
    fired, crashes = [], [Crash()]

    def mail(state):
        if crashes:
            raise crashes.pop()
        fired.append("mail")

    graph = in_line({"pay": careless(fired, "pay"), "mail": mail}, checkpointer=saver)
    flow, run = DurableGraph("flow", graph), approved(desk, graph)
    desk.crash_and_retry(flow, run)
    assert [action.title for action in flow.resume(run.id).actions] == ["Go on with mail"]
    assert desk.finish(flow, run, YES).status == "completed"
    assert fired == ["pay", "mail"]


class Wider(State):
    currency: str


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda pay: in_line({"settle": pay}), "node pay is gone; node settle is new"),
        (lambda pay: in_line({"pay": pay, "mail": plain([], "mail")}), "node mail is new"),
        (lambda pay: in_line({"pay": pay}, Wider), "channel currency is new"),
        (lambda pay: in_line({"pay": plain([], "pay")}), "the code of node pay is different"),
    ],
)
def test_a_changed_graph_is_refused_by_name(desk, changed, cause):
    pay = careless([], "pay")
    run = approved(desk, in_line({"pay": pay}))
    refused(desk, DurableGraph("flow", changed(pay)), run, cause)


def test_a_change_inside_a_subgraph_is_seen(desk):
    nodes = {"a": careless([], "a"), "b": careless([], "b")}
    run = approved(desk, in_line({"outer": in_line(nodes)}))
    refused(
        desk, DurableGraph("flow", in_line({"outer": side_by_side(nodes)})), run, "edge outer:a -> b is gone"
    )


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("static", [False, True])
def test_a_renamed_node_needs_its_migration_to_say_so(desk, nested, static):
    fired = []

    def build(name):
        nodes = {name: (plain if static else careless)(fired, name), "mail": careless(fired, "mail")}
        graph = in_line(nodes, interrupt_before=[name] if static else None)
        return in_line({"outer": graph}) if nested else graph

    run, old = approved(desk, build("pay")), "outer:pay" if nested else "pay"
    flow = DurableGraph("flow", build("settle"), version=2)
    refused(desk, flow, run, "no migrations lead from its version 1")
    flow.migrate(1, 2)
    refused(desk, flow, run, f"waits at the node {old}, which is gone")

    flow = DurableGraph("flow", build("settle"), version=3)
    flow.migrate(1, 2, renamed={old: "charge"})
    flow.migrate(2, 3, renamed={old.replace("pay", "charge"): "settle"})
    assert flow.resume(run.id).status == "parked"
    assert desk.finish(flow, run, YES).status == "completed"
    assert fired == ["settle", "mail"]


def test_the_documented_rejection_and_migration_work(desk, tmp_path, monkeypatch):
    for name, code in documented("langgraph.md").items():
        (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    old = runpy.run_path(tmp_path / "publishing.py")["publishing"]
    [run] = desk.reviewer.read("/runs")["items"]
    desk.decide(run, NO)
    assert old.resume(run["id"]).result == "Kept as a draft."

    new = runpy.run_path(tmp_path / "publishing_v2.py")["publishing"]  # its import parks another
    del sys.modules["publishing"]
    [run] = desk.reviewer.read("/runs", status="parked")["items"]
    desk.decide(run, YES)
    finished = []
    new._on_finish = finished.append
    assert new.resume(run["id"]).result == "Published."
    assert finished[0].output["channel"] == "blog"
