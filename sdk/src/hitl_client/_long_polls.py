"""The long polls that wake an idle worker: one for each workflow."""

import asyncio
import time
from collections.abc import Sequence

from hitl_client._api import LONG_POLL_S
from hitl_client._client import api_of
from hitl_client._errors import BadResponse, NotFound, Unavailable
from hitl_client._io import ASYNC
from hitl_client._records import member
from hitl_client._workflow import Workflow


class WorkPolls:
    """The server's change marker is read before the runs are listed, so no change is missed."""

    def __init__(self, workflows: Sequence[Workflow], interval: float) -> None:
        self._workflows = set(workflows)
        self._interval = interval
        self._marks: dict[Workflow, str | None] = {}
        self._polls: dict[Workflow, asyncio.Task[None]] = {}

    async def wait(self) -> None:
        """Cancelling this leaves the polls open, and the next call gets their results."""
        for workflow in self._workflows - self._polls.keys():
            self._polls[workflow] = asyncio.create_task(self._until_changed(workflow))
        await asyncio.wait(self._polls.values(), return_when=asyncio.FIRST_COMPLETED)
        for workflow in [one for one, poll in self._polls.items() if poll.done()]:
            self._polls.pop(workflow).result()

    async def close(self) -> None:
        for poll in self._polls.values():
            poll.cancel()
        await asyncio.gather(*self._polls.values(), return_exceptions=True)

    async def _until_changed(self, workflow: Workflow) -> None:
        seen = self._marks.get(workflow)
        query = {"workflow": workflow.name, "seen": seen}
        while True:
            asked_at = time.monotonic()
            try:
                answer = await api_of(workflow.client).connection.request(
                    ASYNC, "GET", "work", query=query, wait=LONG_POLL_S, retry_for=0
                )
                self._marks[workflow] = member(answer, "mark", str)
            except (Unavailable, BadResponse, NotFound):  # a 0.1.0 server has no such route
                self._marks[workflow] = None
                await asyncio.sleep(self._interval)
                return
            if self._marks[workflow] != seen:
                return
            # A server that is stopping answers at once.
            await asyncio.sleep(asked_at + self._interval - time.monotonic())
