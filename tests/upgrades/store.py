"""Stores what this checkout writes on each database, and its API, which every later version must accept."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests import ROOT
from tests.harness.postgres import Cluster

STORED = Path(__file__).parent / "stored"
FROZEN_APIS = Path(__file__).parent / "openapi"
PUBLISHED_API = ROOT / "docs/openapi.json"


def snapshot(folder, cluster_url=""):
    """Runs in a process of its own, since Django's database is chosen once."""
    command = [sys.executable, "-m", "tests.upgrades.snapshot", folder]
    subprocess.run(command, check=True, cwd=ROOT, env=os.environ | {"HITL_TEST_POSTGRES": cluster_url})


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.upgrades.store", description=__doc__)
    parser.add_argument("version", help="such as 0.2.0")
    version = parser.parse_args().version
    folder, api = STORED / version, FROZEN_APIS / f"{version}.json"
    if folder.exists():
        parser.error(f"{folder} exists. If {version} is not released yet, delete it and run this again.")

    with Cluster(durable=False) as cluster:
        snapshot(folder / "sqlite")
        snapshot(folder / "postgresql", cluster.url)
    shutil.copyfile(PUBLISHED_API, api)
    print(f"Stored {folder} and {api}")


if __name__ == "__main__":
    main()
