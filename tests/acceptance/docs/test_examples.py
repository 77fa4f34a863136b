import os
import subprocess
import sys

import pytest

from tests import ROOT
from tests.harness.waits import eventually


@pytest.fixture
def start(server, cast):
    def started(name, *arguments):
        environment = os.environ | {"HITL_URL": server.url, "HITL_API_KEY": cast.agent.key}
        command = [sys.executable, ROOT / "docs/examples" / name, *arguments]
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return started


def said(process):
    return process.communicate(timeout=60)[0].strip()


def test_the_blocking_agent_sends_the_edited_text_and_reports(start, reviewer):
    agent = start("blocking_agent.py")
    [action] = eventually(lambda: reviewer.read("/actions")["items"])
    reviewer.approve(action, edited={"preview.body": "It is 40 EUR."})
    assert said(agent) == "Sent: It is 40 EUR."
    assert reviewer.action(action)["status"] == "executed"


def test_the_parking_agent_is_carried_on_by_another_process_once(start, reviewer):
    run_id = said(start("parking_agent.py"))
    assert said(start("parking_agent.py", run_id)) == "Nothing to do for #news: the run is parked."
    reviewer.approve(reviewer.read(f"/runs/{run_id}")["actions"][0], edited={"preview.body": "Out now."})
    assert said(start("parking_agent.py", run_id)) == "Posted to #news: Out now."
    assert said(start("parking_agent.py", run_id)) == "Nothing to do for #news: the run is completed."
