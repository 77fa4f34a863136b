"""A real process that is killed or frozen halfway never executes twice."""

import signal
from contextlib import ExitStack, closing

import psutil
import pytest

from tests.acceptance.sdk.support import reaches
from tests.acceptance.sdk.typescript.node import NODE, PACKAGE, require_node, run
from tests.harness.api import an_ask
from tests.harness.processes import Process
from tests.harness.waits import at_once, eventually

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]

PROGRAM = [*NODE, PACKAGE / "test/programs/interrupted.ts"]

# The signal, its moment, and what the reviewer rightly says of the action if they are asked.
SCENES = {
    "killed-holding-the-run": ("SIGKILL", "after resume", None),
    "killed-holding-the-action": ("SIGKILL", "after claim", "retry"),
    "killed-halfway": ("SIGKILL", "in the function", "executed"),
    "killed-after-reporting": ("SIGKILL", "after result", None),
    "frozen-holding-the-run": ("SIGSTOP", "after resume", None),
    "frozen-holding-the-action": ("SIGSTOP", "after claim", "retry"),
    "frozen-halfway": ("SIGSTOP", "in the function", "executed"),
}


def test_each_function_runs_once_whenever_its_process_is_stopped(agent, reviewer, ledger):
    require_node()

    def play(name):
        stop, moment, outcome = SCENES[name]
        parked = agent.park_run(an_ask(), workflow=name)
        [action] = parked["actions"]
        reviewer.approve(action)
        with ExitStack() as ending:
            first = ending.enter_context(closing(Process(name, stop, moment, ready="", program=PROGRAM)))
            process = first.start(wait=False).process
            ending.callback(first.kill)
            if stop == "SIGSTOP":
                eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED, within=60)
            else:
                assert process.wait(60) == -signal.SIGKILL, first.output

            reaches(reviewer.run, parked, "stalled")
            if outcome:
                reaches(reviewer.action, action, "outcome_unknown")
                reviewer.ok(f"/actions/{action['id']}/resolve", outcome=outcome)
            reviewer.ok(f"/runs/{parked['id']}/resolve", outcome="retry")
            run(*PROGRAM, name)
            if stop == "SIGSTOP":
                process.send_signal(signal.SIGCONT)
                assert process.wait(60) == 0, first.output
        return reviewer.run(parked)["status"]

    statuses = at_once(lambda name=name: play(name) for name in SCENES)
    assert sorted(ledger()) == sorted(SCENES)
    assert set(statuses) == {"completed"}
