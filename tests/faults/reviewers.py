"""People, who read each action before they decide it, and look into outcomes that are unknown."""

import random
import time

from tests.faults.crew import Crew
from tests.faults.log import Decided
from tests.faults.plans import DEADLINE_S, Fate

_READING_S = 0.1  # long enough that the agent is usually waiting by then
_VOTES = {
    Fate.APPROVE: [("ann", "approve")],
    Fate.EDIT: [("bo", "approve")],
    Fate.REJECT: [("ann", "reject")],
    Fate.CONTEST: [("ann", "approve"), ("bo", "reject")],
    Fate.PAIR: [("ann", "approve"), ("bo", "approve")],
}


class Reviewers:
    def __init__(self, wire, log):
        self._wire, self._log = wire, log
        self._prompt, self._slow = Crew(8, log), Crew(12, log)
        self._slow.submit(self._resolve_unknowns)
        self.settled = set()

    def notice(self, step, action_id):
        path, now = f"/actions/{action_id}", time.time()
        if step.fate == Fate.ESCALATE:
            self._slow.submit(self._approve_once_escalated, step, path)
        elif step.fate == Fate.RACE:
            at = now + DEADLINE_S - random.uniform(0, 0.3)
            self._slow.submit(self._decide, step, path, "ann", "approve", at)
        for who, verdict in _VOTES.get(step.fate, ()):
            self._prompt.submit(self._decide, step, path, who, verdict, now + _READING_S)

    def close(self):
        self._prompt.close()
        self._slow.close()

    def _approve_once_escalated(self, step, path):
        while True:
            self._wire.pause(0.6)
            action = self._wire.get("ann", path).body
            if "Leads" in action["teams"]:
                return self._decide(step, path, "lead", "approve", 0)
            if action["status"] != "pending":
                return None

    def _decide(self, step, path, who, verdict, at):
        self._wire.pause(at - time.time())
        payload = self._wire.get(who, path).body["payload"]
        body = {"verdict": verdict, "comment": f"{who} on {step.name}"}
        if step.fate == Fate.EDIT:
            payload = payload | {"amount": step.amount // 2}
            body["edited"] = {"payload.amount": payload["amount"]}
        sent_at = time.time()
        answer = self._wire.post(who, f"{path}/decision", body, expect=(200, 409))
        if answer.status == 200:
            decision = answer.body["decision"]
            self._log.decided.append(Decided(step.name, who, verdict, payload, decision, sent_at))
            if decision:
                self.settled.add(step.name)

    def _resolve_unknowns(self):
        while True:
            self._wire.pause(1)
            for action in self._wire.get("ann", "/actions?status=outcome_unknown").body["items"]:
                self._resolve(f"/actions/{action['id']}", self._finding(action))
            for run in self._wire.get("ann", "/runs?status=stalled").body["items"]:
                self._resolve(f"/runs/{run['id']}", "retry")

    def _finding(self, action):
        if any(one.name == action["title"] for one in reversed(self._log.ran)):
            return "executed"
        # One person may not retry what took several to approve.
        return "retry" if action["approvals"]["required"] == 1 else "execute_failed"

    def _resolve(self, path, outcome):
        self._wire.post("ann", f"{path}/resolve", {"outcome": outcome}, expect=(200, 409))
