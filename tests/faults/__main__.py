"""Runs agents, reviewers and webhook receivers against real processes under faults, and checks the logs."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from tests import ROOT
from tests.faults.counts import table
from tests.faults.rounds import play
from tests.faults.schedule import ONE_OF_EACH, schedule
from tests.harness.postgres import programs

_SHOWN = 10


def main():
    parser = argparse.ArgumentParser(prog="./run faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: 1")
    parser.add_argument("--actions", type=int, default=1000, help="default: 1000")
    parser.add_argument("--faults", type=int, default=ONE_OF_EACH, help=f"default: {ONE_OF_EACH}")
    options = parser.parse_args()
    if options.actions < 1 or not 0 <= options.faults <= options.actions:
        parser.error("--actions must be at least 1, and --faults from 0 to the number of actions")
    if not programs():
        parser.error("PostgreSQL's programs (initdb, pg_ctl) are not installed")
    for name in [name for name in os.environ if name.startswith("HITL_")]:
        del os.environ[name]  # they belong to some real deployment
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up then too

    commit, began = _commit(), time.monotonic()
    logs = Path(tempfile.mkdtemp(prefix="hitl-faults-logs-"))
    print(f"Running on {commit}. The processes' logs will be kept in {logs} if it fails.", file=sys.stderr)
    with tqdm(total=options.faults, unit="fault", disable=None, leave=False) as bar:

        def progress(log):
            bar.update()
            if bar.disable:
                print(f"{time.monotonic() - began:5.0f} s: {_state(log, options.faults)}", file=sys.stderr)

        faults = schedule(options.seed, options.faults)
        checker = play(
            seed=options.seed, actions=options.actions, faults=faults, logs=logs, progress=progress
        )
    violations = checker.violations()
    print(f"Seed {options.seed} on {commit}, {time.monotonic() - began:.0f} s on {os.cpu_count()} cores.\n")
    print(table(checker, violations))
    if not any(violations.values()):
        shutil.rmtree(logs)
        return 0
    for name, found in violations.items():
        for sentence in found[:_SHOWN]:
            print(f"{name}: {sentence}", file=sys.stderr)
    (logs / "violations.json").write_text(json.dumps(violations, indent=1))
    print(f"Every violation, and the processes' logs, are in {logs}.", file=sys.stderr)
    return 1


def _commit():
    with suppress(OSError, subprocess.CalledProcessError):
        describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
        return f"commit {subprocess.check_output(describe, cwd=ROOT, text=True).strip()}"
    return "an unknown commit"


def _state(log, faults):
    return (
        f"{len(log.parked_at):,} actions, {len(log.surprises)} surprises, "
        f"fault {len(log.recovered)} of {faults}: {' + '.join(log.recovered[-1].faults)}"
    )


try:
    sys.exit(main())
except KeyboardInterrupt:
    sys.exit(130)
