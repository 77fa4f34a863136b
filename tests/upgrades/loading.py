"""Reads what `snapshot.py` wrote."""

import gzip
import json
import os
import subprocess
from pathlib import Path

from tests.harness.postgres import programs
from tests.upgrades.snapshot import BASE_URL

CLUSTER = os.environ.get("HITL_TEST_POSTGRES", "")
DATABASE = "postgresql" if CLUSTER else "sqlite"


class Snapshot:
    def __init__(self, folder):
        self.folder = folder
        self.expected = json.loads(self._read("expected.json.gz"))
        self.settings = {"HITL_SECRET_KEY": self.expected["secret_key"], "HITL_BASE_URL": BASE_URL}

    def load_database(self, env):
        """Puts the stored database, not yet migrated, in the empty place that `env` names."""
        if "DATABASE_URL" in env:
            psql = [programs() / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", env["DATABASE_URL"]]
            subprocess.run(psql, input=self._read("hitl.sql.gz"), stdout=subprocess.DEVNULL, check=True)
        else:
            Path(env["HITL_DATA_DIR"]).mkdir()
            Path(env["HITL_DATA_DIR"], "hitl.sqlite3").write_bytes(self._read("hitl.sqlite3.gz"))

    def _read(self, name):
        return gzip.decompress((self.folder / name).read_bytes())
