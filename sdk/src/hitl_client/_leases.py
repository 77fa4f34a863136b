"""A claim on an action or a run, and the heartbeat that keeps it."""

import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from hitl_client._errors import BadResponse, ClaimLost, Conflict, HitlError, NotFound, Refused
from hitl_client._http import Connection
from hitl_client._io import BLOCKING, IO, block
from hitl_client._json import Json
from hitl_client._log import log
from hitl_client._records import member, without_nulls


def random_id() -> str:
    return secrets.token_urlsafe(24)


class Lease:
    """One attempt at a claim. Its id is made here, so a retry after a lost answer finds the same grant."""

    def __init__(self, connection: Connection, seconds: int) -> None:
        self.id = random_id()
        self.lost = False
        self._connection = connection
        self._seconds = seconds
        self._asked_at = time.monotonic()
        self._path = ""

    @property
    def terms(self) -> dict[str, Json]:
        return {"claim_id": self.id, "lease_s": self._seconds}

    async def accept(self, io: IO, path: str, grant: Json, *, status: str) -> None:
        """Checks that `grant` gives `path` to this attempt, and that it still does."""
        if member(member(grant, "claim", dict), "id", str) != self.id or grant.get("status") != status:
            raise BadResponse("The server's answer to a claim is not a grant to this caller.")
        self._path = path
        if time.monotonic() - self._asked_at > self._seconds / 3:
            await self._renew(io, self._seconds)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        # A thread, for async callers too: work that blocks the event loop must not cost the lease.
        done = threading.Event()
        threading.Thread(target=self._heartbeat, args=[done], name="hitl-lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    async def post(self, io: IO, call: str, body: Mapping[str, Json]) -> Json:
        body = {"claim_id": self.id, **without_nulls(body)}
        return await self._connection.request(io, "POST", f"{self._path}/{call}", body)

    async def report(self, io: IO, status: str, *, payload: Json = None, detail: str | None = None) -> Json:
        try:
            return await self.post(io, "result", {"status": status, "payload": payload, "detail": detail})
        except Refused as refusal:
            if payload is None or refusal.status not in (400, 413):
                raise
            # The outcome matters more than the value.
            return await self.report(io, status, detail=f"The result was not stored: {refusal}")

    async def expire_soon(self, io: IO) -> None:
        """Shortens the lease to one second, so that reviewers see the stall at once."""
        try:
            await self._renew(io, 1, retry_for=0)
        except HitlError as error:
            log.debug("The lease on %s will lapse in its own time: %s", self._path, error)

    async def _renew(self, io: IO, seconds: int, retry_for: float | None = None) -> None:
        body = {"claim_id": self.id, "lease_s": seconds}
        try:
            await self._connection.request(io, "POST", f"{self._path}/renew", body, retry_for=retry_for)
        except (Conflict, NotFound) as refusal:
            self.lost = True
            raise ClaimLost(f"The claim on {self._path} has ended.") from refusal

    def _heartbeat(self, done: threading.Event) -> None:
        interval = self._seconds / 3
        while not done.wait(interval):
            try:
                block(self._renew(BLOCKING, self._seconds, retry_for=interval))
            except ClaimLost:
                return
            except HitlError as error:
                log.warning("Could not renew the lease on %s: %s", self._path, error)
                interval = self._seconds / 10
            else:
                interval = self._seconds / 3
