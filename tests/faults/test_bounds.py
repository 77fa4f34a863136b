"""The model test. For a long run: BOUNDS_SEED=2 BOUNDS_SECONDS=300 ./run test --postgres THIS_FILE -s"""

import os
import time

import pytest

from tests.faults.bounds.checker import Bound
from tests.faults.bounds.race import racing
from tests.faults.deployment import PUPPET, deployed

SEED = int(os.environ.get("BOUNDS_SEED", "1"))
SECONDS = int(os.environ.get("BOUNDS_SECONDS", "10"))
PATIENCE_S = 120  # for a machine so busy that little races

pytestmark = [pytest.mark.postgres_only, pytest.mark.timeout(SECONDS + 2 * PATIENCE_S)]


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    logs = tmp_path_factory.mktemp("logs")
    print(f"The processes' logs are in {logs}.")
    with deployed(PUPPET, 10, logs) as running:
        yield running


@pytest.fixture(scope="module")
def race(deployment):
    with racing(deployment, SEED) as begun:
        yield begun


def test_no_race_gets_past_a_bound(deployment, race):
    ends_at = time.monotonic() + SECONDS
    while time.monotonic() < ends_at:
        time.sleep(4)
        race.kill_a_server()
    checker = race.go_on_until(lambda one: one.violations or not one.missed, within=PATIENCE_S)
    print(f"{len(checker.actions):,} actions and {race.kills} kills. Reached:")
    print(*(f"{count:7,} {name}" for name, count in checker.reached.items()), sep="\n")
    assert checker.violations == {}
    assert checker.missed == []
    assert race.log.surprises + deployment.crashes() == []


def test_without_the_locks_races_do_get_past(race):
    """It breaks the servers, so it comes last."""
    broken = {
        "the turn's lock": Bound.MOST_PENDING,
        "the agent's lock": Bound.PAUSE,
        "the standing approvals' row locks": Bound.USES,
    }
    for guard in broken:
        race.order_all("take_out", guard)
    checker = race.go_on_until(lambda one: one.violations.keys() >= {*broken.values()}, within=PATIENCE_S)
    assert checker.violations.keys() >= {*broken.values()}
