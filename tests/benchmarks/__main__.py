"""Measures hitl and its peers: real processes over loopback, durable commits. Prints a Markdown table."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

import psutil

from tests.benchmarks import (
    allowances,
    commits,
    event_feed,
    files,
    latency,
    neighbours,
    reviewers,
    scale,
    sizes,
    slack,
    throughput,
)
from tests.benchmarks.rig import Rig
from tests.harness.postgres import Cluster, programs

MEASURES = {
    "cycles": throughput.cycles,
    "commits": commits.commits,
    "storage": throughput.storage,
    "cpu": throughput.cpu,
    "waiters": latency.waiters,
    "queue": reviewers.queue,
    "webhooks": latency.webhooks,
    "slack": slack.posts,
    "million": scale.million,
    "feed": event_feed.feed,
    "idle": scale.idle,
    "deadlines": scale.deadlines,
    "limits": allowances.limits,
    "replay": allowances.replay,
    "neighbours": neighbours.costly,
    "locks": neighbours.locked,
    "checkpoints": sizes.checkpoints,
    "files": files.files,
    "floats": sizes.floats,
    "listing": sizes.listing,
    "start": sizes.start,
}


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument(
        "measures", nargs="*", metavar="MEASURE", help=f"default: all of {', '.join(MEASURES)}"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"no such measure: {', '.join(unknown)}")
    if not programs():
        sys.exit("The benchmark needs PostgreSQL's programs (initdb, pg_ctl).")

    memory = psutil.virtual_memory().total / 2**30
    machine = f"{os.cpu_count()} cores, {memory:.0f} GiB, {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}\n")
    print("| measure | target | result | |\n| --- | --- | --- | --- |")
    settings = {"shared_buffers": "2GB", "max_wal_size": "8GB"}
    with Cluster(durable=True, **settings) as cluster, tempfile.TemporaryDirectory() as folder:
        rig = Rig(cluster, Path(folder), options.rounds)
        for name in options.measures or MEASURES:
            for row in MEASURES[name](rig):
                print(row, flush=True)


main()
