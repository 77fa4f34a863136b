"""Runs the tests on SQLite, then on a private PostgreSQL cluster."""

import argparse
import os
import subprocess
import sys

from tests.harness.postgres import Cluster, programs

NO_TESTS = 5


def pytest(arguments, **environment):
    # The whole suite mostly waits on other processes, so it pays to run more than one test for each core.
    workers = [] if arguments else ["-n", str(min((os.cpu_count() or 1) + 1, 6)), "--dist", "loadfile"]
    command = [sys.executable, "-m", "pytest", *workers, *arguments]
    return subprocess.run(command, env=os.environ | environment, check=False).returncode


def on_postgres(arguments):
    if not programs():
        print("SKIPPED on PostgreSQL: its programs (initdb, pg_ctl) are not installed.", file=sys.stderr)
        return 1 if os.environ.get("CI") else NO_TESTS
    with Cluster(durable=False) as cluster:
        return pytest(arguments, HITL_TEST_POSTGRES=cluster.url)


def main():
    parser = argparse.ArgumentParser(prog="./run test", description=__doc__, allow_abbrev=False)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--sqlite", action="store_true")
    only.add_argument("--postgres", action="store_true")
    options, arguments = parser.parse_known_args()
    os.environ.pop("HITL_TEST_POSTGRES", None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes compiles the project

    statuses = [] if options.postgres else [pytest(arguments)]
    statuses += [] if options.sqlite else [on_postgres(arguments)]
    return max((status for status in statuses if status != NO_TESTS), default=NO_TESTS, key=abs)


sys.exit(main())
