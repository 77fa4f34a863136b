"""The example chat server, as real processes."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest

from tests.acceptance.sdk.adapters.desk import EDIT, EXAMPLES, NO

pytestmark = pytest.mark.one_database


@contextmanager
def chat_server(folder):
    """Requests queue at its socket until it has started. It ends by being killed."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        command = [sys.executable, "-u", "-m", "uvicorn", "chat_server:app", "--fd", str(listening.fileno())]
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        with (folder / "output").open("a") as output:
            process = subprocess.Popen(command, cwd=folder, stdout=output, pass_fds=[listening.fileno()])
    try:
        with httpx2.Client(base_url=url, timeout=100, trust_env=False) as http:
            yield lambda *request, **more: [
                json.loads(one) for one in http.request(*request, **more).iter_lines()
            ]
    finally:
        process.kill()
        process.wait()


def test_it_parks_is_restarted_takes_a_second_message_and_delivers_the_answer(desk, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", str(EXAMPLES), prepend=os.pathsep if "PYTHONPATH" in os.environ else None
    )
    with chat_server(tmp_path) as send:
        *_, parked = send("POST", "/chats/7", json={"text": "Refund both."})
    assert parked["status"] == "parked"

    worker = [sys.executable, "-m", "hitl_client", "worker", "chat_server:support", "--dry-run"]
    tried = subprocess.run(worker, cwd=tmp_path, capture_output=True, text=True)
    assert "can load 1 of 1" in tried.stdout, tried.stderr

    with chat_server(tmp_path) as send:
        [waiting] = send("POST", "/chats/7", json={"text": "Any news?"})
        assert (waiting["run"], "still waiting" in waiting["answer"]) == (parked["run"], True)
        assert "no such run" in send("GET", "/answers/unknown")[0]["error"]
        for body in ("Hello", "[]", '{"text": 7}'):
            assert "text" in send("POST", "/chats/7", content=body)[0]["error"]
        with ThreadPoolExecutor() as pool:  # of two tabs, one resumes the run
            tabs = [pool.submit(send, "GET", f"/answers/{parked['run']}") for _ in range(2)]
            desk.decide({"id": parked["run"]}, EDIT, NO)
        [overtaken], (*texts, done) = sorted((tab.result() for tab in tabs), key=len)
    assert done["status"] == "completed"
    assert overtaken == done
    assert "".join(one["text"] for one in texts) == done["answer"]
    assert "receipt-A-1" in done["answer"]
    printed = (tmp_path / "output").read_text().splitlines()
    assert [line for line in printed if "Refunded" in line] == ["Refunded 40 on A-1"]
