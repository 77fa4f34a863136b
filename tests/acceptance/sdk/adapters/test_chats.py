"""A conversation that waits for a person: new turns, streams, endings, and how calls are shown."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState
from langgraph.types import interrupt

from hitl_client import ConfigurationError, ConversationParked, Unavailable, work
from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import EDIT, NO, YES
from tests.acceptance.sdk.adapters.graphs import HELLO, Script, careless, in_line, pay_tool, payer, payments
from tests.harness.cast import set_policies
from tests.harness.receivers import Receiver
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database

NEWS = {"messages": [("user", "Any news?")]}
EMPTY = {"log": []}


@pytest.fixture(params=["none", "memory", "sqlite"])
def bot(request, tmp_path):
    """Each call gives the bot as a process that has just started would have it."""
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as durable:

        def started(**options):
            saver = {"none": None, "memory": InMemorySaver(), "sqlite": durable}[request.param]
            return DurableGraph(
                "bot", payer([payments("ann")], [pay_tool(started.ran)], checkpointer=saver), **options
            )

        started.ran = []
        yield started


def plain_bot(ran=None, **options):
    return DurableGraph("bot", payer([payments("ann")], [pay_tool([] if ran is None else ran)]), **options)


def said(outcome):
    return [message.text for message in outcome.output["messages"] if message.type == "human"]


def test_a_new_turn_is_refused_with_the_parked_run_even_after_a_restart(desk, bot):
    run = bot().invoke(HELLO, thread_id="t").run
    restarted = bot()
    with pytest.raises(ConversationParked) as refused:
        restarted.invoke(NEWS, thread_id="t")
    assert (refused.value.run.id, refused.value.run.status) == (run.id, "parked")
    assert restarted.invoke(HELLO, thread_id="another").status == "parked"

    desk.decide(run, YES)
    with pytest.raises(ConversationParked, match="ready"):
        restarted.invoke(NEWS, thread_id="t")
    restarted.resume(run.id)
    assert bot.ran == [("ann", 400)]
    assert said(restarted.invoke(NEWS, thread_id="t")) == ["Refund both.", "Any news?"]


def test_a_new_turn_can_withdraw_the_run_and_the_model_hears_of_it(desk, bot):
    run = bot().invoke(HELLO, thread_id="t").run
    desk.decide(run, YES)
    outcome = bot().invoke(NEWS, thread_id="t", if_parked="withdraw")
    assert outcome.answer == "This call was withdrawn, so it was not run."
    assert [message.type for message in outcome.output["messages"]] == ["human", "ai", "tool", "human", "ai"]
    assert (desk.read(run)["status"], bot.ran) == ("cancelled", [])


@pytest.mark.parametrize("called", [False, True], ids=["as a node", "called by a node"])
def test_a_withdrawn_turn_keeps_what_an_agent_in_a_subgraph_had_done(desk, called):
    agent = payer([payments("ann"), payments("bob")], [pay_tool([])])
    node = (lambda state: agent.invoke(state)) if called else agent
    bot = DurableGraph("bot", in_line({"agent": node}, MessagesState))
    desk.finish(bot, bot.invoke(HELLO, thread_id="t").run, YES)
    outcome = bot.invoke(NEWS, thread_id="t", if_parked="withdraw")
    assert outcome.answer == "paid ann 400 | This call was withdrawn, so it was not run."


def test_a_turn_that_another_process_finished_is_not_forgotten(desk, bot):
    web = bot()
    desk.finish(bot(), web.invoke(HELLO, thread_id="t").run, YES)
    messages = web.invoke(NEWS, thread_id="t").output["messages"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai", "human", "ai"]
    assert "paid ann 400" in messages[2].text


def test_a_run_that_is_running_is_not_withdrawn(desk):
    refusals = []

    def pay(state):
        interrupt("Pay?")
        with pytest.raises(ConversationParked) as refused:
            DurableGraph("bot", graph).invoke(EMPTY, thread_id="t", if_parked="withdraw")
        refusals.append(refused.value.run.status)

    graph = in_line({"pay": pay})
    bot = DurableGraph("bot", graph)
    assert desk.finish(bot, bot.invoke(EMPTY, thread_id="t").run, YES).status == "completed"
    assert refusals == ["running"]


def test_a_run_that_stalled_after_its_last_step_still_holds_its_conversation(desk, bot):
    stalling = bot(on_end=lambda outcome: 1 / 0)
    run = stalling.invoke(HELLO, thread_id="t").run
    with pytest.raises(Unavailable):
        desk.finish(stalling, run, YES)
    with pytest.raises(ConversationParked, match=run.id):
        bot().invoke(NEWS, thread_id="t")


def test_of_two_turns_at_once_the_second_finds_the_first_parked(desk):
    bot, together = plain_bot(), threading.Barrier(2)

    def turn(_):
        together.wait()
        try:
            return bot.invoke(HELLO, thread_id="t").status
        except ConversationParked:
            return "refused"

    with ThreadPoolExecutor(2) as threads:
        assert sorted(threads.map(turn, range(2))) == ["parked", "refused"]


def test_a_thread_without_a_checkpointer_is_remembered_with_a_warning(desk, caplog):
    bot = DurableGraph("bot", create_agent(Script(turns=[]), []))
    bot.invoke(HELLO, thread_id="t")
    assert said(bot.invoke(NEWS, thread_id="t")) == ["Refund both.", "Any news?"]
    assert "bot has no checkpointer, so only this process remembers" in caplog.text


@pytest.mark.parametrize("asynchronous", [False, True])
def test_starting_and_resuming_stream_the_graphs_events_and_then_the_outcome(desk, asynchronous):
    bot = plain_bot()

    async def collect(stream):
        return [event async for event in stream]

    def events(method, *args, **how):
        if asynchronous:
            return asyncio.run(collect(getattr(bot, f"a{method}")(*args, **how)))
        return list(getattr(bot, method)(*args, **how))

    *first, parked = events("stream", HELLO, data=7)
    assert [list(event) for event in first] == [["model"], ["__interrupt__"]]
    assert (parked.status, parked.run.status) == ("parked", "parked")
    [still] = events("stream_resume", parked.run_id)
    assert (still.status, still.data) == ("parked", 7)

    desk.decide(parked.run, YES)
    *rest, done = events("stream_resume", parked.run_id, stream_mode="messages")
    assert [message.type for message, _ in rest][-2:] == ["tool", "ai"]
    assert (done.status, done.run, done.answer) == ("completed", None, "paid ann 400")
    assert done.output["messages"][-1].text == done.answer
    [again] = events("stream_resume", parked.run_id)
    assert (again.status, again.answer) == ("completed", "paid ann 400")


def test_a_reader_that_leaves_a_stream_loses_nothing(desk):
    ran = []
    bot = plain_bot(ran)
    stream = bot.stream(HELLO)
    next(stream)
    stream.close()
    [run] = desk.reviewer.read("/runs", status="parked")["items"]
    desk.decide(run, YES)

    async def leave():
        stream = bot.astream_resume(run["id"])
        await anext(stream)
        await stream.aclose()

    asyncio.run(leave())
    assert (desk.read(run)["status"], ran) == ("completed", [("ann", 400)])


def test_every_ending_is_heard_once_and_on_finish_hears_only_of_completion(desk):
    set_policies('[[policy]]\nname = "Quick"\nkind = "slow"\ntimeout = "1s"')
    ended, finished = [], []

    def step(state):
        interrupt("Go on?")
        assert state["log"] != ["fail"], "It broke."

    def flow(**options):
        return DurableGraph(
            "flow", in_line({"step": step}), on_end=ended.append, on_finish=finished.append, **options
        )

    runs = {name: flow().invoke({"log": [name]}, data=name).run for name in ("pass", "fail", "cancel")}
    slow = flow(tools={"step": {"kind": "slow"}}).invoke(EMPTY, data="wait").run
    desk.decide(runs["pass"], YES)
    desk.decide(runs["fail"], YES)
    desk.reviewer.ok(f"/runs/{runs['cancel'].id}/cancel")
    eventually(lambda: desk.read(slow)["status"] == "abandoned")
    work(flow(), once=True)
    work(flow(), once=True)

    assert sorted((one.data, one.status) for one in ended) == [
        ("cancel", "cancelled"),
        ("fail", "failed"),
        ("pass", "completed"),
        ("wait", "timed_out"),
    ]
    assert "It broke." in next(one.reason for one in ended if one.status == "failed")
    assert [one.data for one in finished] == ["pass"]


def test_a_webhook_tells_of_a_timeout_and_a_cancellation_once(desk):
    set_policies('[[policy]]\nname = "Quick"\nkind = "slow"\ntimeout = "1s"')
    ended = []
    shown = {"pay": {"kind": "slow"}}
    with Receiver() as receiver:
        plain_bot(on_end=ended.append, tools=shown).invoke(HELLO, data="wait", callback_url=receiver.url)
        bot = plain_bot(on_end=ended.append, on_finish=pytest.fail)
        run = bot.invoke(HELLO, data="cancel", callback_url=receiver.url).run
        desk.reviewer.ok(f"/runs/{run.id}/cancel")
        requests = receiver.wait_for(2)
    told = [bot.handle_webhook(one.body, one.headers) for one in requests * 2]
    work(bot, once=True)
    assert [bool(one) for one in told] == [True, True, False, False]
    assert sorted((one.data, one.status) for one in ended) == [("cancel", "cancelled"), ("wait", "timed_out")]


def test_a_run_is_not_finished_while_the_application_cannot_take_the_news(desk):
    flow = DurableGraph("flow", in_line({"a": careless([], "a")}), on_end=lambda outcome: 1 / 0)
    run = flow.invoke(EMPTY).run
    with pytest.raises(Unavailable, match="on_end failed with ZeroDivisionError"):
        desk.finish(flow, run, YES)
    eventually(lambda: desk.read(run)["status"] == "stalled")


@pytest.mark.parametrize(
    ("policy", "heard"),
    [
        ('timeout = "1s"\non_timeout = "reject"', "Nobody answered in time"),
        ('decide = "reject"', "A policy does not allow this call"),
    ],
)
def test_the_model_hears_the_true_reason_for_a_no(desk, policy, heard):
    set_policies(f'[[policy]]\nname = "Strict"\nkind = "pay"\n{policy}')
    bot = plain_bot()
    run = bot.invoke(HELLO).run
    eventually(lambda: desk.read(run)["status"] == "ready")
    assert bot.resume(run.id).result.startswith(heard)


def test_a_conversation_goes_on_after_a_timeout_and_the_model_hears_of_it(desk):
    set_policies('[[policy]]\nname = "Quick"\nkind = "pay"\ntimeout = "1s"')
    bot = plain_bot()
    run = bot.invoke(HELLO, thread_id="t").run
    eventually(lambda: desk.read(run)["status"] == "abandoned")
    assert bot.invoke(NEWS, thread_id="t").answer.startswith("Nobody answered in time")


def test_the_application_says_how_each_tools_calls_are_shown(desk):
    ran = []
    shown = {
        "kind": "payment.send",
        "title": "Pay {to}",
        "preview": lambda to, amount: {"format": "markdown", "body": f"**{amount}** to {to}"},
        "priority": lambda amount, **rest: "urgent" if amount > 100 else "low",
        "editable": ["amount", "note"],
    }
    bot = plain_bot(ran, tools={"pay": shown})
    run = bot.invoke(HELLO).run
    [action] = desk.actions(run)
    assert (action["kind"], action["title"], action["priority"]) == ("payment.send", "Pay ann", "urgent")
    assert (action["preview"]["body"], action["editable"]) == ("**400** to ann", ["payload.amount"])
    desk.finish(bot, run, EDIT)
    assert ran == [("ann", 40)]


def test_a_title_that_does_not_fit_the_models_arguments_gives_way(desk, caplog):
    bot = plain_bot(tools={"pay": {"title": "Pay {whom}"}})
    run = bot.invoke(HELLO).run
    assert run.actions[0].title == "Call pay"
    assert "The title of pay does not fit" in caplog.text
    assert desk.finish(bot, run, NO).status == "completed"


@pytest.mark.parametrize("options", [{"titel": "Pay"}, {"editable": "amount"}, {"priority": "soon"}])
def test_a_mistaken_option_is_named(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        plain_bot(tools={"pay": options})
