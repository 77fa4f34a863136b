"""Runs every example in the client's pages, as it is written there."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import ROOT
from tests.acceptance.sdk.support import pending, receiving
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database

EDITS = {"payload.amount": 40, "preview.body": "Edited"}


class Page:
    """A page's Python files, written to a folder, and its shell commands, in order."""

    def __init__(self, name, folder):
        self.folder = folder
        self.blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / name).read_text(), re.DOTALL | re.MULTILINE)
        self.files = [re.match(r"# (\w+\.py)\n", code)[1] for code in self.code("python")]
        for file, code in zip(self.files, self.code("python"), strict=True):
            (folder / file).write_text(code)
        lines = "".join(self.code("sh")).replace("\\\n", "").splitlines()
        self.commands = [line for line in lines if not line.startswith("#")]

    def code(self, language):
        return [code for name, code in self.blocks if name == language]

    def run(self, command, stdin=""):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        options = {"cwd": self.folder, "env": os.environ | {"PATH": path}, "timeout": 90}
        done = subprocess.run(command, shell=True, input=stdin, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout


def approve(reviewer, action):
    edited = {path: value for path, value in EDITS.items() if path in action["editable"]}
    if "oneOf" in (action["answer_schema"] or ()):
        reviewer.approve(action, choice=1, answer="Edited")
    else:
        reviewer.approve(action, edited=edited, answer="eu" if action["answer_schema"] else None)


@contextmanager
def approving_one(reviewer):
    thread = threading.Thread(target=lambda: approve(reviewer, pending(reviewer)))
    thread.start()
    yield
    thread.join()


def test_the_readme(hitl_env, reviewer, tmp_path):
    page = Page("sdk/README.md", tmp_path)
    assert page.files == ["blocking.py", "billing.py", "drafts.py"]
    park, work, deploy = page.commands
    with approving_one(reviewer):
        assert page.run("python blocking.py") == "Refunded 40 on A-1\n"

    page.run(park)
    approve(reviewer, pending(reviewer))
    assert page.run(work) == "Refunded 40 on A-1\nClosed ticket 7\n"

    with approving_one(reviewer):
        assert page.run("python drafts.py") == "Warm: Edited\n"

    (tmp_path / "deploy.sh").write_text("#!/bin/sh\necho deployed")
    (tmp_path / "deploy.sh").chmod(0o700)
    with approving_one(reviewer):
        assert page.run(deploy).endswith("deployed\n")


def test_the_client_page(hitl_env, reviewer, tmp_path):
    page = Page("docs/reference/client.md", tmp_path)
    commands = [*(f"python {file}" for file in page.files), "\n".join(page.commands)]
    printed = ["Paid 40 to Acme\n", "Sent: Edited\n", "Deploying to eu\n", "Warm: Edited\n", "Edited"]
    for command, expected in zip(commands, printed, strict=True):
        with approving_one(reviewer):
            assert page.run(command) == expected
    assert "kept in this process" not in reviewer.get("/actions").text


def test_the_durable_runs_page(hitl_env, reviewer, tmp_path):
    page = Page("docs/explanation/durable-runs.md", tmp_path)
    assert page.files == ["orders.py", "receiver.py", "nightly.py", "orders_v3.py"]
    park, first, second, dry_run = page.commands
    page.run(park)
    assert page.run(dry_run) == "returns version 3 can load 1 of 1 waiting runs.\n"
    for command, expected in [(first, "Refunded 40 on A-1\n"), (second, "Sent: Edited\n")]:
        approve(reviewer, pending(reviewer))
        assert page.run(command) == expected

    assert page.run("python nightly.py") == ""
    approve(reviewer, pending(reviewer))
    assert page.run("python nightly.py") == "Closed K-9\n"


def test_the_durable_runs_pages_webhook_handler(start_server, cast, tmp_path, monkeypatch, capsys):
    server = start_server(env={"HITL_ALLOWED_TARGETS": "127.0.0.1"})
    monkeypatch.setenv("HITL_URL", server.url)
    monkeypatch.setenv("HITL_API_KEY", cast.agent.key)
    Page("docs/explanation/durable-runs.md", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    import orders
    import receiver

    del sys.modules["orders"], sys.modules["receiver"]
    reviewer = server.api(cast.reviewer)
    assert receiver.on_webhook(b"{}", {}) == 401
    with receiving(receiver.on_webhook) as url:
        orders.returns.park({"step": "refund"}, orders.refund.ask("A-2", 400), callback_url=url)
        for _ in range(2):
            approve(reviewer, pending(reviewer))
        eventually(lambda: reviewer.read("/runs", status="completed")["items"], within=60)
    assert capsys.readouterr().out == "Refunded 40 on A-2\nSent: Edited\n"


def test_the_claude_code_page(hitl_env, reviewer, tmp_path):
    page = Page("docs/how-to/claude-code.md", tmp_path)
    [settings] = map(json.loads, page.code("json"))
    [hook] = settings["hooks"]["PreToolUse"][0]["hooks"]
    assert int(re.search(r"--timeout (\d+)", hook["command"])[1]) < hook["timeout"]
    call = {"tool_name": "Write", "tool_input": {"file_path": str(tmp_path / "new"), "content": "text"}}
    with approving_one(reviewer):
        answer = json.loads(page.run(hook["command"], stdin=json.dumps(call)))
    assert answer["hookSpecificOutput"]["permissionDecision"] == "allow"


def test_the_page_on_files(hitl_env, reviewer, tmp_path):
    page, printed = Page("docs/reference/files.md", tmp_path), []
    for file in page.files:
        with approving_one(reviewer):
            printed.append(page.run(f"python {file}"))
    assert printed == ["Sent invoice.csv to Acme\n", "Published All is well\n"]
