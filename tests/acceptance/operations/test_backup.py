import os
import pty
import shutil
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from django.db.migrations.loader import MigrationLoader

import approvals.migrations
from tests.harness.processes import HITL, hitl
from tests.integration.operations.backup.copying import back_up

A_LATER_MIGRATION = """
from django.db import migrations, models

def fill(apps, editor):
    print("noted", apps.get_model("approvals", "Agent").objects.update(note=models.F("name")))

class Migration(migrations.Migration):
    dependencies = {leaves}
    operations = [
        migrations.AddField("agent", "note", models.TextField(null=True)),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
"""


def test_an_older_backup_is_loaded_under_its_own_schema_and_migrated_on(cast, file, new_database, tmp_path):
    cast.agent.park()
    back_up(file)
    later = shutil.copytree(Path(approvals.migrations.__file__).parent, tmp_path / "later")
    leaves = MigrationLoader(None).graph.leaf_nodes("approvals")
    (later / "9999_later.py").write_text(A_LATER_MIGRATION.format(leaves=leaves))
    # The empty database is migrated first, as it is once any command has run there.
    a_later_release = (
        "import hitl.settings, hitl.cli, hitl.commands;"
        "hitl.settings.MIGRATION_MODULES = {'approvals': 'later'};"
        "hitl.commands.prepare(); hitl.cli.main()"
    )
    env = os.environ | new_database | {"DJANGO_SETTINGS_MODULE": "hitl.settings"}
    command = [sys.executable, "-c", a_later_release, "restore", file]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "noted 0\nnoted 1\n"), done.stderr
    assert "marked as restored: 1." in done.stderr


@pytest.mark.one_database
def test_a_terminal_is_shown_progress(cast, file):
    cast.agent.park()
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    shown = b""
    with subprocess.Popen([*HITL, "backup", file], stderr=theirs) as process, suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert b"Backing up: 100%" in shown
    assert b"actions: 1, runs: 0" in shown
    assert b"Keep a copy of HITL_SECRET_KEY" in shown


@pytest.mark.postgres_only
def test_limits_that_a_host_sets_by_default_stop_no_migration_restore_or_backup(cast, file, new_database):
    cast.agent.park()
    back_up(file)
    env = new_database | {"PGOPTIONS": "-c idle_in_transaction_session_timeout=1"}
    assert "marked as restored: 1." in hitl("restore", file, env=env).stderr
    hitl("backup", file, env=env)
