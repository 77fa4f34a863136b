"""Follows docs/tutorial.md in a copy of the checkout, and compares the output with what the page shows.

Only the port differs from what a reader types.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import ROOT
from tests.harness.cast import PASSWORD
from tests.harness.processes import Process
from tests.harness.waits import free_port

pytestmark = [pytest.mark.one_database, pytest.mark.timeout(900)]

CHECKOUT = [
    "run",
    "README.md",
    "constraints.txt",
    "pyproject.toml",
    "hitl",
    "approvals",
    "static",
    "templates",
    "sdk",
]


class Tutorial:
    """Hands out the page's code blocks in order, so that none can be skipped."""

    def __init__(self, port):
        self.text = (ROOT / "docs/tutorial.md").read_text().replace(":8000", f":{port}")
        self.blocks = re.findall(r"^```(\w+)\n(.*?)^```", self.text, re.DOTALL | re.MULTILINE)

    def take(self, language):
        found, code = self.blocks.pop(0)
        assert found == language, code
        return code

    def shows(self, output, match=re.fullmatch):
        shown = self.take("text")
        assert match(re.escape(shown).replace("…", ".+"), output), f"Expected:\n{shown}\nGot:\n{output}"

    def bold(self, words):
        """Words that the page tells the reader to look for in the browser."""
        assert f"**{words}**" in self.text
        return words


class Terminal:
    """One shell, which keeps its variables and folder, and ends at the first command that fails."""

    PROMPT = "(ready)\n"

    def __init__(self, folder, env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.shell = subprocess.Popen(["sh", "-e"], cwd=folder, env=os.environ | env, text=True, **pipes)

    def run(self, commands):
        print(commands, f"printf '{self.PROMPT}'", sep="\n", file=self.shell.stdin, flush=True)
        output = ""
        while not output.endswith(self.PROMPT):
            line = self.shell.stdout.readline()
            assert line, f"A command failed:\n{commands}\n{output}"
            output += line
        return output.removesuffix(self.PROMPT)

    def close(self):
        self.shell.communicate(timeout=30)


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "hitl"
    folder.mkdir()
    copy_folder = partial(shutil.copytree, ignore=shutil.ignore_patterns("node_modules"))
    for name in CHECKOUT:
        (copy_folder if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    return folder


@pytest.fixture
def env(new_database):
    """A new user's environment, with the tests' Python and pinned versions."""
    return new_database | {
        "PATH": os.pathsep.join([str(Path(sys.base_prefix) / "bin"), os.environ["PATH"]]),
        "PYTHONPATH": "",
        "PYTHONUNBUFFERED": "1",  # lines come in the order that a terminal shows
        "HITL_SECRET_KEY": "",
        "PIP_CONSTRAINT": str(ROOT / "constraints.txt"),
    }


def test_the_tutorial_works_as_written(clone, env, visit):
    port = free_port()
    tutorial = Tutorial(port)
    bold = tutorial.bold
    program = tutorial.take("sh").split()
    server = Process("--port", port, program=program, cwd=clone, env=env, ready="first admin")
    server.url = f"http://127.0.0.1:{port}"

    with closing(server), closing(Terminal(clone, env)) as terminal:
        subprocess.run(
            [program[0], "--help"], cwd=clone, env=os.environ | env, check=True
        )  # the slow install
        tutorial.shows(server.start().output, match=re.search)

        page = visit(server, path=re.search(r"/setup/\S+", server.output)[0])
        page.get_by_label(bold("Username")).fill("ada")
        page.get_by_label(bold("Password")).fill(PASSWORD)
        page.get_by_role("button", name=bold("Create admin")).click()
        expect(page.get_by_text(bold("Connect your first agent"))).to_be_visible()
        expect(page.locator("body[data-live]")).to_be_attached()

        tutorial.shows(terminal.run(tutorial.take("sh")), match=re.search)
        (clone.parent / "first-agent/agent.py").write_text(tutorial.take("python"))
        for _ in ("park", "resume too early"):
            tutorial.shows(terminal.run(tutorial.take("sh")))

        action = page.get_by_role("link", name=bold("Refund order A-1042")).last
        action.click()
        page.get_by_role("button", name=bold("Edit"), exact=True).click()
        amount = page.get_by_label(bold("amount"), exact=True)
        expect(amount).to_have_value("400")
        amount.fill("40")
        page.get_by_role("button", name=bold("Approve with edits")).click()
        expect(page.locator(".row").last).to_contain_text(bold("Approved"))

        for _ in ("resume", "read the file", "resume again"):
            tutorial.shows(terminal.run(tutorial.take("sh")))

        page.get_by_role("link", name=bold("History")).click()
        action.click()
        expect(page.locator("#subject-status")).to_contain_text(bold("Executed"))
        assert "Traceback" not in server.output, server.output

    assert tutorial.blocks == []
    assert page.errors == []
