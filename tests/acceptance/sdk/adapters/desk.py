import asyncio
import json
import re
from pathlib import Path

import pytest

from tests import ROOT
from tests.harness.waits import eventually

EXAMPLES = ROOT / "sdk/examples/adapters"
SAMPLES = Path(__file__).parent / "samples"

YES = {"verdict": "approve"}
NO = {"verdict": "reject", "comment": "Use €40, not €400"}
EDIT = {"verdict": "approve", "edited": {"payload.amount": 40}}
WITHDRAWN = "withdrawn"
SECRET = "sk-not-for-reviewers"


def answer(value):
    return {"verdict": "approve", "answer": value}


def documented(page):
    """A page's Python examples, by file name."""
    text = next(ROOT.glob(f"docs/*/{page}")).read_text()
    return {name: code for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", text, re.DOTALL)}


class Crash(BaseException):
    """Ends a worker as a kill would: nothing catches it, and nothing is reported."""


class Desk:
    def __init__(self, reviewer, agent):
        self.reviewer, self.agent = reviewer, agent

    def read(self, run):
        return self.reviewer.read(f"/runs/{getattr(run, 'id', None) or run['id']}")

    def actions(self, run):
        return self.read(run)["actions"]

    def statuses(self, run):
        return [action["status"] for action in self.actions(run)]

    def decide(self, run, *decisions):
        for action, decision in zip(self.actions(run), decisions, strict=True):
            if decision is WITHDRAWN:
                self.agent.ok(f"/actions/{action['id']}/cancel")
            else:
                self.reviewer.ok(f"/actions/{action['id']}/decision", **decision)

    def finish(self, workflow, run, *decisions):
        self.decide(run, *decisions)
        return workflow.resume(run.id)

    def checkpoint(self, run):
        return self.agent.read(f"/runs/{run.id}/checkpoint")["checkpoint"]

    def all_shown(self, run):
        return json.dumps([self.read(run), self.reviewer.read(f"/runs/{run.id}/history")])

    def park_again(self, workflow, checkpoint, actions):
        """A run as another process, or an earlier release, would have parked it."""
        run = self.agent.ok(
            "/runs", workflow=workflow.name, version="1", checkpoint=checkpoint, actions=actions
        )
        return workflow.client.get_run(run["id"])

    def crash_and_retry(self, workflow, run):
        """Resumes a workflow that raises `Crash`, lets its lease lapse, and has a reviewer retry the run."""
        leases = []
        conclude = workflow._conclude
        workflow._conclude = lambda io, resumed, lease: leases.append(lease) or conclude(io, resumed, lease)
        with pytest.raises(Crash):
            workflow.resume(run.id)
        self.agent.ok(f"/runs/{run.id}/renew", claim_id=leases[0].id, lease_s=1)
        eventually(lambda: self.read(run)["status"] == "stalled")
        self.reviewer.ok(f"/runs/{run.id}/resolve", outcome="retry")


def failing_beside_slow():
    """A tool whose call for A-1 fails while the other is under way."""
    begun = asyncio.Event()

    async def refund(order: str, amount: int):
        if order == "A-1":
            await begun.wait()
            raise ValueError("No such order.")
        begun.set()
        await asyncio.sleep(0.4)

    return refund


def crash_once():
    """An `on_finish` that kills the first worker after its tools have run."""
    crashes = [Crash()]

    def on_finish(outcome):
        if crashes:
            raise crashes.pop()

    return on_finish
