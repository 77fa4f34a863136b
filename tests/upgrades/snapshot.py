"""Fills a new database, and writes it, its backup and what the API says of it to FOLDER.

The database is SQLite, or PostgreSQL if HITL_TEST_POSTGRES names a cluster.
"""

import gzip
import json
import os
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import django
import time_machine

from hitl_client import Client
from tests.harness import clocks
from tests.harness.postgres import create_database, programs
from tests.harness.processes import Server, hitl
from tests.upgrades import workflows

# So far ahead that no deadline or lease passes while later versions are tested.
MADE_AT = datetime(2099, 1, 1, tzinfo=UTC)
BASE_URL = "http://127.0.0.1:8000"


def snapshot(folder):
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection

    from approvals.audit import seals
    from tests.harness.cast import Cast
    from tests.upgrades.states import fill

    if cluster := os.environ.get("HITL_TEST_POSTGRES"):
        create_database(cluster, connection.settings_dict["NAME"])
    call_command("migrate", verbosity=0, skip_checks=True)
    earlier = "an earlier key"
    hitl("key", "add", "--agent", "earlier", env={"HITL_SECRET_KEY": earlier})
    hitl("audit", "seal", env={"HITL_SECRET_KEY": earlier})
    hitl("secret", "rotate", env={"HITL_SECRET_KEY_FALLBACKS": earlier})
    clocks.go_by_this_process()
    with time_machine.travel(MADE_AT) as clock:
        cast = Cast()
        landmarks = fill(cast, clock)
        keys = {"agent": cast.agent.key, "reviewer": cast.reviewer.key}
        now = datetime.now(UTC)

    with closing(server_at(now)) as server:
        server.start()
        workflows.park_each(Client(server.url, keys["agent"]))
        answers = read_everything(server.api(keys["agent"]))

    expected = {
        "secret_key": settings.SECRET_KEY,
        "keys": keys,
        "runs": {
            name: str(getattr(landmarks, name).id) for name in ("parked", "ready", "running", "stalled")
        },
        "claim_id": landmarks.claim_id,
        "seal": seals.latest_document(),
        "answers": answers,
    }
    folder.mkdir(parents=True)
    (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))
    hitl("backup", folder / "backup.hitl")
    name, content = ("hitl.sql.gz", postgresql_dump()) if cluster else ("hitl.sqlite3.gz", sqlite_file())
    (folder / name).write_bytes(gzip.compress(content, mtime=0))


def server_at(moment):
    """A server whose clock starts at `moment`. It has no worker, so it sends nothing."""
    travel = f"time_machine.travel({moment.timestamp()}).start()"
    imports = "import hitl.cli, time_machine; from tests.harness import clocks"
    code = f"{imports}; clocks.go_by_this_process(); {travel}; hitl.cli.main()"
    return Server("--no-worker", program=[sys.executable, "-c", code], env={"HITL_BASE_URL": BASE_URL})


def read_everything(agent):
    """The API's answers, by path."""
    from approvals.models import Action, Run

    paths = [f"/actions/{action.id}{part}" for action in Action.objects.all() for part in ("", "/history")]
    paths += [
        f"/runs/{run.id}{part}" for run in Run.objects.all() for part in ("", "/history", "/checkpoint")
    ]
    return {path: agent.read(path) for path in ["/me", *paths]}


def sqlite_file():
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    connection.close()  # which empties the write-ahead log into the file
    return connection.settings_dict["NAME"].read_bytes()


def postgresql_dump():
    command = [programs() / "pg_dump", "--no-owner", "--no-privileges", os.environ["DATABASE_URL"]]
    return subprocess.check_output(command)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    snapshot(Path(sys.argv[1]))
