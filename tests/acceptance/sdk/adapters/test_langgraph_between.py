"""A node that acts between two questions is refused before it would act twice. Others go on working."""

import asyncio
import logging

import pytest
from langgraph.config import get_stream_writer
from langgraph.func import task
from langgraph.types import interrupt

from hitl_client.adapters.langgraph import DurableGraph
from tests.acceptance.sdk.adapters.desk import YES
from tests.acceptance.sdk.adapters.graphs import in_line

pytestmark = pytest.mark.one_database

PEOPLE = ["ann", "bob"]
paid = []


def pay(to):
    paid.append(to)
    return to


def confirm(what):
    return interrupt(what)


def describe(to):
    return f"Pay {to}?"


def in_a_loop(state):
    for to in PEOPLE:
        if interrupt(to):
            pay(to)


def keeping_receipts(state):
    receipts = []
    for to in PEOPLE:
        said = confirm(describe(to))
        if not said:
            continue
        receipts.append(pay(to))


def in_a_comprehension(state):
    return {"log": [pay(to) for to in PEOPLE if interrupt(to)]}


async def in_a_helper(state):
    async def ask_and_pay(to):
        interrupt(to)
        await asyncio.sleep(0)
        return pay(to)

    for to in PEOPLE:
        await ask_and_pay(to)


def one_after_the_other(state):
    interrupt("ann")
    pay("ann")
    interrupt("bob")
    pay("bob")


def asks_twice_and_then_acts(state):
    if not interrupt("ann"):
        pay("nobody")
        return
    logging.getLogger(__name__).info("One more.")
    writer, question = get_stream_writer(), describe("bob")
    writer(question)
    if interrupt(question):
        pay("ann")
        pay("bob")


def collects_and_then_acts(state):
    approved = []
    for to in PEOPLE:
        question = describe(to)
        if confirm(question):
            approved.append(to.strip())
    for to in approved:
        pay(to)


def acts_in_tasks(state):
    for to in PEOPLE:
        if interrupt(to):
            task(pay)(to).result()


def approved_twice(desk, node):
    paid.clear()
    flow = DurableGraph("flow", in_line({"node": node}))
    run = desk.finish(flow, asyncio.run(flow.ainvoke({"log": []})).run, YES)
    return desk.finish(flow, run, YES) if run.status == "parked" else run


@pytest.mark.parametrize(
    "node", [in_a_loop, keeping_receipts, in_a_comprehension, in_a_helper, one_after_the_other]
)
def test_a_node_that_would_act_twice_on_one_yes_is_refused(desk, node):
    run = approved_twice(desk, node)
    assert (paid, desk.statuses(run)) == (["ann"], ["executed"])
    assert run.result_detail.startswith(
        "UnsafeShape: The node node calls pay after a yes and then asks again"
    )


@pytest.mark.parametrize("node", [asks_twice_and_then_acts, collects_and_then_acts, acts_in_tasks])
def test_a_node_that_acts_once_may_ask_again(desk, node):
    assert (approved_twice(desk, node).status, paid) == ("completed", PEOPLE)
