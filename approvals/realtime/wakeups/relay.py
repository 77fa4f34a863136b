"""Carries hints to this process on commit and, on PostgreSQL, to every other through NOTIFY.

A transaction that sends NOTIFY holds a database-wide lock through its flush, so commits would take turns. It
stores its hints instead. They are sent after the commit or, if this process dies first, by the next to look.
"""

import json
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from queue import Empty, SimpleQueue
from uuid import UUID

from django.db import connection, transaction

from approvals import clock
from approvals.db import fast_path
from approvals.db.transactions import OUT_OF_REACH, background_pass, is_postgresql
from approvals.models import Wakeup
from approvals.models.base import first_id_at
from approvals.realtime.wakeups.hub import EVERYTHING, Hint, deliver

CHANNEL = "hitl"
THIS_PROCESS = secrets.token_hex(8)

_LONGEST_PAYLOAD = 7900  # PostgreSQL refuses 8,000 bytes
_BATCHING_S = 0.05
_BURST = 5  # sent at once after a quiet spell
_LEFTOVERS_EVERY_S = 2
# No transaction lasts so long. Looking further back would walk the dead rows that a backup keeps from vacuum.
_LEFTOVERS_WITHIN = timedelta(minutes=5)
_SEND = f"""
    WITH sent AS (
        DELETE FROM approvals_wakeup
        WHERE id = ANY (ARRAY(SELECT id FROM approvals_wakeup WHERE id >= %s FOR UPDATE SKIP LOCKED))
        RETURNING id, payload
    )
    SELECT count(pg_notify('{CHANNEL}', payload)) FROM (SELECT payload FROM sent ORDER BY id) AS in_order
"""

_unsent: SimpleQueue[UUID] = SimpleQueue()
_has_sender = threading.Event()


def publish(hints: Iterable[Hint]) -> None:
    """Wakes subscribers when the current transaction commits, and not if it rolls back."""
    if connection.in_atomic_block:
        if rows := announce(hints):
            fast_path.write({Wakeup: rows}, [])
        return
    deliver(unique := list(dict.fromkeys(hints)))
    for payload in _payloads(unique):
        fast_path.execute(f"SELECT pg_notify('{CHANNEL}', %s)", [payload])


def announce(hints: Iterable[Hint]) -> list[Wakeup]:
    """Like `publish`, but leaves the rows that tell other processes for the caller to insert."""
    if not (unique := list(dict.fromkeys(hints))):
        return []
    rows = [fast_path.new_row(Wakeup, payload=payload) for payload in _payloads(unique)]
    transaction.on_commit(partial(_committed, unique, rows))
    return rows


def hints_of_others(payload: str) -> list[Hint]:
    sender, *lines = payload.split("\n")
    return [] if sender == THIS_PROCESS else [Hint(*json.loads(line)) for line in lines]


def keep_sending(stop: threading.Event) -> None:
    """Sends hints at once while they are few, and otherwise a batch at a time, until told to stop."""
    _has_sender.set()
    look_back_at, bucket_full_at, has_cleared_all = 0.0, 0.0, False
    while not (stop.is_set() and _unsent.empty()):
        ids = _take_unsent(timeout=look_back_at - time.monotonic())
        with background_pass("wake-ups"):
            if time.monotonic() >= look_back_at:
                look_back_at = time.monotonic() + _LEFTOVERS_EVERY_S
                _send_from(first_id_at(clock.now() - _LEFTOVERS_WITHIN) if has_cleared_all else UUID(int=0))
                has_cleared_all = True
            elif ids:
                _send_from(min(ids))
        if ids:
            bucket_full_at = max(bucket_full_at, time.monotonic()) + _BATCHING_S
            stop.wait(bucket_full_at - _BURST * _BATCHING_S - time.monotonic())
    _has_sender.clear()


def _committed(hints: list[Hint], rows: list[Wakeup]) -> None:
    deliver(hints)
    if not rows:
        return
    if _has_sender.is_set():
        _unsent.put(rows[0].id)
        return
    with suppress(*OUT_OF_REACH):  # the change stands, and a server will find its hints
        _send_from(rows[0].id)


def _take_unsent(*, timeout: float) -> list[UUID]:
    try:
        first = _unsent.get(timeout=max(timeout, 0))
    except Empty:
        return []
    return [first, *(_unsent.get() for _ in range(_unsent.qsize()))]


def _send_from(lowest: UUID) -> None:
    """One statement, so that a process that stops can hold none of the rows."""
    fast_path.execute(_SEND, [lowest])


def _payloads(hints: list[Hint]) -> Iterator[str]:
    if not (hints and is_postgresql()):
        return
    payload = THIS_PROCESS
    for hint in hints:
        line = json.dumps(hint)
        if len(line) > _LONGEST_PAYLOAD - len(THIS_PROCESS):
            line = json.dumps(EVERYTHING)
        if len(payload) + len(line) > _LONGEST_PAYLOAD:
            yield payload
            payload = THIS_PROCESS
        payload += "\n" + line
    yield payload
