"""Runs agents, reviewers and webhook receivers against real processes under faults, and checks the logs."""

import argparse
import os
import signal
import sys
import time

from tqdm import tqdm

from tests.faults.counts import table
from tests.faults.rounds import play
from tests.harness.postgres import programs

_SHOWN = 10


def main():
    parser = argparse.ArgumentParser(prog="./run faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--actions", type=int, default=1000, help="default: 1000")
    parser.add_argument("--faults", type=int, default=14, help="default: 14")
    options = parser.parse_args()
    if options.actions < 1 or not 0 <= options.faults <= options.actions:
        parser.error("--actions must be at least 1, and --faults from 0 to the number of actions")
    if not programs():
        parser.error("PostgreSQL's programs (initdb, pg_ctl) are not installed")
    for name in [name for name in os.environ if name.startswith("HITL_")]:
        del os.environ[name]  # they belong to some real deployment
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up then too

    began = time.monotonic()
    with tqdm(total=options.faults, unit="fault", disable=None, leave=False) as bar:
        checker = play(**vars(options), progress=lambda fault: bar.update())
    violations = checker.violations()
    print(f"Seed {options.seed}, {time.monotonic() - began:.0f} s on {os.cpu_count()} cores.\n")
    print(table(checker, violations))
    for name, found in violations.items():
        for sentence in found[:_SHOWN]:
            print(f"{name}: {sentence}", file=sys.stderr)
    return int(any(violations.values()))


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(130)
