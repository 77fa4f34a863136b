import signal
import sys
from argparse import Namespace
from pathlib import Path

import django
from django.core.management import CommandError

from approvals.domain.actors import COMMAND_LINE
from hitl.commands import migration_lock, prepare, require_utf8
from hitl.commands.progress import progress

_UNCERTAIN = {
    "outcome_unknown": "Actions that may have been executed, for a reviewer to resolve",
    "stalled": "Runs that may have been resumed, for a reviewer to resolve",
    "pending": "Pending actions that may have been decided, marked as restored",
}


def backup(options: Namespace) -> None:
    path = _path(options.file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the partial file is removed
    prepare(any_encoding=True)  # a backup is the way out of a wrong one
    from approvals.operations.backup import dumping
    from hitl.commands import given_keys

    header = dumping.dump(path, progress=progress)
    rows = {table["model"]: table["rows"] for table in header["tables"]}
    counts = ", ".join(f"{noun}s: {rows[f'approvals.{noun}']:,}" for noun in ("action", "run", "event"))
    _note(f"Wrote {path} ({counts}).")
    _note(f"A restore needs the secret key, which it does not hold. Keep a copy of {given_keys.place()}.")
    if missed := dumping.tables_of_absent_apps():
        _note(f"Warning: it lacks {', '.join(missed)}. Run this command with the server's settings.")


def restore(options: Namespace) -> None:
    path = _path(options.file)
    if path.exists() and not path.is_file():
        raise CommandError(f"{path} is not a plain file.")
    django.setup()
    from approvals.operations.backup import loading
    from hitl.commands import given_keys, secret

    with migration_lock():
        require_utf8()
        uncertain, key_change = loading.restore(
            path,
            actor=COMMAND_LINE,
            keys=given_keys.read(),
            key_lost=options.key_lost,
            source_stopped=options.source_stopped,
            progress=progress,
        )
    _note(f"Restored {path}.")
    if key_change:
        secret.report(key_change)
    for status, label in _UNCERTAIN.items():
        if uncertain[status]:
            _note(f"{label}: {uncertain[status]:,}.")
    if not options.source_stopped:
        _note("Keys, people and policies are as they were then: revoke again whatever was revoked since.")


def _path(name: str) -> Path:
    if name in {"", "-"}:
        raise CommandError("A backup is a file, and cannot be piped. Give its name.")
    return Path(name)


def _note(line: str) -> None:
    print(line, file=sys.stderr)
