"""The model test. For a long run: BOUNDS_SEED=2 BOUNDS_SECONDS=300 ./run test --postgres THIS_FILE -s"""

import os
import time

import pytest

from tests.faults.bounds.checker import Bound
from tests.faults.bounds.race import racing
from tests.faults.deployment import PUPPET, deployed

SEED = int(os.environ.get("BOUNDS_SEED", "1"))
SECONDS = int(os.environ.get("BOUNDS_SECONDS", "10"))
PATIENCE_S = 150  # for a machine so busy that little races
# Each of these holds something back every few seconds. Only a long run must come to the rarer ones too.
COMMON = {
    *(Bound.COUNT, Bound.TOTAL, Bound.AMOUNT, Bound.TRUST, Bound.SUSPENSION, Bound.PERSON, Bound.USES),
    *(Bound.LIKENESS, Bound.DEADLINE, Bound.MOST_PENDING, "a pause refusing to park", "a key repeated"),
}


def still_to_reach(checker):
    return [one for one in checker.missed if one in COMMON or SECONDS >= 300]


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
    while race.kills < 2 or time.monotonic() < ends_at:
        time.sleep(4)
        race.kill_a_server()
    checker = race.go_on_until(lambda one: one.violations or not still_to_reach(one), within=PATIENCE_S)
    print(f"{len(checker.actions):,} actions and {race.kills} kills. Reached:")
    print(*(f"{count:7,} {name}" for name, count in checker.reached.items()), sep="\n")
    assert checker.violations == {}
    assert still_to_reach(checker) == []
    assert race.log.surprises + deployment.crashes() == []


def test_without_the_locks_races_do_get_past(race):
    """It breaks the servers, so it comes last."""
    for guard in ("the turn's lock", "the agent's lock", "the standing approvals' row locks"):
        race.order_all("take_out", guard)
    race.crowd.race_each_lock()
    expected = {Bound.MOST_PENDING, Bound.PAUSE, Bound.USES}
    checker = race.go_on_until(lambda one: one.violations.keys() >= expected, within=PATIENCE_S)
    assert checker.violations.keys() >= expected
