"""Two ways to have PostgreSQL's writes fail for want of space. Neither fills the machine's own disk."""

import shutil
import subprocess
from contextlib import contextmanager

from tests.harness.waits import eventually

_ROOMY = "size=50%"  # of memory, which it takes only as it is written


class Tmpfs:
    """Holds every table and index. The write-ahead log stays on the real disk, so commits still flush."""

    name = "a tmpfs"

    def __init__(self, folder):
        self._folder = folder

    def prepare(self):
        pass

    def fill(self):
        # It cannot shrink below what it holds, and it may grow meanwhile.
        eventually(lambda: self._resize(f"size={shutil.disk_usage(self._folder).used}"))

    def free(self):
        assert self._resize(_ROOMY)

    def _resize(self, size):
        return _mount("-o", f"remount,{size}", self._folder)


class DevFull:
    """A trigger makes each transaction that records an event write to /dev/full, which has no space."""

    name = "/dev/full"

    def __init__(self, query):
        self._query = query

    def prepare(self):
        self._query("""
            CREATE TABLE disk AS SELECT false AS is_full;
            CREATE FUNCTION write_to_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF (SELECT is_full FROM disk) THEN COPY disk TO '/dev/full'; END IF;
                RETURN NULL;
            END $$;
            CREATE TRIGGER write_to_disk BEFORE INSERT ON approvals_event EXECUTE FUNCTION write_to_disk()
        """)

    def fill(self):
        self._query("UPDATE disk SET is_full = true")

    def free(self):
        self._query("UPDATE disk SET is_full = false")


def _mount(*words):
    return subprocess.run(["mount", *words], capture_output=True).returncode == 0


@contextmanager
def fillable_disk(cluster, query):
    """A tmpfs where this user may mount one. Enter it before the tables are made, and `prepare` it after."""
    folder = cluster.folder / "tables"
    folder.mkdir()
    owner = cluster.folder.stat()
    options = f"{_ROOMY},mode=700,uid={owner.st_uid},gid={owner.st_gid}"
    if not _mount("-t", "tmpfs", "-o", options, "tmpfs", folder):
        yield DevFull(query)
        return
    try:
        query(f"CREATE TABLESPACE tables LOCATION '{folder}'")
        query("ALTER DATABASE hitl SET default_tablespace = tables")
        yield Tmpfs(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
