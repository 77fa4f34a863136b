import subprocess
import sys

import pytest

from tests.acceptance.sdk.support import CLIENT, hitl_client, pending
from tests.harness.stub import html

pytestmark = pytest.mark.one_database

ASK = ("ask", "--kind", "deploy", "--title", "Deploy")


def start(*words):
    command = [sys.executable, *CLIENT, *ASK, "--timeout", "60", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_approval_prints_the_final_preview_exactly_and_lets_one_job_through(hitl_env, reviewer, tmp_path):
    file = tmp_path / "plan"
    file.write_bytes("café\r\nv1".encode())
    words = ("--preview-file", file, "--editable", "--idempotency-key", "job-7", "--payload", '{"n": 1.10}')
    command = start(*words)
    action = pending(reviewer)
    assert action["preview"]["body"] == "café\r\nv1"
    reviewer.approve(action, edited={"preview.body": "café\r\nv2"})
    output, errors = command.communicate()
    assert (command.returncode, output) == (0, "café\r\nv2".encode())
    assert action["inbox_url"] in errors.decode()

    again = hitl_client(*ASK, *words)
    assert (again.returncode, again.stdout) == (4, "")
    assert "claimed before" in again.stderr


def test_rejection_is_status_one_with_the_comment(hitl_env, reviewer):
    command = start()
    reviewer.reject(pending(reviewer), comment="Not on a Friday")
    output, errors = command.communicate()
    assert (command.returncode, output) == (1, b"")
    assert b"Not on a Friday" in errors


def test_no_answer_is_status_three(hitl_env):
    done = hitl_client(*ASK, "--expires-in", 1)
    assert (done.returncode, done.stdout) == (3, "")


def test_a_terminated_job_withdraws_its_action(hitl_env, reviewer):
    command = start()
    assert b"waiting for a decision" in command.stderr.readline()
    action = pending(reviewer)
    command.terminate()
    assert (command.communicate()[0], command.returncode) == (b"", 130)
    assert reviewer.action(action)["closed_reason"] == "cancelled"


def test_a_proxys_page_is_not_an_approval(stub):
    stub.on("GET actions/a1", html())
    done = hitl_client(*ASK)
    assert (done.returncode, done.stdout) == (4, "")


@pytest.mark.parametrize(
    "words", [["--preview-file", "no-such-file"], ["--payload", "{"], ["--timeout", "nan"]]
)
def test_wrong_usage_is_named_and_asks_nobody(stub, words):
    done = hitl_client(*ASK, *words)
    assert (done.returncode, stub.requests) == (2, [])
    assert words[0] in done.stderr.splitlines()[-1]
