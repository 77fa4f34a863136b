import re
from typing import Any
from urllib.parse import parse_qs

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from hitl.settings import environment

_HOST_LIST = re.compile(r"://(?:[^/?]*@)?(?P<hosts>[^/?@]*,[^/?@]*)(?=[/?]|$)")


def _to_writable_host(url: str) -> str:
    """Of several hosts, libpq would take the first that answers, even a standby."""
    query = parse_qs(url.partition("?")[2])
    has_several = _HOST_LIST.search(url) or "," in "".join(query.get("host", []))
    if not has_several or "target_session_attrs" in query:
        return url
    return f"{url.rstrip('?')}{'&' if query else '?'}target_session_attrs=read-write"


_url = _to_writable_host(environment.text("DATABASE_URL"))

# LISTEN needs a session of its own, which PgBouncer in transaction mode cannot give.
HITL_LISTEN_URL = _to_writable_host(environment.text("HITL_LISTEN_URL", _url))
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
            "init_command": (
                # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere these two do nothing.
                "PRAGMA fullfsync=ON; PRAGMA checkpoint_fullfsync=ON; "
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
            ),
        },
    }


def _parse(url: str) -> dict[str, Any]:
    """dj-database-url reads only one host, so a list is taken out for it."""
    if not (found := _HOST_LIST.search(url)):
        return dict(dj_database_url.parse(url))
    hosts = [dj_database_url.parse(f"postgres://{one}") for one in found["hosts"].split(",")]
    lists = {key: ",".join(str(one.get(key)) for one in hosts) for key in ("HOST", "PORT")}
    return {**dj_database_url.parse(url[: found.start("hosts")] + url[found.end("hosts") :]), **lists}


def _postgresql() -> dict[str, Any]:
    try:
        database = _parse(_url) if _url.startswith(("postgres://", "postgresql://")) else {}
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
