import pytest

from tests.harness.processes import hitl

pytestmark = pytest.mark.one_database


def test_the_stop_button_reaches_a_running_server(agent, cast):
    action, _ = agent.park(), agent.park_run()
    assert cast.other_agent
    assert hitl("agent", "pause", "--all").stdout == "Paused billing-bot.\nPaused other-bot.\n"
    refusal = agent.post("/actions", json={"kind": "a", "title": "b", "preview": "c"})
    assert (refusal.status_code, refusal.json()["error"]) == (429, "agent_paused")

    assert hitl("agent", "withdraw", "billing-bot").stdout == "Cancelled 1 run and 2 actions.\n"
    assert agent.read(f"/actions/{action['id']}")["closed_reason"] == "cancelled"
    assert hitl("agent", "resume", "billing-bot").stdout == "Resumed billing-bot.\n"
    assert agent.park()["status"] == "pending"


@pytest.mark.parametrize("words", ["pause", "resume bot --all", "withdraw --all"])
def test_a_command_must_say_whom_it_is_for(words):
    done = hitl("agent", *words.split(), check=False)
    assert (done.returncode, "NAME" in done.stderr, done.stderr.count("\n")) == (2, True, 1)
