import asyncio
import json
import os
import shutil
import sys
from contextlib import closing

import jsonschema
import mcp
import psutil
import pytest

from hitl_client import Client
from hitl_client._cli import main
from hitl_client._commands._mcp_proxy import notes
from hitl_client._commands._mcp_proxy.asks import ToolCall, find_or_ask
from hitl_client._commands._mcp_proxy.screening import match
from tests.acceptance.sdk.support import pause, resume
from tests.acceptance.web.protocols.support import (
    AWKWARD,
    CLIENT,
    HERE,
    examples,
    pending,
    request,
    text_of,
    tool_call,
)
from tests.harness.cast import set_policies
from tests.harness.stub import Reply, Stub
from tests.harness.stub import action as scripted_action
from tests.harness.waits import eventually, free_port

pytestmark = pytest.mark.one_database


@pytest.fixture
def start_gate(key, stdio, tmp_path):
    server = [sys.executable, "-S", HERE / "loose_server.py", tmp_path]
    return lambda *flags: stdio("mcp-gate", "--tools", "delete_*", *flags, "--", *server)


@pytest.fixture
def fired(tmp_path):
    """The arguments of each tool call that has reached the server."""
    log = tmp_path / "received"
    log.touch()
    return lambda: [
        message["params"]["arguments"]
        for message in map(json.loads, log.read_text().splitlines())
        if message.get("method") == "tools/call"
    ]


