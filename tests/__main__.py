"""Runs the tests on SQLite, and on a private PostgreSQL cluster."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from tests.harness.postgres import Cluster, programs

NO_TESTS = 5
QUICK = ["-o", "testpaths=tests/unit tests/integration", "-m", "not slow"]
CORES = min(os.cpu_count() or 1, 4)


def pytest(arguments, *, workers=CORES + 1, output=None, **environment):
    shared_out = ["-n", str(workers), "--dist", "worksteal"] if workers > 1 and not arguments else []
    command = [sys.executable, "-m", "pytest", *shared_out, *arguments]
    return subprocess.run(command, env=os.environ | environment, stdout=output, check=False).returncode


def on_postgres(arguments, **options):
    if not programs():
        print("SKIPPED on PostgreSQL: its programs (initdb, pg_ctl) are not installed.", file=sys.stderr)
        return 1 if os.environ.get("CI") else NO_TESTS
    with Cluster(durable=False) as cluster:
        return pytest(arguments, HITL_TEST_POSTGRES=cluster.url, **options)


def side_by_side():
    """The whole suite often waits on other processes, so it pays to run more tests than there are cores."""
    with ThreadPoolExecutor() as pool, tempfile.TemporaryFile("w+") as held:
        second = pool.submit(on_postgres, [], workers=CORES // 2, output=held)
        statuses = [pytest([]), second.result()]
        held.seek(0)
        print(f"\nOn PostgreSQL:\n{held.read()}")
    return statuses


def main():
    parser = argparse.ArgumentParser(prog="./run test", description=__doc__, allow_abbrev=False)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--sqlite", action="store_true")
    only.add_argument("--postgres", action="store_true")
    only.add_argument(
        "--quick", action="store_true", help="the unit and integration tiers, but for slow tests"
    )
    options, arguments = parser.parse_known_args()
    os.environ.pop("HITL_TEST_POSTGRES", None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes compiles the project

    if options.quick:
        return pytest([*QUICK, "-n", str(CORES), "--dist", "worksteal", *arguments])
    if arguments or options.sqlite or options.postgres:
        statuses = [] if options.postgres else [pytest(arguments)]
        statuses += [] if options.sqlite else [on_postgres(arguments)]
    else:
        statuses = side_by_side()
    return max((status for status in statuses if status != NO_TESTS), default=NO_TESTS, key=abs)


sys.exit(main())
