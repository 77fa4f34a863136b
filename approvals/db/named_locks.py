"""Locks on a name, held until the transaction ends. SQLite has one writer at a time, and needs none.

Unlike a shared lock on a row, these write nothing, and one that waits is not overtaken.
"""

import hashlib
import time

from approvals import clock
from approvals.db import fast_path
from approvals.db.transactions import is_postgresql


def agent(name: str, *, shared: bool) -> None:
    """Shared by whatever a pause forbids, so that none of it commits after the pause."""
    _take(f"agent:{name}", shared=shared)


def turn_of_agent(name: str) -> None:
    """Held to count against a bound."""
    _take(f"turn:{name}", shared=False)


def uploads_of_agent(name: str) -> None:
    """Held to count its unattached files. No park waits for it."""
    _take(f"uploads:{name}", shared=False)


def policy_state(state_id: int, *, shared: bool) -> None:
    """Shared by whatever a suspension forbids."""
    _take(f"policy:{state_id}", shared=shared)


def _take(name: str, *, shared: bool) -> None:
    if not is_postgresql():
        return
    key = int.from_bytes(hashlib.sha256(f"hitl:{name}".encode()).digest()[:8], signed=True)
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    asked = time.monotonic()
    [[now]] = fast_path.execute(f"SELECT clock_timestamp() FROM {function}(%s::bigint)", [key])
    clock.observe(now, asked=asked)
