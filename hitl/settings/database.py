from typing import Any

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from hitl.settings import environment

_url = environment.text("DATABASE_URL")

# LISTEN needs a session of its own, which PgBouncer in transaction mode cannot give.
HITL_LISTEN_URL = environment.text("HITL_LISTEN_URL", _url)
HITL_DATABASE_TIMEOUT = environment.count("HITL_DATABASE_TIMEOUT", 20)
if not 0 < HITL_DATABASE_TIMEOUT <= 86_400:
    raise ImproperlyConfigured("HITL_DATABASE_TIMEOUT must be from 1 to 86400 seconds.")


def _sqlite() -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": environment.data_dir() / "hitl.sqlite3",
        "CONN_MAX_AGE": None,  # the threads are few and fixed, so each keeps its connection
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": HITL_DATABASE_TIMEOUT / 2,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
        },
    }


def _postgresql() -> dict[str, Any]:
    try:
        database = (
            dict(dj_database_url.parse(_url)) if _url.startswith(("postgres://", "postgresql://")) else {}
        )
    except ValueError:
        database = {}
    if not database.get("NAME"):
        raise ImproperlyConfigured(
            "DATABASE_URL must be like postgres://user:password@host/name, or be unset for SQLite."
        )
    # The backend asks again after each short timeout, unless it finds the database gone.
    # A short reconnect_timeout stops the pool from backing off for minutes after an outage.
    pool = {"min_size": 1, "max_size": 13, "timeout": 0.5, "reconnect_timeout": 0.5}
    options = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "application_name": "hitl", "pool": pool}
    given: Any = database.get("OPTIONS", {})
    return database | {
        "ENGINE": "hitl.server.postgresql",
        "OPTIONS": options | given,
        "DISABLE_SERVER_SIDE_CURSORS": True,
    }


DATABASES = {"default": _postgresql() if _url else _sqlite()}
