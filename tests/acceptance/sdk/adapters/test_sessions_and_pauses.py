"""Each adapter sends its conversation as the session, and loses nothing to a pause."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langgraph.checkpoint.sqlite import SqliteSaver

from hitl_client import Client, Unavailable
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import YES
from tests.acceptance.sdk.adapters.graphs import HELLO, careless, in_line, refunder
from tests.acceptance.sdk.adapters.test_core import ADAPTERS, example
from tests.acceptance.sdk.support import pause, resume
from tests.harness.cast import set_policies
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database


def start(support, conversation=None):
    if isinstance(support, DurableGraph):
        return support.invoke(HELLO, thread_id=conversation, if_parked="withdraw").run
    return support.run_sync("Refund both.", conversation=conversation, if_parked="withdraw").run


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_standing_approval_covers_the_next_turn_of_one_conversation(desk, adapter):
    set_policies('[[policy]]\nname = "Ask"\nstanding = { longest = "1h", vary = ["payload.order"] }')
    chat = "+49 30 123456\n" * 20
    first = start(example(adapter), chat)
    desk.decide(first, YES | {"standing": {"for_s": 600, "uses": 9}}, YES)
    assert "123456" not in desk.all_shown(first)
    assert example(adapter).resume(first.id).status == "completed"

    covered = start(example(adapter), chat)
    assert [action.approval().decided_by for action in covered.actions] == ["reviewer"] * 2
    for run in (start(example(adapter), chat + "7"), start(example(adapter, "sales"), chat)):
        assert desk.statuses(run) == ["pending"] * 2
    # Pydantic AI gives every conversation an id.
    assert (start(example(adapter)).session is None) == (adapter != "pydantic_ai")


def test_later_parks_keep_the_session(desk):
    flow = DurableGraph("flow", in_line({name: careless([], name) for name in "ab"}))
    first = flow.invoke({"log": []}, thread_id="7").run
    assert desk.finish(flow, first, YES).actions[0].session == first.session is not None


def test_a_turn_waits_out_a_pause_to_park(desk, caplog, monkeypatch):
    monkeypatch.setattr("hitl_client._http._retry_after", lambda response: 0)
    pause()
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(start, example("langgraph", client=Client(retry_for=0)))
        try:
            eventually(lambda: "has paused" in caplog.text or turn.done())
        finally:
            resume()
    assert desk.statuses(turn.result()) == ["pending"] * 2


def pause_once_claimed_and_retry(desk, support):
    run, go_on = start(support), support._function
    desk.decide(run, YES, YES)
    support._function = lambda resumed: pause() and go_on(resumed)
    with pytest.raises(Unavailable, match="paused"):
        support.resume(run.id)
    eventually(lambda: desk.read(run)["status"] == "stalled")
    assert desk.statuses(run) == ["approved"] * 2

    resume()
    support._function = go_on
    desk.reviewer.ok(f"/runs/{run.id}/resolve", outcome="retry")
    assert support.resume(run.id).status == "completed"


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_pause_stalls_a_claimed_run_with_its_approvals(desk, capsys, adapter):
    ends = []
    pause_once_claimed_and_retry(desk, example(adapter, client=Client(retry_for=0), on_end=ends.append))
    assert sorted(capsys.readouterr().out.splitlines()) == ["Refunded 400 on A-1", "Refunded 400 on B-2"]
    assert [outcome.status for outcome in ends] == ["completed"]


def test_a_hook_that_catches_errors_does_not_move_a_paused_thread_on(desk):
    fired = []
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = refunder(fired, more=[ToolRetryMiddleware(max_retries=0)], checkpointer=saver)
        pause_once_claimed_and_retry(desk, DurableGraph("flow", graph, client=Client(retry_for=0)))
    assert sorted(fired) == [("A-1", 400), ("B-2", 400)]