def statuses(api):
    return [action["status"] for action in api.read("/actions")["items"]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_configuration_in_the_docs_gates_an_official_server(key, reviewer, tmp_path, mode):
    words = json.loads(examples("mcp.md", "json")[0])["mcpServers"]["files"]["args"]
    words = [sys.executable if word == "python" else word for word in words]
    shutil.copy(HERE / "files_server.py", tmp_path)
    for name in ("asked", "chosen", "kept", "confirmed"):
        (tmp_path / name).write_text(name)
    command = mcp.StdioServerParameters(
        command=CLIENT[0], args=[*CLIENT[1:], *words], env=dict(os.environ), cwd=tmp_path
    )

    async def confirm(context, params):
        return mcp.types.ElicitResult(action="accept", content={"sure": True})

    async def decided(call, decide, **decision):
        calling = asyncio.create_task(call)
        action = await asyncio.to_thread(pending, reviewer)
        decide(action, **decision)
        result = await calling
        text = "\n".join(block.text for block in result.content)
        if result.structured_content:  # all that many clients pass on
            assert "\n".join(reversed(result.structured_content.values())) == text
        return action, result.is_error, text

    async def flow():
        async with mcp.Client(command, mode=mode, elicitation_callback=confirm) as files:
            assert len((await files.list_tools()).tools) == 3
            assert (await files.read_resource("files://motto")).contents[0].text == "Keep backups."
            assert (await files.get_prompt("tidy")).messages[0].content.text == "Tidy up."
            progressed = asyncio.Event()

            async def on_progress(*report):
                progressed.set()

            read = await files.call_tool("read_file", {"path": "kept"}, progress_callback=on_progress)
            await asyncio.wait_for(progressed.wait(), 30)
            assert (read.content[0].text, statuses(reviewer)) == ("kept", [])

            with pytest.raises(mcp.MCPError, match="timed out"):
                await files.call_tool("delete_file", {"path": "asked"}, read_timeout_seconds=0.3)
            call = files.call_tool("delete_file", {"path": "asked"})
            action, failed, text = await decided(
                call, reviewer.approve, edited={"payload.path": "chosen"}, comment="Not that one"
            )
            assert "Not that one" in text
            assert (action["kind"], action["payload_schema"]["required"]) == ("mcp.delete_file", ["path"])
            assert (failed, "Deleted chosen" in text, "reviewer edited" in text) == (False, True, True)

            call = files.call_tool("delete_file", {"path": "kept"})
            _, failed, text = await decided(call, reviewer.reject, comment="Use €40, not €400")
            assert (failed, "Use €40, not €400" in text) == (True, True)

            call = files.call_tool("delete_if_sure", {"path": "asked"})
            _, _, text = await decided(call, reviewer.approve, edited={"payload.path": "confirmed"})
            assert "Deleted confirmed" in text

    asyncio.run(flow())
    assert statuses(reviewer) == ["executed", "rejected", "executed"]
    assert {file.name for file in tmp_path.iterdir()} == {"asked", "kept", "files_server.py"}


def test_everything_else_passes_and_digits_are_kept(start_gate, reviewer, monkeypatch, tmp_path):
    monkeypatch.setenv("FILES_TOKEN", "theirs")
    gate = start_gate()
    environment = gate.ask(request("environment"))["result"]
    assert (environment["FILES_TOKEN"], "HITL_API_KEY" in environment) == ("theirs", False)
    gate.give_up(99)
    assert '"requestId":99' in (tmp_path / "received").read_text()

    def awkward(tool):
        return json.dumps(request("tools/call", name=tool, arguments="?")).replace('"?"', AWKWARD)

    assert AWKWARD in text_of(gate.ask(awkward("read_file")))
    held, passing, _ = gate.ask(request("tools/list"))["result"]["tools"]
    assert list(held["outputSchema"]["properties"]) == ["path", "approval_note"]
    assert list(passing["outputSchema"]["properties"]) == ["path"]
    gate.send(awkward("delete_odd"))  # whose schema has a faulty keyword
    too_much = {"verdict": "approve", "edited": {"payload.z": 51}}
    assert "at most 50" in reviewer.post(f"/actions/{pending(reviewer)['id']}/decision", json=too_much).text
    assert AWKWARD in reviewer.get(f"/actions/{reviewer.approve(pending(reviewer))['id']}").text
    assert AWKWARD in text_of(gate.receive())
    assert gate.close() == 0


@pytest.mark.parametrize(("size", "edit_status"), [(300_000, 422), (1_100_000, 200)])
def test_a_schema_that_is_too_large_is_checked_in_part_or_the_reviewer_is_told(
    key, reviewer, size, edit_status
):
    schema = {"properties": {"n": {"maximum": 5}, "code": {"enum": ["x" * size]}}}
    call = ToolCall([], None, "pay", "pay", {"n": 1})
    action = asyncio.run(find_or_ask(Client(), call, {"inputSchema": schema}))
    assert ("edit is not checked" in action.document["preview"]["body"]) == (edit_status == 200)
    edit = {"verdict": "approve", "edited": {"payload.n": 6}}
    assert reviewer.post(f"/actions/{action.id}/decision", json=edit).status_code == edit_status


def test_no_spelling_of_a_call_gets_round_the_gate(start_gate, fired, reviewer, tmp_path):
    gate, call = start_gate(), tool_call("delete_file", path="a")
    line, harmless = json.dumps(call), json.dumps(tool_call("read_file", path="a"))
    for trick in [
        [call],
        {name: value for name, value in call.items() if name != "id"},
        call | {"id": None},
        call | {"method": "Tools/Call"},
        call | {"method": "tools/call\0x"},
        call | {"method": ["tools/call"]},
        call | {"method": "ping", "Method": "tools/call"},
        call | {"params": ["delete_file", {}]},
        request("tools/call", name=["delete_file"]),
        request("tools/call", name="read_file", Name="delete_file"),
        call | {"params": {"name": "delete_file", "arguments": {}, "argumentſ": {"path": "a"}}},
        request("tools/call", name="delete_file", arguments='{"path": "a"}'),
        line.replace('"name": "delete_file"', '"name": "delete_file", "name": "read_file"'),
        line.replace('"path": "a"', '"path": "a", "p\\u0061th": "b"'),
        harmless + line,
    ]:
        assert "error" in gate.ask(trick), trick
    gate.send(f'{{"jsonrpc":"2.0","method":"notifications/x","params":{{"x":\r{line}\r}}}}')
    gate.sync()
    assert (fired(), statuses(reviewer)) == ([], [])

    gate.send(tool_call(" Delete-File\u200b", path="a"))
    assert reviewer.reject(pending(reviewer))["kind"] == "mcp.delete_file"
    assert (gate.receive()["result"]["isError"], fired()) == (True, [])


@pytest.mark.parametrize(
    ("name", "pattern", "held_as"),
    [
        ("deleteFile", "delete*", "deleteFile"),
        ("DELETE.FILE", "delete_*", "delete_file"),
        ("ｄelete_file", "delete_*", "delete_file"),
        ("Drop_b", "drop-[a-c]", "drop_b"),
        ("read_file\n", "delete_*", "read_file"),
        ("", "delete_*", "_"),
        ("undelete_file", "delete_*", None),
    ],
)
def test_names_match_as_loosely_as_a_server_might_read_them(name, pattern, held_as):
    assert match(name, [pattern]) == held_as


def test_a_repeated_call_finds_its_action_and_a_deliberate_one_asks_again(start_gate, fired, reviewer):
    first = start_gate("--timeout", "0.2")
    assert "Call this tool again" in text_of(first.ask(tool_call("delete_file", path="a", force=True)))
    action = pending(reviewer)
    reviewer.approve(action)
    first.sync()
    first.close()
    assert (fired(), statuses(reviewer)) == ([], ["approved"])

    second = start_gate()
    assert not second.ask(tool_call("delete_file", force=True, path="a"))["result"]["isError"]
    assert (len(fired()), statuses(reviewer)) == (1, ["executed"])

    second.send(tool_call("delete_file", 2, path="a", force=True))
    again = pending(reviewer)
    assert "already executed" in again["preview"]["body"]
    second.give_up(2)
    reviewer.reject(again, comment="Once is enough.")
    assert "Once is enough." in text_of(second.ask(tool_call("delete_file", 3, path="a", force=True)))
    assert (len(fired()), statuses(reviewer)) == (1, ["rejected", "executed"])


def test_a_call_given_up_while_it_runs_fires_once(start_gate, fired, reviewer, tmp_path):
    gate = start_gate()
    gate.send(tool_call("delete_file", 1, path="slow"))
    gate.send(tool_call("delete_file", 2, path="slow"))
    reviewer.approve(pending(reviewer))
    eventually(fired)
    assert statuses(reviewer) == ["executing"]
    gate.give_up(1)
    gate.give_up(2)
    (tmp_path / "go").touch()
    eventually(lambda: statuses(reviewer) == ["executed"])
    answer = gate.ask(tool_call("delete_file", 3, path="slow"))
    assert (answer["id"], "The tool ran once." in text_of(answer), len(fired())) == (3, True, 1)


def test_a_tool_that_has_started_is_reported_after_the_client_hangs_up(start_gate, fired, reviewer, tmp_path):
    gate = start_gate()
    gate.send(tool_call("delete_file", path="slow"))
    reviewer.approve(pending(reviewer))
    eventually(fired)
    gate.process.stdin.close()
    (tmp_path / "go").touch()
    assert (gate.close(), statuses(reviewer)) == (0, ["executed"])


def test_a_failure_is_reported_and_an_unknown_outcome_is_not_repeated(start_gate, fired, reviewer):
    gate = start_gate()
    gate.send(tool_call("delete_file", path="missing"))
    reviewer.approve(pending(reviewer))
    assert (gate.receive()["result"]["isError"], statuses(reviewer)) == (True, ["execute_failed"])

    gate.send(tool_call("delete_file", 2, path="crash"))
    reviewer.approve(pending(reviewer))
    assert "may have run" in text_of(gate.receive())
    assert gate.process.wait(60) == 7
    assert "Not run again" in text_of(start_gate().ask(tool_call("delete_file", path="crash")))
    assert (len(fired()), statuses(reviewer)) == (2, ["executing", "execute_failed"])


def test_two_gates_share_one_approval(start_gate, fired, reviewer):
    gates = [start_gate("--timeout", "0.2"), start_gate("--timeout", "0.2")]
    call = request("tools/call", name="delete_file")
    for gate in gates:
        eventually(lambda gate=gate: "/actions/" in text_of(gate.ask(call)))
    reviewer.approve(pending(reviewer))
    eventually(lambda: not gates[0].ask(call)["result"]["isError"])
    eventually(lambda: "Not run again" in text_of(gates[1].ask(call)))
    assert (fired(), statuses(reviewer)) == ([{}], ["executed"])


def test_terminating_the_gate_ends_its_server_and_keeps_the_action(start_gate, reviewer, capfd):
    gate = start_gate()
    gate.send(tool_call("delete_file", path="a"))
    pending(reviewer)
    [child] = psutil.Process(gate.process.pid).children()
    gate.process.terminate()
    gate.process.wait(60)
    assert (child.is_running(), statuses(reviewer)) == (False, ["pending"])
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("trouble", ["wrong key", "not the API", "down"])
def test_it_fails_closed(start_gate, fired, server, monkeypatch, trouble):
    settings = {
        "wrong key": ("HITL_API_KEY", "wrong"),
        "not the API": ("HITL_URL", f"{server.url}/login"),
        "down": ("HITL_URL", f"http://127.0.0.1:{free_port()}"),
    }
    monkeypatch.setenv(*settings[trouble])
    gate = start_gate()
    answer = gate.ask(tool_call("delete_file", path="a"))
    assert (answer["result"]["isError"], text_of(answer).startswith("Not run."), fired()) == (True, True, [])
    gate.sync()


def test_a_waiting_gate_honours_a_long_retry_after(start_gate, monkeypatch):
    with closing(Stub()) as busy:
        monkeypatch.setenv("HITL_URL", busy.url)
        busy.on("GET actions", {"items": []})
        busy.on("POST actions", scripted_action("pending"))
        busy.on("GET actions/a1", Reply(429, headers={"Retry-After": "600"}))
        gate = start_gate("--timeout", "0.3")
        call = tool_call("delete_file", path="a")
        eventually(lambda: gate.ask(call) and busy.sent("GET actions/a1"))
        assert "awaits approval" in text_of(gate.ask(call))
        assert len(busy.sent("GET actions/a1")) == 1


def test_a_mistake_in_starting_it_is_named(key, monkeypatch, capsys):
    monkeypatch.setattr("hitl_client._commands.mcp_gate.interrupt_on_termination", lambda: None)
    assert main(["mcp-gate", "--tools", "x", "--", "no-such-server"]) == 4
    monkeypatch.delenv("HITL_API_KEY")
    assert main(["mcp-gate", "--tools", "x", "--", "no-such-server"]) == 4
    with pytest.raises(SystemExit):
        main(["mcp-gate", "--tools", "x", "server"])
    complaints = capsys.readouterr().err
    assert all(
        cause in complaints for cause in ("Cannot run no-such-server", "HITL_API_KEY", "must follow --")
    )


CLOSED = {"type": "object", "properties": {"n": {"type": "integer"}}, "additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "structured", "stays_listed"),
    [
        (CLOSED, {"n": 1}, True),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, {"n": 1}, True),
        ({"type": "object", "anyOf": [CLOSED]}, {"n": 1}, False),
        ({"type": "array"}, [1], False),
    ],
)
def test_a_note_in_structured_content_fits_the_schema_as_it_is_listed(schema, structured, stays_listed):
    listed = notes.with_place_for_notes({"name": "t", "outputSchema": schema})
    answer = {"result": {"content": [], "structuredContent": structured}}
    noted = notes.with_notes(answer, ["Use €40"])["result"]["structuredContent"]
    assert ("outputSchema" in listed, noted["approval_note"]) == (stays_listed, "Use €40")
    jsonschema.validate(noted, listed.get("outputSchema", {}))
    assert notes.with_notes(answer, []) == answer


def test_a_standing_approval_covers_one_connection(start_gate, reviewer, fired):
    set_policies('[[policy]]\nname = "Ask"\nstanding = { longest = "1h", vary = ["preview.body"] }')
    gate, other, call = start_gate(), start_gate(), tool_call("delete_file", path="a")
    gate.send(call)
    reviewer.approve(pending(reviewer), standing={"for_s": 600, "uses": 5})
    gate.receive()
    gate.ask(call)
    other.send(call)
    assert pending(reviewer)["session"]
    assert len(fired()) == 2


def test_a_pause_is_named_and_keeps_the_approval(start_gate, reviewer, fired):
    gate, call = start_gate(), tool_call("delete_file", path="a")
    earlier = start_gate()
    earlier.send(call)
    action = pending(reviewer)
    earlier.close()
    reviewer.approve(action)
    pause()
    for refused in (call, tool_call("delete_file", path="b")):
        assert text_of(gate.ask(refused)).startswith("Not run. An admin has paused the agent billing-bot.")
    assert (statuses(reviewer), fired()) == (["approved"], [])
    resume()
    gate.ask(call)
    assert (statuses(reviewer), fired()) == (["executed"], [{"path": "a"}])
