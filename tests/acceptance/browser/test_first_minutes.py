"""What a new user does, as the README and the empty queue tell them to."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing

import pytest
from playwright.sync_api import expect

from approvals.models import Key
from tests import ROOT
from tests.acceptance.browser.desk import button, expect_open, field, sit_down
from tests.harness.cast import PASSWORD
from tests.harness.processes import Server

README = (ROOT / "README.md").read_text()


@pytest.mark.one_database
def test_the_readmes_first_approval(new_database, visit):
    script = re.search(r"## Your first approval.*?```sh\n(.*?)```", README, re.DOTALL)[1]
    with closing(Server(env=new_database).start()) as server:
        page = visit(server, path=re.search(r"first admin.*: (\S+)", server.output)[1])
        field(page, "Username").fill("first")
        field(page, "Password").fill(PASSWORD)
        button(page, "Create admin").click()
        expect(page.locator("body[data-live]")).to_be_attached()

        script = script.replace("./run", f"{sys.executable} -m hitl").replace(":8000", f":{server.port}")
        terminal = subprocess.Popen(
            ["sh", "-ec", script], env=os.environ | new_database, stdout=subprocess.PIPE
        )
        page.get_by_role("link", name="Refund order 1042").click(timeout=60_000)
        button(page, "Edit").click()
        field(page, "amount").fill("100")
        button(page, "Approve with edits").click()

        decision = json.loads(terminal.communicate(timeout=30)[0])["decision"]
    assert (decision["final_payload"], decision["channel"]) == ({"order": 1042, "amount": 100}, "web")
    assert page.errors == []


@pytest.mark.one_database
def test_the_empty_queues_command_works_as_pasted(server, cast, visit):
    page = sit_down(visit, server, cast.admin)
    command = page.get_by_role("group", name="A command that parks an action")
    expect(command).to_contain_text("Bearer hitl_")
    pasted = command.inner_text()
    page.reload()
    expect(command).to_have_text(pasted)
    assert Key.objects.count() == 1

    assert (
        json.loads(subprocess.check_output(["sh", "-c", pasted], stderr=subprocess.DEVNULL))["status"]
        == "pending"
    )
    expect(page.get_by_role("link", name="Refund order 1042")).to_be_visible()
    assert page.errors == []


@pytest.mark.one_database
def test_a_reviewer_gets_a_sample_but_no_key(server, cast, visit):
    page = sit_down(visit, server, cast.reviewer)
    expect(page.get_by_role("group", name="A command that parks an action")).to_contain_text("$HITL_API_KEY")
    button(page, "Send a sample action").click()
    expect_open(page, "Sample: refund order 1042")
    assert not Key.objects.exists()
