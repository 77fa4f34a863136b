"""A session over MCP and A2A, through their official clients."""

import asyncio

import pytest
from a2a.helpers import get_message_text, new_data_part

from tests.acceptance.web.protocols.support import a2a_client, mcp_client
from tests.acceptance.web.protocols.test_a2a import send
from tests.harness.api import an_ask
from tests.harness.cast import set_policies

pytestmark = pytest.mark.one_database


@pytest.fixture(autouse=True)
def _granted_in_session_one(agent, reviewer):
    set_policies('[[policy]]\nname = "Ask"\nstanding = { longest = "1h" }')
    reviewer.approve(agent.park(session="one"), standing={"for_s": 600, "uses": 5})


def test_over_mcp(server, key):
    async def push(*sessions):
        async with mcp_client(server, key) as client:
            return [await client.call_tool("push_action", an_ask(session=one)) for one in sessions]

    covered, other = (result.structured_content for result in asyncio.run(push("one", "two")))
    assert covered["advice"].startswith("Approved in advance by reviewer.")
    assert (other["status"], other["session"]) == ("pending", "two")


def test_over_a2a_the_context_is_the_default(server, key, reviewer):
    async def sent(*pairs):
        async with a2a_client(server, key) as client:
            return [
                await send(client, new_data_part(an_ask(session=session)), context_id=context)
                for session, context in pairs
            ]

    def sessions(tasks):
        return [reviewer.action({"id": task.id})["session"] for task in tasks]

    tasks = asyncio.run(sent((None, "one"), ("one", ""), ("two", "one"), (None, "")))
    assert sessions(tasks) == ["one", "one", "two", None]
    assert get_message_text(tasks[0].status.message) == "Approved in advance by reviewer."

    odd = sessions(asyncio.run(sent((None, "x" * 201), (None, "x" * 202), (None, "a\nb"))))
    odd += sessions(asyncio.run(sent((None, odd[0]))))
    assert len({one for one in odd if len(one) <= 200 and one.isprintable()}) == 4
