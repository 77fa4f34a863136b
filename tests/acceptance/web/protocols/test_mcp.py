import asyncio
import json
import os

import mcp
import pytest

from tests.acceptance.web.protocols.support import (
    AWKWARD,
    CLIENT,
    examples,
    mcp_client,
    meanwhile,
    pending,
    post,
    request,
    text_of,
    tool_call,
)
from tests.harness.api import an_ask
from tests.harness.waits import free_port

TOOLS = ["push_action", "await_decision", "claim_action", "report_result", "cancel_action"]
one_database = pytest.mark.one_database
each_revision = pytest.mark.parametrize("mode", ["auto", "legacy"])


async def complete_the_flow(client, reviewer):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert json.loads(result.content[0].text) == result.structured_content
        assert result.is_error == ("error" in result.structured_content)
        return result.structured_content

    assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
    pushed = await call("push_action", **an_ask(context={"summary": "It never arrived."}))
    assert "Do not act yet" in pushed.pop("advice")
    assert pushed == reviewer.action(pushed) | {"action_id": pushed["id"]}
    about = {"action_id": pushed["action_id"]}
    assert (await call("claim_action", **about))["current_status"] == "pending"

    waiting = asyncio.create_task(call("await_decision", timeout_s=3600, **about))
    assert (await call("await_decision", timeout_s=0.2, **about))["status"] == "pending"
    assert not waiting.done()
    reviewer.approve(pushed, edited={"payload.amount": 40}, comment="Only the postage")
    decided = await asyncio.wait_for(waiting, 30)
    assert decided["decision"]["final_payload"] == {"order": 1042, "amount": 40}
    assert decided["decision"]["comment"] == "Only the postage"
    assert "Approved with edits" in decided["advice"]
    assert "Read decision.comment" in decided["advice"]

    claim = (await call("claim_action", **about))["claim"]
    assert (await call("claim_action", **about))["current_status"] == "executing"
    assert (await call("report_result", status="executed", claim_id=claim["id"], **about))[
        "status"
    ] == "executed"
    history = reviewer.read(f"/actions/{pushed['id']}/history")["items"]
    assert {event["channel"] for event in history if event["actor"]["type"] == "agent"} == {"mcp"}

    other = await call("push_action", **an_ask())
    assert (await call("cancel_action", action_id=other["id"], reason="Done"))["closed_reason"] == "cancelled"


@each_revision
def test_the_official_client_completes_the_flow(server, key, reviewer, mode):
    async def flow():
        async with mcp_client(server, key, mode=mode) as client:
            await complete_the_flow(client, reviewer)

    asyncio.run(flow())


@one_database
@each_revision
def test_the_official_client_completes_it_over_stdio(key, reviewer, mode):
    command = mcp.StdioServerParameters(command=CLIENT[0], args=[*CLIENT[1:], "mcp"], env=dict(os.environ))

    async def flow():
        async with mcp.Client(command, mode=mode) as client:
            await complete_the_flow(client, reviewer)

    asyncio.run(flow())


@one_database
def test_the_example_in_the_docs_refunds_the_edited_amount(key, reviewer, capsys):
    with meanwhile(exec, examples("mcp.md")[0], {}) as example:
        action = reviewer.approve(pending(reviewer), edited={"payload.amount": 40})
    example.result()
    assert capsys.readouterr().out == "Refunding 40\n"
    assert reviewer.action(action)["status"] == "executed"


@one_database
def test_values_come_back_exactly_or_are_listed(server, key, reviewer):
    push = json.dumps(tool_call("push_action", **an_ask(payload="?", editable=None))).replace('"?"', AWKWARD)
    action = post(server, "/mcp", key, push).json()["result"]["structuredContent"]
    assert AWKWARD in reviewer.get(f"/actions/{action['id']}").text
    reviewer.approve(action)

    async def decided():
        async with mcp_client(server, key) as client:
            return await client.call_tool("await_decision", {"action_id": action["id"]})

    result = asyncio.run(decided())
    assert f'"final_payload":{AWKWARD}' in result.content[0].text
    assert result.structured_content["decision"]["final_payload"] == {
        "z": 40.1,
        "long": "0.12345678901234567890123",
        "big": 9007199254740993,
        "half": "\\ud83d",
        "nul": "\0",
    }
    assert result.structured_content["inexact"] == [
        f"{place}.{name}"
        for place in ("payload", "decision.final_payload")
        for name in ("long", "big", "half")
    ]


@one_database
@each_revision
def test_the_largest_and_deepest_values_fit(server, key, mode):
    deep = json.loads("[" * 125 + "]" * 125)
    ask = an_ask(payload=deep, editable=None, context={"summary": "x" * 4_000_000})

    async def pushed():
        async with mcp_client(server, key, mode=mode) as client:
            about = {"action_id": (await client.call_tool("push_action", ask)).structured_content["id"]}
            return (await client.call_tool("await_decision", about | {"timeout_s": 0.1})).structured_content

    action = asyncio.run(pushed())
    assert (action["payload"], action["context"]) == (deep, ask["context"])


@one_database
def test_refusals_are_those_of_the_api(server, key, agent, cast):
    def refusal(tool, **arguments):
        result = post(server, "/mcp", key, tool_call(tool, **arguments)).json()["result"]
        assert result["isError"]
        return result["structuredContent"]

    for ask in (an_ask(titel="x"), an_ask(editable=["payload.nothing"]), an_ask(payload="x" * 2**21), {}):
        assert refusal("push_action", **ask) == agent.post("/actions", json=ask).json()
    theirs = server.api(cast.other_agent).park()["id"]
    for tool in ("await_decision", "claim_action", "cancel_action"):
        assert refusal(tool, action_id=theirs)["error"] == "not_found"
        assert refusal(tool)["message"] == "action_id: is required"
    for timeout in (-1, "soon", True, [], "nan"):
        assert (
            refusal("await_decision", action_id=theirs, timeout_s=timeout)["issues"][0]["path"] == "timeout_s"
        )
    assert "no such tool" in post(server, "/mcp", key, tool_call("approve")).json()["error"]["message"]


@one_database
def test_over_stdio_digits_are_kept_and_a_cancelled_wait_is_dropped(key, reviewer, stdio):
    bridge = stdio("mcp")
    pushed = bridge.ask(
        json.dumps(tool_call("push_action", **an_ask(payload="?", editable=None))).replace('"?"', AWKWARD)
    )
    assert AWKWARD in text_of(pushed)
    action = pushed["result"]["structuredContent"]
    bridge.send(tool_call("await_decision", 2, action_id=action["id"]))
    bridge.give_up(2)
    reviewer.reject(action, comment="Use €40, not €400")
    answer = bridge.ask(tool_call("await_decision", 3, action_id=action["id"]))
    assert (answer["id"], "Use €40, not €400" in text_of(answer)) == (3, True)
    bridge.sync()
    assert bridge.close() == 0


@one_database
@pytest.mark.parametrize(("setting", "cause"), [("HITL_API_KEY", "revoked"), ("HITL_URL", "not available")])
def test_over_stdio_trouble_is_named(key, stdio, monkeypatch, setting, cause):
    monkeypatch.setenv(setting, f"http://127.0.0.1:{free_port()}")
    bridge = stdio("mcp")
    assert cause in bridge.ask(request("tools/list"))["error"]["message"]
    answer = bridge.ask(tool_call("push_action", **an_ask()))
    assert (answer["result"]["isError"], cause in text_of(answer)) == (True, True)
