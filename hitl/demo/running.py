"""Takes a sample agent round and round: park, wait, claim, act, report."""

import time
from itertools import count
from pathlib import Path
from typing import Any

import httpx2

from hitl.demo.agents import Document, SampleAgent

_PAUSE_S = 20


class Runner:
    def __init__(self, agent: SampleAgent, *, url: str, key: str, world: Path) -> None:
        self._agent = agent
        self._world = world
        headers = {"Authorization": f"Bearer {key}"}
        self._api = httpx2.Client(base_url=f"{url}/v1", headers=headers, timeout=90, trust_env=False)

    def run(self) -> None:
        for round_ in count():
            try:
                ask = self._agent.ask(round_)
                self._say(f"asks: {ask['title']}")
                self._ask_in_a_run(ask, round_) if self._agent.workflow else self._ask_alone(ask)
            except httpx2.TransportError:
                return  # the server has stopped
            except httpx2.HTTPStatusError as error:
                self._say(f"was refused: {error.response.json()['message']}")
            time.sleep(_PAUSE_S)

    def _ask_alone(self, ask: Document) -> None:
        self._follow(self._wait(f"/actions/{self._post('/actions', **ask)['id']}", "pending"))

    def _ask_in_a_run(self, ask: Document, round_: int) -> None:
        title = f"Settle claim {round_ + 1}"
        run = self._post(
            "/runs", workflow=self._agent.workflow, title=title, checkpoint={"round": round_}, actions=[ask]
        )
        path = f"/runs/{run['id']}"
        if self._wait(path, "parked")["status"] != "ready":
            self._say("gives up: its run was closed.")
            return
        run = self._post(f"{path}/resume")
        self._say(f"resumes from its checkpoint, {run['checkpoint']}.")
        self._follow(run["actions"][0], run_claim_id=run["claim"]["id"])
        self._post(f"{path}/result", claim_id=run["claim"]["id"], status="completed")

    def _follow(self, action: Document, **claiming: str) -> None:
        if action["status"] != "approved":
            comment = (action["decision"] or {}).get("comment")
            self._say(f"does nothing, since it was {action['status']}" + (f": {comment}" if comment else "."))
            return
        path = f"/actions/{action['id']}"
        claim_id = self._post(f"{path}/claim", **claiming)["claim"]["id"]
        try:
            status, detail = "executed", self._agent.act(action["decision"], self._world)
        except Exception as error:
            status, detail = "execute_failed", f"Failed: {error}"
        self._say(detail)
        self._post(f"{path}/result", claim_id=claim_id, status=status, detail=detail[:5000])

    def _wait(self, path: str, status: str) -> Any:
        while (found := self._api.get(path, params={"wait": 60}).raise_for_status().json())[
            "status"
        ] == status:
            time.sleep(0.1)  # a stopping server answers at once
        return found

    def _post(self, path: str, **body: Any) -> Any:
        return self._api.post(path, json=body).raise_for_status().json()

    def _say(self, words: str) -> None:
        print(f"[{self._agent.name}] {words}\n", end="", flush=True)
