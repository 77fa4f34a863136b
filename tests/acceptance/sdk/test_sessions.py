"""The client sends a session, and a standing approval covers that one alone."""

import json
import uuid

import pytest

from hitl_client import Ask, Client, Park, Standing, Workflow, gate
from hitl_client._cli import main
from hitl_client._commands._hook_asks import ask_about
from tests.acceptance.sdk.support import ref
from tests.acceptance.sdk.test_hook import BASH, call, hook
from tests.harness.cast import set_policies

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]

FOR_A_WHILE = {"for_s": 600, "uses": 20}


def allow_standing(*vary):
    set_policies(f'[[policy]]\nname = "Ask"\nstanding = {{ longest = "1h", vary = {json.dumps(vary)} }}')


def session_sent(given):
    return Client().create(Ask("k", "t", session=given)).session


def test_any_id_is_taken_and_no_two_share_a_session():
    plain = ["chat 7", " chat 7", "é" * 200]
    odd = [
        "é" * 201,
        "é" * 202,
        "a\nb",
        "a\rb",
        "\0",
        "\x85a",
        "a\u2028",
        "\ud83d",
        "\\ud83d",
        uuid.UUID(int=1),
    ]
    sessions = [session_sent(one) for one in plain + odd]
    assert sessions[:3] == plain
    sessions.append(session_sent(sessions[3]))  # an id that looks like another's digest
    assert len(set(sessions) - {None}) == len(sessions)
    assert session_sent(odd[0]) == sessions[3]
    assert [session_sent(blank) for blank in (None, "", " ")] == [None] * 3


def test_a_covered_action_names_who_granted_it(reviewer):
    allow_standing()
    client, ask = Client(), Ask("k", "t", session="one")
    given = reviewer.approve(ref(client.create(ask)), standing=FOR_A_WHILE)["decision"]["standing"]
    decision = client.ask(ask, timeout=5)
    assert decision.standing == Standing(id=given["id"], granted_by="reviewer")
    assert decision.decided_by == "reviewer"
    assert client.create(Ask("k", "t", session="two")).status == "pending"


def test_an_action_says_why_it_is_reviewed():
    set_policies('[[policy]]\nname = "One"\ndecide = "approve"\nlimit = { per = "1d", count = 1 }')
    first, second = (Client().create(Ask("k", "t")) for _ in range(2))
    assert (first.review_reason, first.decision.standing, second.review_reason) == (None, None, "limit")


def test_a_run_keeps_its_session_until_a_park_names_another(reviewer):
    @gate(session="ticket {ticket}")
    def close(ticket: int):
        pass

    sessions = iter([None, "two"])
    flow = Workflow("w", lambda run: Park(run.session, Ask("k", "t"), session=next(sessions)))
    run = flow.park({}, Ask("k", "t"), close.ask(7), session="one", idempotency_key="key")
    assert [run.session, *(action.session for action in run.actions)] == ["one", "one", "ticket 7"]
    assert flow.park({}, Ask("k", "t"), close.ask(7), session="other", idempotency_key="key").id == run.id
    for expected in ("one", "two"):
        for action in run.actions:
            reviewer.reject(ref(action))
        run = flow.resume(run.id)
        assert (run.session, run.actions[0].session) == (expected, expected)


def test_the_ask_command_takes_one(reviewer, monkeypatch):
    monkeypatch.setattr("hitl_client._commands.ask.interrupt_on_termination", lambda: None)
    set_policies('[[policy]]\nname = "All"\ndecide = "approve"')
    assert main(["ask", "--kind", "k", "--title", "t", "--session", "job 7"]) == 0
    assert reviewer.read("/actions")["items"][0]["session"] == "job 7"


def asked(*about, **changes):
    return Client().create(ask_about(call(*about, **changes), expires_in=60))


def test_the_hook_is_covered_in_its_own_session_and_folder(reviewer):
    allow_standing("payload.description")
    reviewer.approve(ref(asked()), standing=FOR_A_WHILE)
    again = call("Bash", BASH | {"description": "Once more"}, tool_use_id="toolu_02")
    assert hook("--timeout", 20, stdin=json.dumps(again)) == {
        "permissionDecision": "allow",
        "permissionDecisionReason": "Approved in advance by reviewer.",
    }
    others = [
        asked("Bash", BASH | {"command": "rm -rf /"}),
        asked(cwd="/home/me/other"),
        asked(cwd="/home/me/shop\n" + "deep/" * 50),
        asked(session_id="def456"),
        asked(session_id=None),
    ]
    assert {action.status for action in others} == {"pending"}
    assert asked(session_id="a in /b", cwd="/c").session != asked(session_id="a", cwd="/b in /c").session


@pytest.mark.parametrize(
    ("tool", "varied"),
    [("Write", ["content"]), ("Edit", ["old_string", "new_string"])],
    ids=["Write", "Edit"],
)
def test_the_hooks_changes_to_one_file_can_be_covered(reviewer, tmp_path, tool, varied):
    allow_standing("preview.body", *(f"payload.{name}" for name in varied))

    def change(name, text):
        (tmp_path / name).write_text("one two")
        return asked(tool, {"file_path": str(tmp_path / name), **dict.fromkeys(varied, text)})

    reviewer.approve(ref(change("a", "one")), standing=FOR_A_WHILE)
    assert (change("a", "two").status, change("b", "two").status) == ("approved", "pending")
