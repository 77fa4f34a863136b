"""Hears other processes' hints, on one connection of its own."""

import logging
import threading
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import connection

from approvals import health
from approvals.db.transactions import replace_pooled_connections, unit_of_work
from approvals.db.watchdog import Watched
from approvals.errors import Unavailable
from approvals.realtime.wakeups import relay
from approvals.realtime.wakeups.hub import EVERYTHING, deliver

if TYPE_CHECKING:
    import psycopg

logger = logging.getLogger(__name__)

_PING_INTERVAL_S = 2
_PING_TIMEOUT_S = 3
_PROBE_TIMEOUT_S = 5
_LONGEST_PAUSE_S = 2


def listen(stop: threading.Event) -> None:
    """Feeds other processes' hints to this one's subscribers, until told to stop."""
    import psycopg

    failures = 0
    while not stop.is_set():
        try:
            with health.one_pass("listener"):
                listener = _connect("hitl-listener")
            with listener:
                _ask(listener, f"LISTEN {relay.CHANNEL}")
                if failures:  # the pool's connections may have died too, and waiters will need them
                    replace_pooled_connections()
                    with unit_of_work():
                        connection.ensure_connection()
                failures = 0
                deliver([EVERYTHING])
                while not stop.is_set():
                    for notification in listener.notifies(timeout=_PING_INTERVAL_S):
                        deliver(relay.hints_of_others(notification.payload))
                    _ask(listener, "SELECT 1")  # detects a connection that has gone silent
                    _require_writable(listener)
        except (psycopg.Error, Unavailable, ValueError, TypeError) as error:
            logger.warning("Listening again after: %s", str(error).partition("\n")[0])
            failures += 1
            stop.wait(min(0.25 * failures, _LONGEST_PAUSE_S))


def can_listen() -> bool:
    """Whether what is published reaches a listener. A pooler accepts LISTEN, and then passes nothing on."""
    name = f"{relay.CHANNEL}_{relay.THIS_PROCESS}"
    with (
        connection.wrap_database_errors,
        _connect("hitl") as listener,
        Watched(listener, 2 * _PROBE_TIMEOUT_S),
    ):
        listener.execute(f"LISTEN {name}")
        with connection.cursor() as cursor:
            cursor.execute(f"NOTIFY {name}")
        received = list(listener.notifies(timeout=_PROBE_TIMEOUT_S, stop_after=1))
        listener.execute(f"UNLISTEN {name}")
    return bool(received)


def _ask(listener: "psycopg.Connection[Any]", sql: str) -> None:
    with health.one_pass("listener"), Watched(listener, _PING_TIMEOUT_S):
        listener.execute(sql)


def _require_writable(listener: "psycopg.Connection[Any]") -> None:
    """Of several hosts, writers leave one that turns read-only, and their hints go with them."""
    follows_writers = listener.info.get_parameters().get("target_session_attrs") == "read-write"
    if follows_writers and listener.info.parameter_status("default_transaction_read_only") == "on":
        raise Unavailable("The database has become read-only.")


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
