"""Runs that each version's client parked on that version's server go on under this client and server."""

from contextlib import closing

import pytest

from hitl_client import Client
from tests.harness import databases
from tests.harness.processes import Server
from tests.upgrades import workflows
from tests.upgrades.loading import DATABASE

pytestmark = pytest.mark.one_database


@pytest.fixture(scope="module")
def stored(release):
    return release(DATABASE)


@pytest.fixture(scope="module")
def upgraded(stored, tmp_path_factory):
    env = databases.brand_new(tmp_path_factory.mktemp("upgraded") / "data") | stored.settings
    stored.load_database(env)
    with closing(Server("--no-worker", env=env)) as server:
        yield server.start()


@pytest.mark.parametrize("name", workflows.NAMES)
def test_a_parked_run_executes_the_approved_edit_once(stored, upgraded, name, capsys):
    keys = stored.expected["keys"]
    reviewer = upgraded.api(keys["reviewer"])
    [run] = reviewer.read("/runs", workflow=name)["items"]
    first, second = reviewer.run(run)["actions"]
    reviewer.approve(first, edited={"payload.amount": 40})
    reviewer.reject(second)

    for _ in range(2):  # as two workers would
        workflows.build(Client(upgraded.url, keys["agent"]))[name].resume(run["id"])

    assert capsys.readouterr().out == "Refunded 40 on A-1\n"
    run = reviewer.run(run)
    assert [action["status"] for action in run["actions"]] == ["executed", "rejected"]
    assert run["status"] == "completed"
    assert "receipt-A-1" in run["result_payload"]
