import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from hitl_client import (
    Ask,
    BadResponse,
    Client,
    FileChanged,
    InvalidValue,
    Park,
    Workflow,
    approved_attachments,
    gate,
)
from tests.harness.cast import set_policies
from tests.harness.waits import eventually

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]


@pytest.fixture
def invoice(tmp_path):
    (path := tmp_path / "invoice.txt").write_text("Pay 5")
    return path


@pytest.fixture
def approve(reviewer):
    """Approves the next action, once `first` has been done."""

    def approve(first=lambda: None, **fields):
        [action] = eventually(lambda: reviewer.read("/actions", status="pending")["items"])
        first()
        return reviewer.approve(action, **fields)

    return approve


def never(*_):
    pytest.fail("It ran.")


def test_paths_and_bytes_are_shown_and_approved_code_reads_them(invoice):
    set_policies('[[policy]]\nname = "All"\ndecide = "approve"')
    client = Client()
    ask = Ask("pay", "Pay", attachments=[invoice, str(invoice), ("é &.csv", b"a,b\n1,2"), b"\0\1"])

    async def read(decision):
        assert approved_attachments() == decision.attachments
        return [(one.name, await client.adownload(one)) for one in decision.attachments]

    sent = [*[("invoice.txt", b"Pay 5")] * 2, ("é &.csv", b"a,b\n1,2"), ("file-4", b"\0\1")]
    assert client.call(ask, read) == asyncio.run(client.acall(ask, read)) == sent
    with pytest.raises(BadResponse, match="other bytes"):
        client.download(replace(client.ask(ask).attachments[0], sha256="0" * 64))


@pytest.mark.parametrize("how", ["call", "ask", "gate"])
def test_a_path_that_changes_while_it_waits_does_not_run(invoice, approve, agent, how):
    ask = Ask("pay", "Pay", attachments=[invoice])

    @gate(attachments=["{path}"])
    def pay(path: Path):
        never()

    ways = {
        "call": lambda: Client().call(ask, never),
        "ask": lambda: Client().ask(ask),
        "gate": lambda: pay(invoice),
    }
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ways[how])
        action = approve(lambda: invoice.write_text("Pay 9"))
        with pytest.raises(FileChanged, match=r"invoice\.txt is not the file that was approved"):
            waiting.result()
    assert how == "ask" or agent.action(action)["result_detail"].startswith("NotRun: invoice.txt")


def test_code_that_was_running_when_its_own_ask_met_a_changed_file_is_not_said_never_to_have_run(
    invoice, approve, agent
):
    def pay_and_ask(decision):
        Client().ask(Ask("send", "Send the invoice too", attachments=[invoice]))

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Client().call, Ask("pay", "Pay"), pay_and_ask)
        outer = approve()
        approve(lambda: invoice.write_text("Pay 9"))
        with pytest.raises(FileChanged):
            waiting.result()
    assert agent.action(outer)["result_detail"].startswith("FileChanged: invoice.txt")


def test_a_gate_does_not_run_with_a_file_that_nobody_saw(invoice, approve):
    (other := invoice.with_name("other.txt")).write_text("Pay 9")

    @gate(attachments=lambda path, logo: [path, ("logo", logo)], hidden=["logo"])
    def pay(path: str, logo: bytes = b"ours"):
        return Client().download(approved_attachments()[0]).decode()

    def outcome(edited=None, **hidden):
        flow = Workflow("pay", lambda run: run.execute(run.actions[0], pay, **hidden))
        run = flow.park({}, pay.ask(str(invoice)))
        approve(edited=edited)
        run = flow.resume(run.id)
        return run.result or run.result_detail

    assert outcome() == "Pay 5"
    assert (
        outcome({"payload.path": str(other)}) == "FileChanged: other.txt is not the file that was approved."
    )
    assert outcome(logo=b"theirs") == "FileChanged: logo is not the file that was approved."


@pytest.mark.slow
def test_another_process_checks_the_paths_of_a_later_park_and_of_a_dispatch(invoice, approve, monkeypatch):
    monkeypatch.chdir(invoice.parent)
    ask = Ask("pay", "Pay", attachments=[invoice.name])
    flow = Workflow("pay", lambda run: Park({}, ask))
    run = flow.park({}, Ask("begin", "Begin"))
    approve()
    flow.resume(run.id)
    approve(lambda: invoice.write_text("Pay 9"))
    (gone := invoice.with_name("gone.txt")).write_text("Pay 1")
    Client().create(Ask("pay", "Pay", attachments=[gone], dispatch=True))
    approve(gone.unlink)

    program = f"""
from hitl_client import *
print(Workflow("pay", lambda run: run.execute(run.actions[0], print)).resume("{run.id}").result_detail)
Client().execute_next(print)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=invoice.parents[1]
    )
    assert done.stdout == "FileChanged: invoice.txt is not the file that was approved.\n"
    assert "FileChanged: gone.txt could not be checked" in done.stderr


def test_a_repeat_from_another_folder_finds_its_action_and_checks_its_own_path(invoice, approve):
    ask = Ask("pay", "Pay", attachments=[invoice], idempotency_key="once")
    first = Client().create(ask)
    approve()
    (folder := invoice.parent / "retry").mkdir()
    again = replace(ask, attachments=[invoice.rename(folder / invoice.name)])
    assert Client().call(again, lambda decision: decision.attachments[0].id) == first.attachments[0].id


def test_what_cannot_be_attached_is_refused_before_anything_is_asked(invoice, agent):
    mistakes = {
        "must be a list": str(invoice),
        "such as": ("a.txt", b"bytes"),
        "not int": [7],
        "No such file": [invoice.with_name("missing")],
        "not an ordinary file": [invoice.parent],
        "over the limit of 20 MiB": [bytes(20 * 2**20 + 1)],
        "20 attachments at most": [b""] * 21,
    }
    for cause, attachments in mistakes.items():
        with pytest.raises(InvalidValue, match=cause):
            Client().create(Ask("pay", "Pay", attachments=attachments))
    assert agent.read("/actions")["items"] == []


@pytest.mark.slow
def test_the_command_attaches_and_lets_no_changed_file_through(invoice, approve, spawn):
    asking = spawn("-m", "hitl_client", "ask", "--kind", "pay", "--title", "Pay", "--attach", invoice)
    action = approve(lambda: invoice.write_text("Pay 9"))
    assert [one["name"] for one in action["attachments"]] == ["invoice.txt"]
    assert asking.process.wait(30) == 4
    assert "invoice.txt is not the file that was approved" in asking.output
