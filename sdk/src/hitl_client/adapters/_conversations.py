"""One turn at a time in a conversation, and none while an earlier one waits for a person."""

import hashlib
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from hitl_client._client import Client, api_of
from hitl_client._errors import Conflict, ConversationParked
from hitl_client._io import IO
from hitl_client._records import Run, has_ended
from hitl_client._sessions import digest

IfParked = Literal["raise", "withdraw"]

_WITHDRAWN = "The conversation went on without waiting for a decision."
_NEWEST = 5  # more than one is open only if two processes took turns at once
_POLL_S = 0.02


def key_of(conversation: str) -> str:
    """A digest, since a conversation's id may be long, or someone's phone number."""
    return hashlib.sha256(conversation.encode(errors="backslashreplace")).hexdigest()


class Conversations:
    def __init__(self, workflow: str, client: Client) -> None:
        self._workflow, self._client = workflow, client
        self._busy: set[str] = set()
        self._lock = threading.Lock()

    def session_of(self, conversation: str | None) -> str | None:
        """With the workflow, since another's conversation may have the same id. A digest, as the key is."""
        return f"{self._workflow}:{digest(conversation)}" if conversation else None

    @asynccontextmanager
    async def turn(self, io: IO, conversation: str | None) -> AsyncIterator[None]:
        """Waits for this process's earlier turn, which may be about to park."""
        if conversation is None:
            yield
            return
        while not self._enter(conversation):  # no lock can be waited for by both threads and event loops
            await io.sleep(_POLL_S)
        try:
            yield
        finally:
            self._busy.remove(conversation)

    def _enter(self, conversation: str) -> bool:
        with self._lock:
            free = conversation not in self._busy
            self._busy.add(conversation)
        return free

    async def latest_run(self, io: IO, conversation: str) -> Run | None:
        """The one that has not ended, or else the newest."""
        key = key_of(conversation)
        filters = {"workflow": self._workflow, "conversation": key}
        newest = await api_of(self._client).list_runs(io, filters, most=_NEWEST)
        runs = [run for run in newest if run.document.get("conversation") == key]
        return min(runs, key=has_ended, default=None)

    async def withdraw(self, io: IO, run: Run) -> Run:
        """The run once it has ended, in this way or by itself. One that is running cannot be withdrawn."""
        try:
            return await api_of(self._client).cancel_run(io, run.id, _WITHDRAWN)
        except Conflict:
            run = await api_of(self._client).get_run(io, run.id)
        if not has_ended(run):
            raise ConversationParked(run)
        return run
