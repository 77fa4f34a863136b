"""Stores a small SQLite database and a backup made by this version, which every later one must open."""

import argparse
import gzip
import os
from datetime import UTC, datetime
from pathlib import Path

import django
import time_machine

STORED = Path(__file__).parent / "stored"

# So far ahead that no deadline or lease passes while later versions are tested.
_MADE_AT = datetime(2099, 1, 1, tzinfo=UTC)


def store(folder):
    os.environ.pop("HITL_TEST_POSTGRES", None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection

    from approvals.formats import exact_json
    from approvals.operations.backup import dumping
    from hitl.commands.progress import progress
    from tests.harness.cast import Cast
    from tests.upgrades.states import fill

    call_command("migrate", verbosity=0, skip_checks=True)
    with time_machine.travel(_MADE_AT) as clock:
        cast = Cast()
        expected = _expectations(cast, fill(cast, clock)) | {"secret_key": settings.SECRET_KEY}

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "expected.json.gz").write_bytes(gzip.compress(exact_json.encode(expected), mtime=0))
    dumping.dump(folder / "backup.hitl", progress=progress)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    connection.close()  # which empties the write-ahead log into the file
    database = connection.settings_dict["NAME"].read_bytes()
    (folder / "hitl.sqlite3.gz").write_bytes(gzip.compress(database, mtime=0))


def _expectations(cast, landmarks):
    """What the API answers now, by path, and what it takes to go on."""
    from approvals.audit import seals
    from approvals.models import Action, Run
    from approvals.reads import documents, queries

    actor = cast.agent.actor
    answers = {"/me": {"webhook_secret": cast.agent.agent.webhook_secret}}
    for subject in [*Action.objects.all(), *Run.objects.all()]:
        path = f"/{subject.noun}s/{subject.id}"
        answers[path] = (
            documents.run(subject, actor) if isinstance(subject, Run) else documents.action(subject)
        )
        answers[f"{path}/history"] = {"items": list(map(documents.event, queries.history(actor, subject)))}
        if isinstance(subject, Run):
            answers[f"{path}/checkpoint"] = {"checkpoint": queries.checkpoint(subject)}
    return {
        "keys": {"agent": cast.agent.key, "reviewer": cast.reviewer.key},
        "runs": {
            name: str(getattr(landmarks, name).id) for name in ("parked", "ready", "running", "stalled")
        },
        "claim_id": landmarks.claim_id,
        "seal": seals.latest_document(),
        "answers": answers,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.upgrades.store", description=__doc__)
    parser.add_argument("version", help="such as 0.1.0")
    parser.add_argument("--under", type=Path, default=STORED, metavar="FOLDER")
    options = parser.parse_args()
    store(options.under / options.version)
    print(f"Stored {options.under / options.version}")
