"""Runs a sample agent in a loop: park, wait, claim, act, report."""

import time
from itertools import count
from pathlib import Path
from typing import Any

import httpx2

from hitl.demo.agents import Document, SampleAgent

_PAUSE_S = 20


class AgentLoop:
    def __init__(self, agent: SampleAgent, *, url: str, key: str, workspace: Path) -> None:
        self._agent = agent
        self._workspace = workspace
        headers = {"Authorization": f"Bearer {key}"}
        self._api = httpx2.Client(base_url=f"{url}/v1", headers=headers, timeout=90, trust_env=False)

    def run(self) -> None:
        for round_ in count():
            try:
                ask = self._agent.ask(round_)
                self._print(f"asks: {ask['title']}")
                self._ask_in_a_run(ask, round_) if self._agent.workflow else self._ask_alone(ask)
            except httpx2.TransportError:
                return  # the server has stopped
            except httpx2.HTTPStatusError as error:
                self._print(f"was refused: {error.response.json()['message']}")
            time.sleep(_PAUSE_S)

    def _ask_alone(self, ask: Document) -> None:
        self._execute_if_approved(self._wait(f"/actions/{self._post('/actions', **ask)['id']}", "pending"))

    def _ask_in_a_run(self, ask: Document, round_: int) -> None:
        title = f"Settle claim {round_ + 1}"
        run = self._post(
            "/runs", workflow=self._agent.workflow, title=title, checkpoint={"round": round_}, actions=[ask]
        )
        path = f"/runs/{run['id']}"
        if self._wait(path, "parked")["status"] != "ready":
            self._print("gives up: its run was closed.")
            return
        run = self._post(f"{path}/resume")
        self._print(f"resumes from its checkpoint, {run['checkpoint']}.")
        self._execute_if_approved(run["actions"][0], run_claim_id=run["claim"]["id"])
        self._post(f"{path}/result", claim_id=run["claim"]["id"], status="completed")

    def _execute_if_approved(self, action: Document, **claiming: str) -> None:
        if action["status"] != "approved":
            comment = (action["decision"] or {}).get("comment")
            self._print(
                f"does nothing, since it was {action['status']}" + (f": {comment}" if comment else ".")
            )
            return
        path = f"/actions/{action['id']}"
        claim_id = self._post(f"{path}/claim", **claiming)["claim"]["id"]
        try:
            status, detail = "executed", self._agent.act(action["decision"], self._workspace)
        except Exception as error:
            status, detail = "execute_failed", f"Failed: {error}"
        self._print(detail)
        self._post(f"{path}/result", claim_id=claim_id, status=status, detail=detail[:5000])

    def _wait(self, path: str, status: str) -> Any:
        while True:
            found = self._api.get(path, params={"wait": 60}).raise_for_status().json()
            if found["status"] != status:
                return found
            time.sleep(0.1)  # a stopping server answers at once

    def _post(self, path: str, **body: Any) -> Any:
        return self._api.post(path, json=body).raise_for_status().json()

    def _print(self, text: str) -> None:
        print(f"[{self._agent.name}] {text}\n", end="", flush=True)
