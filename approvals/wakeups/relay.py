"""Carries hints to this process on commit and, on PostgreSQL, to every other through NOTIFY."""

import json
import logging
import secrets
import threading
from collections.abc import Iterable, Iterator
from functools import partial

from django.conf import settings
from django.db import transaction

from approvals import statements
from approvals.database import is_postgresql
from approvals.wakeups.hub import EVERYTHING, Hint, deliver

logger = logging.getLogger(__name__)

_CHANNEL = "hitl"
_LONGEST_PAYLOAD = 7900  # PostgreSQL refuses 8,000 bytes
_QUIET_S = 5
_THIS_PROCESS = secrets.token_hex(8)


def publish(hints: Iterable[Hint]) -> None:
    """Wakes subscribers when the current transaction commits, and not if it rolls back."""
    statements.write({}, [], also=announce(hints))


def announce(hints: Iterable[Hint]) -> list[statements.Statement]:
    """Like `publish`, but leaves the statements that tell other processes for the caller to run."""
    if not (unique := list(dict.fromkeys(hints))):
        return []
    transaction.on_commit(partial(deliver, unique))
    payloads = _payloads(unique) if is_postgresql() else ()
    return [(f"SELECT pg_notify('{_CHANNEL}', %s)", [payload]) for payload in payloads]


def listen(stop: threading.Event) -> None:
    """Feeds other processes' hints to this one's subscribers, on one connection, until told to stop."""
    import psycopg

    while not stop.is_set():
        try:
            with psycopg.connect(
                settings.HITL_LISTEN_URL,
                autocommit=True,
                application_name="hitl-listener",
                connect_timeout=5,
                tcp_user_timeout=10_000,
            ) as listener:
                listener.execute(f"LISTEN {_CHANNEL}")
                deliver([EVERYTHING])
                while not stop.is_set():
                    for notification in listener.notifies(timeout=_QUIET_S):
                        sender, *lines = notification.payload.split("\n")
                        if sender != _THIS_PROCESS:
                            deliver(Hint(*json.loads(line)) for line in lines)
                    listener.execute("SELECT 1")  # a connection that died in silence shows itself here
        except (psycopg.Error, ValueError, TypeError) as error:
            logger.warning("Listening again after: %s", str(error).partition("\n")[0])
            stop.wait(0.5)


def _payloads(hints: list[Hint]) -> Iterator[str]:
    payload = _THIS_PROCESS
    for hint in hints:
        line = json.dumps(hint)
        if len(line) > _LONGEST_PAYLOAD - len(_THIS_PROCESS):
            line = json.dumps(EVERYTHING)
        if len(payload) + len(line) > _LONGEST_PAYLOAD:
            yield payload
            payload = _THIS_PROCESS
        payload += "\n" + line
    yield payload
