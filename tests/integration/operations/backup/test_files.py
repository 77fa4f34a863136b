import gzip
import json
import threading
from contextlib import nullcontext

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from approvals import keyring
from approvals.audit import seals, verify
from approvals.db import batches
from approvals.errors import Conflict, Invalid
from approvals.models import Action, Event
from approvals.operations.backup import archive, dumping
from tests.harness import databases
from tests.harness.cast import Person
from tests.harness.processes import hitl
from tests.integration.audit.history import faults
from tests.integration.operations.backup.copying import back_up, every_row, lose_and_restore, restore


def assert_restored(before, *, restores=1):
    """Every row is back, and the only new ones record the restore."""
    after = every_row()
    for model in ("Event", "Content", "UnsealedEvent"):
        rows = after[f"approvals.{model}"]
        after[f"approvals.{model}"] = [row for row in rows if row in before[f"approvals.{model}"]]
        assert len(rows) == len(after[f"approvals.{model}"]) + restores
    del before["approvals.ConfigurationChain"], after["approvals.ConfigurationChain"]
    before["approvals.DatabaseKey"] = [(1, keyring.key_id(), "")]  # as any command would have noted
    assert after == before
    assert Event.objects.filter(type="backup.restored").count() == restores
    assert faults(kept_seal=seals.latest_document()) == []
    assert verify.missing_triggers() == []


def rewrite_header(file, change):
    header = archive.read_header(file)
    rows = [json.loads(line) for line in archive.read_lines(file, header)]
    change(header)
    archive.write(file, header, rows)


@pytest.mark.slow
def test_every_row_comes_back_exactly_and_new_ones_can_follow(every_state, cast, file, monkeypatch):
    monkeypatch.setattr(batches, "_PAGE_ROWS", 3)
    before = every_row()
    assert not lose_and_restore(file, source_stopped=True)
    assert_restored(before)
    assert file.stat().st_mode & 0o777 == 0o600
    assert Person("newcomer", "New team").user.pk > cast.admin.user.pk


@pytest.mark.postgres_only
def test_a_backup_goes_from_postgresql_to_sqlite_and_back(every_state, file, tmp_path):
    before, on_sqlite = every_row(), {"DATABASE_URL": "", "HITL_DATA_DIR": str(tmp_path / "sqlite")}
    back_up(file)
    hitl("restore", file, "--source-stopped", env=on_sqlite)
    hitl("backup", file, env=on_sqlite)
    databases.empty()
    restore(file, source_stopped=True)
    assert_restored(before, restores=2)


@pytest.mark.slow
def test_a_backup_is_of_one_instant_and_holds_up_no_writer(cast, file):
    action = cast.agent.park()
    assert cast.reviewer

    def write():
        cast.reviewer.approve(cast.agent.park())
        connection.close()

    def write_between_pages(count):
        writer = threading.Thread(target=write)
        writer.start()
        writer.join()

    dumping.dump(file, progress=lambda label, total: nullcontext(write_between_pages))
    assert Action.objects.count() > 5
    databases.empty()
    restore(file)
    assert list(Action.objects.all()) == [action]
    assert faults() == []


@pytest.mark.one_database
def test_a_backup_that_fails_leaves_the_last_one_in_place(cast, file):
    cast.agent.park()
    back_up(file)
    last = file.read_bytes()

    def disk_full(count):
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        dumping.dump(file, progress=lambda label, total: nullcontext(disk_full))
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], last)


@pytest.mark.one_database
def test_a_backup_replaces_nothing_but_a_backup(database, file):
    file.write_text("The only copy of something else")
    for path, cause in [(file, "not replaced"), (file.parent, "not replaced"), (file / "x", "no folder")]:
        with pytest.raises(Invalid, match=cause):
            back_up(path)
    assert file.read_text() == "The only copy of something else"


def test_a_database_that_has_data_is_refused(cast, file):
    cast.agent.park()
    back_up(file)
    before = every_row()
    with pytest.raises(Conflict, match="has data"):
        restore(file)
    assert every_row() == before

    databases.empty()
    Group.objects.create(name="Only a team")
    with pytest.raises(Conflict, match="has data"):
        restore(file)


@pytest.mark.one_database
def test_a_file_that_is_not_whole_is_refused(cast, file):
    cast.agent.park()
    back_up(file)
    databases.empty()
    before, whole = every_row(), file.read_bytes()
    text = gzip.decompress(whole)
    lines = text.splitlines(keepends=True)
    broken = [
        (b"", "not a hitl backup"),
        (b"SQLite format 3\0", "not a hitl backup"),
        (gzip.compress(b"{}"), "not a hitl backup"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:-1], "cut short"),
        (gzip.compress(b"".join(lines[:5])), "cut short"),
        (gzip.compress(b"".join(lines[:-1])), "damaged"),
        (whole[:-300] + bytes(20) + whole[-280:], "damaged|cut short"),
        (gzip.compress(text.replace(b"249.5", b"949.5")), "damaged"),
        (whole + whole, "damaged"),
        (gzip.compress(text.replace(b'"version":1', b'"version":2', 1)), "format 2, from a newer hitl"),
    ]
    for data, cause in broken:
        file.write_bytes(data)
        with pytest.raises(Invalid, match=cause):
            restore(file)
    assert every_row() == before


@pytest.mark.one_database
def test_a_backup_that_this_installation_cannot_hold_is_refused(cast, file):
    cast.agent.park()
    back_up(file)
    databases.empty()
    whole = file.read_bytes()
    changes = {
        "made by a newer hitl": lambda header: header["migrations"].append(["approvals", "9999_later"]),
        "app extra, which is not installed": lambda header: header["tables"][-1].update(model="extra.thing"),
    }
    for cause, change in changes.items():
        file.write_bytes(whole)
        rewrite_header(file, change)
        with pytest.raises(Invalid, match=cause):
            restore(file)


@pytest.mark.slow
@pytest.mark.one_database
def test_a_restore_needs_the_key_that_signed_the_record(cast, file, settings):
    cast.agent.park()
    seals.seal_everything()
    right, settings.SECRET_KEY = settings.SECRET_KEY, "that of a machine that only makes backups"
    with pytest.raises(Invalid, match=r"another secret key.*HITL_SECRET_KEY"):
        lose_and_restore(file)
    settings.SECRET_KEY = right
    restore(file)
    assert faults() == []


@pytest.mark.slow
def test_a_restore_that_fails_at_its_last_step_leaves_nothing(cast, file, monkeypatch):
    cast.agent.park()
    back_up(file)
    databases.empty()
    before = every_row()
    with monkeypatch.context() as patch:
        patch.setattr("approvals.lifecycle.restore._put_in_doubt", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            restore(file)
    assert every_row() == before
    assert restore(file) == {"pending": 1}
