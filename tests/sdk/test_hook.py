"""`hitl-client hook`, given input in the format that Claude Code documents."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hitl_client._commands._tool_calls import ask_about
from tests.harness.waits import eventually
from tests.sdk.stub import DROP, HANG, action, html, refusal
from tests.sdk.support import CLIENT, hitl_client, pending, reaches

pytestmark = pytest.mark.one_database

BASH = {"command": "rm -rf build", "description": "Clean up", "timeout": 120000}


def call(tool_name="Bash", tool_input=BASH, **changes):
    return {
        "session_id": "abc123",
        "transcript_path": "/home/me/.claude/projects/shop/abc123.jsonl",
        "cwd": "/home/me/shop",
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_name": tool_name,
        "tool_input": tool_input,
        "tool_use_id": "toolu_01",
        **changes,
    }


def answer_in(output):
    answer = json.loads(output)["hookSpecificOutput"]
    assert answer.pop("hookEventName") == "PreToolUse"
    return answer


def hook(*words, stdin=None):
    done = hitl_client("hook", *words, stdin=json.dumps(call()) if stdin is None else stdin)
    assert done.returncode == 0, done.stderr
    return answer_in(done.stdout)


def decided(decide, reviewer):
    with ThreadPoolExecutor() as pool:
        answered = pool.submit(hook, "--timeout", 90)
        asked = pending(reviewer)
        decide(asked)
        return asked, answered.result()


def test_an_edited_command_goes_back_whole_and_the_model_is_told(hitl_env, reviewer):
    edit = {"payload.command": "rm -rf build/tmp"}
    asked, answer = decided(lambda asked: reviewer.approve(asked, edited=edit), reviewer)
    assert asked["kind"] == "claude-code.Bash"
    assert asked["preview"] == {"format": "code", "language": "bash", "body": "rm -rf build"}
    assert answer["permissionDecision"] == "allow"
    assert answer["updatedInput"] == {**BASH, "command": "rm -rf build/tmp"}
    assert "rm -rf build/tmp" in answer["additionalContext"]
    assert reviewer.action(asked)["status"] == "executed"


def test_a_rejection_denies_with_the_comment(hitl_env, reviewer):
    _, answer = decided(lambda asked: reviewer.reject(asked, comment="Use €40, not €400"), reviewer)
    assert answer["permissionDecision"] == "deny"
    assert "Use €40, not €400" in answer["permissionDecisionReason"]


def test_silence_denies_and_leaves_nothing_in_the_queue(hitl_env, reviewer):
    assert hook("--timeout", 3)["permissionDecision"] == "deny"
    for asked in reviewer.read("/actions")["items"]:
        reaches(reviewer.action, asked, "expired")


def test_a_plain_approval_changes_no_input(stub):
    assert hook("--tools", "Edit", "Ba*") == {
        "permissionDecision": "allow",
        "permissionDecisionReason": "Approved by dana.",
    }


def test_a_tool_that_was_not_chosen_gets_no_answer(stub):
    done = hitl_client("hook", "--tools", "Edit,Write", stdin=json.dumps(call()))
    assert (done.returncode, done.stdout, stub.requests) == (0, "", [])


@pytest.mark.parametrize(
    ("route", "reply"),
    [
        ("POST actions", html()),
        ("POST actions", DROP),
        ("POST actions", HANG),
        ("POST actions", refusal(401, "unauthorized")),
        ("GET actions/a1", action("auto_approved")),
        ("GET actions/a1", action("executed")),
        ("POST actions/a1/claim", HANG),
    ],
)
def test_a_server_that_is_down_slow_or_strange_denies_in_time(stub, route, reply):
    stub.on(route, reply)
    assert hook("--timeout", 2)["permissionDecision"] == "deny"


@pytest.mark.parametrize(
    ("words", "stdin", "cause"),
    [
        (["--timeot", "5"], None, "--timeot"),
        (["--tools", ""], None, "empty name"),
        ([], "", "not JSON"),
        ([], "[]", "tool_name"),
        ([], json.dumps(call(hook_event_name="PostToolUse")), "PostToolUse"),
        ([], json.dumps(call("MultiEdit", {"file_path": "f", "edits": [{}]})), "old_string"),
    ],
)
def test_a_wrong_flag_or_input_denies_and_says_why(stub, words, stdin, cause):
    answer = hook(*words, stdin=stdin)
    assert (answer["permissionDecision"], stub.requests) == ("deny", [])
    assert cause in answer["permissionDecisionReason"]


def test_termination_denies_and_so_does_input_that_never_ends(stub):
    stub.on("GET actions/a1", HANG)
    command, pipes = [sys.executable, *CLIENT, "hook"], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(command, **pipes) as ended,
        subprocess.Popen([*command, "--timeout=1"], **pipes) as starved,
    ):
        ended.stdin.write(json.dumps(call()).encode())
        ended.stdin.close()
        eventually(lambda: stub.sent("GET actions/a1"), within=60)
        ended.terminate()
        assert [answer_in(one.stdout.read())["permissionDecision"] for one in (ended, starved)] == [
            "deny"
        ] * 2
    assert stub.sent("POST actions/a1/cancel")


@pytest.mark.parametrize(
    ("tool", "change", "lines"),
    [
        ("Edit", {"old_string": "a", "new_string": "x"}, ["-a", "+x", " b", " a"]),
        ("Edit", {"old_string": "a", "new_string": "x", "replace_all": True}, ["-a", "+x", " b", "-a", "+x"]),
        ("Edit", {"old_string": "absent\n", "new_string": "x\n"}, ["-absent", "+x"]),
        ("MultiEdit", {"edits": [{"old_string": "b", "new_string": "c"}]}, [" a", "-b", "+c", " a"]),
        ("Write", {"content": "a\nb"}, [" a", "-b", "-a", "+b", "\\ No newline at end of file"]),
        ("Write", {"content": "new\n", "file_path": "missing"}, ["+new"]),
    ],
)
def test_a_file_edit_is_shown_as_a_diff(tmp_path, tool, change, lines):
    (tmp_path / "file").write_text("a\nb\na\n")
    ask = ask_about(call(tool, {"file_path": "file", **change}, cwd=str(tmp_path)), expires_in=9)
    assert ask.preview["format"] == "diff"
    assert ask.preview["body"].splitlines()[3:] == lines


def test_overwriting_a_file_that_cannot_be_shown_does_not_look_like_a_new_one(tmp_path):
    (tmp_path / "file").write_bytes(b"\xff")
    ask = ask_about(call("Write", {"file_path": str(tmp_path / "file"), "content": ""}), expires_in=9)
    assert "all of it is replaced" in ask.preview["body"]
