"""Carries hints to this process on commit and, on PostgreSQL, to every other through NOTIFY."""

import json
import logging
import secrets
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import connection, transaction

from approvals.db import fast_path
from approvals.db.transactions import is_postgresql, replace_pooled_connections, unit_of_work
from approvals.errors import Unavailable
from approvals.realtime.wakeups.hub import EVERYTHING, Hint, deliver

if TYPE_CHECKING:
    import psycopg

logger = logging.getLogger(__name__)

_NOTIFY_NAME = "hitl"
_LONGEST_PAYLOAD = 7900  # PostgreSQL refuses 8,000 bytes
_PING_INTERVAL_S = 5
_PROBE_TIMEOUT_S = 5
_THIS_PROCESS = secrets.token_hex(8)


def publish(hints: Iterable[Hint]) -> None:
    """Wakes subscribers when the current transaction commits, and not if it rolls back."""
    fast_path.write({}, [], also=announce(hints))


def announce(hints: Iterable[Hint]) -> list[fast_path.Statement]:
    """Like `publish`, but leaves the statements that tell other processes for the caller to run."""
    if not (unique := list(dict.fromkeys(hints))):
        return []
    transaction.on_commit(partial(deliver, unique))
    payloads = _payloads(unique) if is_postgresql() else ()
    return [(f"SELECT pg_notify('{_NOTIFY_NAME}', %s)", [payload]) for payload in payloads]


def listen(stop: threading.Event) -> None:
    """Feeds other processes' hints to this one's subscribers, on one connection, until told to stop."""
    import psycopg

    is_reconnecting = False
    while not stop.is_set():
        try:
            with _connect("hitl-listener") as listener:
                listener.execute(f"LISTEN {_NOTIFY_NAME}")
                if is_reconnecting:  # the pool's connections may have died too, and waiters will need them
                    replace_pooled_connections()
                    with unit_of_work():
                        connection.ensure_connection()
                deliver([EVERYTHING])
                while not stop.is_set():
                    for notification in listener.notifies(timeout=_PING_INTERVAL_S):
                        sender, *lines = notification.payload.split("\n")
                        if sender != _THIS_PROCESS:
                            deliver(Hint(*json.loads(line)) for line in lines)
                    listener.execute("SELECT 1")  # detects a connection that was dropped silently
        except (psycopg.Error, Unavailable, ValueError, TypeError) as error:
            logger.warning("Listening again after: %s", str(error).partition("\n")[0])
            is_reconnecting = True
            stop.wait(0.5)


def can_listen() -> bool:
    """Whether what is published reaches a listener. A pooler accepts LISTEN, and then passes nothing on."""
    name = f"{_NOTIFY_NAME}_{_THIS_PROCESS}"
    with connection.wrap_database_errors, _connect("hitl") as listener:
        listener.execute(f"LISTEN {name}")
        with connection.cursor() as cursor:
            cursor.execute(f"NOTIFY {name}")
        received = list(listener.notifies(timeout=_PROBE_TIMEOUT_S, stop_after=1))
        listener.execute(f"UNLISTEN {name}")
    return bool(received)


def _connect(name: str) -> "psycopg.Connection[Any]":
    import psycopg

    return psycopg.connect(
        settings.HITL_LISTEN_URL,
        autocommit=True,
        prepare_threshold=None,
        application_name=name,
        connect_timeout=5,
        tcp_user_timeout=10_000,
    )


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
