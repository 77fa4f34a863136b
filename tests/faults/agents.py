"""Agents with no caution of their own: they try to claim every action, and run whatever they are granted."""

import secrets
import time
import zlib

from standardwebhooks import Webhook, WebhookVerificationError

from tests.faults.crew import Crew
from tests.faults.log import Hooked, Ran, Reported, Resumed, Waited
from tests.faults.plans import AGENTS, CUT_LEASE_S, Style

ASKERS = 40
_TAKERS = 9  # of each sort; fewer fall ever further behind in a long round
_LEASE_S = 3600  # so that only a lease that its holder deserts can lapse


class Agents:
    def __init__(self, wire, log, reviewers, receiver, *, wait_s):
        self._wire, self._log, self._reviewers, self._wait_s = wire, log, reviewers, wait_s
        self._jobs = {name: job for job in log.jobs for name in (job.name, *(one.name for one in job.steps))}
        self._secrets = {who: wire.get(who, "/me").body["webhook_secret"] for who in set(AGENTS.values())}
        self._refused_once = set()
        self._callback_url = receiver.url
        receiver.answers = [self._receive]
        self.waiting = {}  # by job, the names of the actions that its agent is waiting on
        self._askers, self._takers = Crew(ASKERS, log), Crew(2 * _TAKERS + 4, log)
        for _ in range(_TAKERS):
            self._takers.submit(self._take_dispatched_actions)
            self._takers.submit(self._resume_ready_runs)

    def begin(self, job):
        return self._askers.submit(self._park_run if job.style == Style.RUN else self._park_action, job)

    def close(self):
        self._askers.close()
        self._takers.close()

    def _park_action(self, job):
        [step] = job.steps
        ask = self._ask(step) | self._options(job) | {"dispatch": job.style == Style.DISPATCH}
        answer = self._wire.post(AGENTS[job.style], "/actions", ask, expect=(200, 201, 409))
        action = answer.body["action"] if answer.status == 409 else answer.body  # already used
        self._note_parked([step], [action])
        self._wait_while(job, f"/actions/{action['id']}", "pending")
        if job.style != Style.DISPATCH:
            self._claim_and_execute(action)

    def _park_run(self, job):
        body = {"workflow": "payments", "title": job.name, **self._park(job, 1), **self._options(job)}
        run = self._wire.post("runner", "/runs", body, expect=(200, 201)).body
        self._log.parked.append((job.name, run["id"]))
        self._note_parked(job.parks[0], run["actions"])
        self._wait_while(job, f"/runs/{run['id']}", "parked")

    def _options(self, job):
        callback_url = self._callback_url if job.called_back else None
        return {"idempotency_key": job.name, "idempotent": job.idempotent, "callback_url": callback_url}

    def _park(self, job, number):
        return {"checkpoint": job.checkpoint(number), "actions": [*map(self._ask, job.parks[number - 1])]}

    def _ask(self, step):
        self._log.asked_at.setdefault(step.name, time.time())
        return step.ask()

    def _note_parked(self, steps, actions):
        for step, action in zip(steps, actions, strict=True):
            self._log.parked.append((step.name, action["id"]))
            self._log.parked_at.setdefault(step.name, time.time())
            self._reviewers.notice(step, action["id"])

    def _wait_while(self, job, path, status):
        self.waiting[job.name] = {step.name for step in job.parks[0]}
        while True:
            answer = self._wire.get(AGENTS[job.style], f"{path}?wait={self._wait_s}")
            if self._note_wait(answer)["status"] != status:
                del self.waiting[job.name]
                return

    def _note_wait(self, answer):
        actions, now = answer.body.get("actions", [answer.body]), time.time()
        ran_out = now - answer.began >= self._wait_s
        names = [one["title"] for one in actions]
        self._log.waited.append(Waited(names, answer.began, now, ran_out, answer.server))
        self._note_decisions(actions)
        return answer.body

    def _note_decisions(self, actions):
        self._log.told.extend([(one["title"], one["decision"]) for one in actions if one["decision"]])

    def _take(self, who, path, **body):
        """Each grant, as it comes."""
        while True:
            answer = self._wire.post(who, f"{path}?wait={self._wait_s}", body | _claim(), expect=(200, 204))
            if answer.body:
                yield self._note_wait(answer)

    def _take_dispatched_actions(self):
        for action in self._take("dispatcher", "/actions/claim"):
            crash = self._crash_for(action)
            if crash != "before":
                self._execute(action)
            if crash:
                self._desert("actions", action)
            else:
                self._report("actions", action, "executed")

    def _resume_ready_runs(self):
        for run in self._take("runner", "/runs/resume", workflow="payments"):
            job, number, claim_id = self._jobs[run["title"]], run["park"], run["claim"]["id"]
            self._log.resumed.append(Resumed(job.name, number, run["checkpoint"], claim_id))
            crash = self._crash_for(run)
            if crash != "before":
                for action in run["actions"]:
                    self._claim_and_execute(action, claim_id)
            if crash:
                self._desert("runs", run)
            elif number == len(job.parks):
                self._report("runs", run, "completed")
            else:
                body = {"claim_id": claim_id, **self._park(job, number + 1)}
                parked = self._wire.post("runner", f"/runs/{run['id']}/park", body).body
                self._note_parked(job.parks[number], parked["actions"])

    def _claim_and_execute(self, action, run_claim_id=None):
        body = _claim() | {"run_claim_id": run_claim_id}
        answer = self._wire.post(action["agent"], f"/actions/{action['id']}/claim", body, expect=(200, 409))
        if answer.status == 200:
            self._execute(answer.body)
            self._report("actions", answer.body, "executed")

    def _execute(self, action):
        payload = action["decision"]["final_payload"] if action["decision"] else action["payload"]
        self._log.ran.append(Ran(action["title"], payload, action["claim"]["id"]))

    def _report(self, noun, granted, status):
        claim_id = granted["claim"]["id"]
        body = {"status": status, "claim_id": claim_id, "detail": claim_id}
        self._wire.post(granted["agent"], f"/{noun}/{granted['id']}/result", body)
        self._log.reported.append(Reported(granted["title"], status, claim_id))

    def _crash_for(self, granted):
        return None if granted["title"] in self._log.deserted else self._jobs[granted["title"]].crash

    def _desert(self, noun, granted):
        """Cuts the lease to a second and says no more, as if the process had died."""
        claim_id = self._log.deserted[granted["title"]] = granted["claim"]["id"]
        self._log.deserted_at[granted["title"]] = time.time()
        body = {"claim_id": claim_id, "lease_s": CUT_LEASE_S}
        self._wire.post(granted["agent"], f"/{noun}/{granted['id']}/renew", body, expect=(200, 409))

    def _receive(self, handler):
        request = handler.received
        try:
            event = request.json
        except ValueError:  # its sender was killed in mid-sentence
            return 400
        webhook_id, data = request.headers["webhook-id"], event["data"]
        if zlib.crc32(data["title"].encode()) % 10 == 0 and webhook_id not in self._refused_once:
            self._refused_once.add(webhook_id)
            return 500
        try:
            is_signed = bool(Webhook(self._secrets[data["agent"]]).verify(request.body, request.headers))
        except WebhookVerificationError:
            is_signed = False
        self._log.hooked.append(Hooked(data["title"], event["type"], webhook_id, is_signed))
        self._note_decisions(data.get("actions", [data]))
        if self._jobs[data["title"]].style == Style.WEBHOOK and not self._wire.stop.is_set():
            self._takers.submit(self._claim_and_execute, data)
        return 200


def _claim():
    return {"claim_id": secrets.token_hex(12), "lease_s": _LEASE_S}
