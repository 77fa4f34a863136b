"""A question with choices and a file, asked over MCP and A2A."""

import asyncio

import pytest
from a2a import types
from a2a.helpers import new_data_part
from google.protobuf.json_format import MessageToDict

from tests.acceptance.web.protocols.support import a2a_client, mcp_client
from tests.acceptance.web.protocols.test_a2a import send

pytestmark = pytest.mark.one_database

DRAFTS = [{"type": "string", "title": title, "default": f"A {title} reply"} for title in ("long", "brief")]
ANSWERED = {"answer": "A briefer reply", "choice": {"index": 1, "title": "brief"}}


@pytest.fixture
def file(agent):
    return agent.upload(b"Where is my order?", "complaint.txt")


@pytest.fixture
def ask(file):
    question = {"kind": "reply", "title": "Which reply?", "preview": "Pick one"}
    return question | {"answer_schema": {"oneOf": DRAFTS}, "attachments": [file["id"]]}


def test_over_mcp(server, key, reviewer, file, ask):
    async def flow():
        async with mcp_client(server, key) as client:
            pushed = (await client.call_tool("push_action", ask)).structured_content
            reviewer.approve(pushed, choice=1, answer="A briefer reply")
            return (await client.call_tool("await_decision", {"action_id": pushed["id"]})).structured_content

    decided = asyncio.run(flow())
    assert decided["attachments"] == [file]
    assert decided["decision"].items() >= ANSWERED.items()


def test_over_a2a(server, key, reviewer, file, ask):
    async def flow():
        async with a2a_client(server, key) as client:
            task = await send(client, new_data_part(ask))
            action = reviewer.approve({"id": task.id}, choice=1, answer="A briefer reply")
            return action, await client.get_task(types.GetTaskRequest(id=task.id))

    action, task = asyncio.run(flow())
    assert action["attachments"] == [file]
    assert MessageToDict(task.artifacts[0].parts[0].data).items() >= ANSWERED.items()
