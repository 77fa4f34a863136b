"""`hitl-client hook`, given input in the format that Claude Code documents."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hitl_client._commands._hook_asks import ask_about
from tests.acceptance.sdk.support import CLIENT, hitl_client, pending, reaches
from tests.acceptance.web.protocols.support import examples
from tests.harness.stub import DROP, HANG, action, html, refusal
from tests.harness.waits import eventually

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


def decided(decide, reviewer, *about):
    with ThreadPoolExecutor() as pool:
        answered = pool.submit(hook, "--timeout", 90, stdin=json.dumps(call(*about)))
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
        ("Edit", {"old_string": "a\nb", "new_string": "x\nb"}, ["-a", "+x", " b", " a"]),
        ("Edit", {"old_string": "", "new_string": "new\n", "file_path": "missing"}, ["+new"]),
        ("Write", {"content": "a\nb\n", "file_path": "~/file"}, [" a", " b", "-a"]),
        ("Edit", {"old_string": "a", "new_string": "x", "replace_all": True}, ["-a", "+x", " b", "-a", "+x"]),
        ("MultiEdit", {"edits": [{"old_string": "b", "new_string": "c"}]}, [" a", "-b", "+c", " a"]),
        ("Write", {"content": "a\nb"}, [" a", "-b", "-a", "+b", "\\ No newline at end of file"]),
        ("Write", {"content": "new\n", "file_path": "missing"}, ["+new"]),
    ],
)
def test_a_file_edit_is_shown_as_a_diff(tmp_path, monkeypatch, tool, change, lines):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "file").write_text("a\nb\na\n")
    ask = ask_about(call(tool, {"file_path": "file", **change}, cwd=str(tmp_path)), expires_in=9)
    assert ask.preview["format"] == "diff"
    assert ask.preview["body"].splitlines()[3:] == lines


def test_overwriting_a_file_that_cannot_be_shown_does_not_look_like_a_new_one(tmp_path):
    (tmp_path / "file").write_bytes(b"\xff")
    ask = ask_about(call("Write", {"file_path": str(tmp_path / "file"), "content": ""}), expires_in=9)
    assert "all of it is replaced" in ask.preview["body"]


def preview_of_edit(folder, content, old, **more):
    if content is not None:
        (folder / "file").write_bytes(content)
    edit = {"file_path": "file", "old_string": old, "new_string": "x\n", **more}
    return ask_about(call("Edit", edit, cwd=str(folder)), expires_in=9).preview


def test_every_change_to_a_file_with_windows_line_ends_is_shown(tmp_path):
    preview = preview_of_edit(tmp_path, b"a\r\nb\r\na\r\n", "a\n", replace_all=True)
    assert preview["body"].splitlines()[3:] == ["-a", "+x", " b", "-a", "+x"]


@pytest.mark.parametrize(
    ("content", "old", "replace_all", "cause"),
    [
        ("“a” “a”".encode(), '"a"', True, "not in the file exactly"),
        (b"a\r\na\n", "a\n", True, "two kinds of line end"),
        (b"a\n" * 300_000, "a\n", True, "too large"),
        (b"a\n\xff", "a\n", False, "UTF-8"),
        (b"a\na\n", "a\n", False, "2 times"),
        (b"a\n", "", False, "not in the file exactly"),
        (None, "a\n", False, "does not exist"),
    ],
    ids=range(7),
)
def test_where_the_file_is_not_as_expected_there_is_plainly_no_diff(
    tmp_path, content, old, replace_all, cause
):
    preview = preview_of_edit(tmp_path, content, old, replace_all=replace_all)
    assert preview["format"] == "plain"
    assert preview["body"].startswith("There is no diff")
    assert cause in preview["body"]
    assert ("EVERY occurrence" in preview["body"]) == replace_all


@pytest.mark.parametrize("tool", ["Bash", "PowerShell", "Monitor"])
def test_the_command_leads_the_payload_and_stays_out_of_the_title(tool):
    ask = ask_about(call(tool, {"description": "Tidy " * 99, "command": "rm -rf build"}), expires_in=9)
    assert (ask.title, list(ask.payload)) == ("Run a command (in shop)", ["command", "description"])
    assert ask.preview["body"] == "rm -rf build"


def test_an_approved_plan_goes_back_with_the_allow(hitl_env, reviewer):
    plan = {"plan": "1. Add a test\n2. Fix it", "planFilePath": "/home/me/plan.md"}
    asked, answer = decided(reviewer.approve, reviewer, "ExitPlanMode", plan)
    assert asked["preview"] == {"format": "markdown", "body": plan["plan"]}
    assert (answer["permissionDecision"], answer["updatedInput"]) == ("allow", plan)


def test_questions_go_back_with_the_reviewers_answers_and_not_the_models(hitl_env, reviewer):
    options = [{"label": "Red", "description": "Warm"}, {"label": "Blue"}]
    questions = [
        {"question": "Which one?", "header": "Colour", "options": options, "multiSelect": False},
        {"question": "Which e.g. for links?", "header": "Links", "options": options, "multiSelect": True},
    ]

    def choose(asked):
        assert (
            reviewer.post(f"/actions/{asked['id']}/decision", json={"verdict": "approve"}).status_code == 422
        )
        reviewer.approve(asked, answer={"Which one?": "Blue", "Which e.g. for links?": ["Red", "Blue"]})

    given = {"questions": questions, "answers": {"Which one?": "Red"}}
    asked, answer = decided(choose, reviewer, "AskUserQuestion", given)
    assert "- Red: Warm" in asked["preview"]["body"]
    answers = {"Which one?": "Blue", "Which e.g. for links?": "Red, Blue"}
    assert answer["updatedInput"] == {"questions": questions, "answers": answers}


SETTINGS, FOR_POWERSHELL = (json.loads(examples("claude-code.md", kind)[0]) for kind in ("json", "jsonc"))
[DOCUMENTED] = SETTINGS["hooks"]["PreToolUse"]
SHELLS = {"sh": DOCUMENTED["hooks"][0]["command"], "pwsh": FOR_POWERSHELL["command"]}


def test_the_documented_matcher_names_each_tool_that_runs_or_writes():
    wanted = {"Bash", "PowerShell", "Monitor", "Edit", "MultiEdit", "Write", "NotebookEdit"}
    assert set(DOCUMENTED["matcher"].split("|")) == wanted


@pytest.mark.parametrize("shell", [shell for shell in SHELLS if shutil.which(shell)])
@pytest.mark.parametrize(
    ("program", "status"), [(None, 2), ("exit 1", 2), (f'exec {sys.executable} -m hitl_client "$@"', 0)]
)
def test_the_documented_command_blocks_unless_the_hook_answers(stub, tmp_path, shell, program, status):
    if program:
        (tmp_path / "hitl-client").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "hitl-client").chmod(0o700)
    done = subprocess.run(
        [shutil.which(shell), "-c", SHELLS[shell]],
        input=json.dumps(call()).encode(),
        env=os.environ | {"PATH": f"{tmp_path}:{os.defpath}"},
        capture_output=True,
    )
    assert done.returncode == status
    assert (b'"allow"' in done.stdout) == (status == 0)
