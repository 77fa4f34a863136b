"""Each page's first example, as real processes."""

import os
import subprocess
import sys

import pytest

from tests.acceptance.sdk.adapters.desk import EDIT, EXAMPLES, NO, documented

pytestmark = pytest.mark.one_database

# Neither worker claims the run until both have loaded it.
RACER = """
import os, pathlib, time
from support import support

load = support._load_state

def load_together(*parked):
    pathlib.Path(f"loaded-{os.getpid()}").touch()
    deadline = time.monotonic() + 200
    while len(list(pathlib.Path().glob("loaded-*"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    return load(*parked)

support._load_state = load_together
"""


@pytest.mark.parametrize("page", ["langgraph.md", "openai-agents.md", "pydantic-ai.md"])
def test_an_edited_call_fires_once_though_two_processes_resume_it(desk, tmp_path, page):
    (tmp_path / "support.py").write_text(documented(page)["support.py"])
    (tmp_path / "racer.py").write_text(RACER)

    def start(*words):
        env = os.environ | {"PYTHONPATH": str(EXAMPLES)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([sys.executable, *words], cwd=tmp_path, env=env, text=True, **pipes)

    def output_of(*processes):
        try:
            output = "".join(process.communicate()[0] for process in processes)
        finally:
            for process in processes:
                process.kill()
        assert [process.returncode for process in processes] == [0] * len(processes), output
        return output

    parking = output_of(start("support.py"))
    [run] = desk.reviewer.read("/runs")["items"]
    assert run["inbox_url"] in parking
    assert "Refunded" not in parking

    desk.decide(run, EDIT, NO)
    working = output_of(*[start("-m", "hitl_client", "worker", "racer:support", "--once") for _ in range(2)])

    assert len(list(tmp_path.glob("loaded-*"))) == 2
    assert [line for line in working.splitlines() if "Refunded" in line] == ["Refunded 40 on A-1"]
    assert desk.statuses(run) == ["executed", "rejected"]
    run = desk.read(run)
    assert run["status"] == "completed"
    for heard in ("receipt-A-1", '"amount": 40}', "Use €40, not €400"):
        assert heard in run["result_payload"]
