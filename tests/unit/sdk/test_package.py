import pickle
import subprocess
import sys
from importlib import metadata

import pytest

import hitl_client
from hitl_client._cli import main


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(hitl_client, name).__doc__ for name in hitl_client.__all__)
    assert not hasattr(hitl_client, "Connection")


@pytest.mark.parametrize("command", [[], ["ask"], ["worker"], ["hook"]])
def test_help_loads_nothing_heavy(command):
    modules = imported_by("-m", "hitl_client", *command, "--help")
    assert "hitl_client._cli" in modules
    assert not modules & {"httpx2", "pydantic", "asyncio", "importlib.metadata"}


def test_version_is_that_of_the_installed_package(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"hitl-client {metadata.version('hitl-approvals-client')}\n"


@pytest.mark.slow
def test_a_workflow_needs_neither_django_nor_pydantic():
    modules = imported_by("-c", "from hitl_client import Client, work, workflow")
    assert "httpx2" in modules
    assert not modules & {"django", "pydantic"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "a command is needed"),
        (["aks"], "no command 'aks'"),
        (["worker", "json"], "not MODULE:ATTR"),
        (["worker", "no_such_module:x"], "Cannot import no_such_module"),
        (["worker", "json:loads"], "no workflow named loads"),
    ],
)
def test_a_mistake_gets_one_line(capsys, monkeypatch, arguments, cause):
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert main(arguments) != 0
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("module", "name"),
    [("_errors", "Rejected"), ("_records", "Action"), ("_json", "Number"), ("adapters._core", "Outcome")],
)
def test_a_class_is_where_released_pickles_look_for_it(module, name):
    assert pickle.loads(f"chitl_client.{module}\n{name}\n.".encode()).__name__ == name
