import subprocess

import pytest
from django.db import connection

from approvals.audit import export, seals
from approvals.models import Delivery, Event
from tests.harness.api import a_run, an_ask
from tests.harness.processes import hitl
from tests.integration.audit.history import faults, fresh
from tests.integration.audit.support import ASK, HOOK, PRIVATE, erased, stored_anywhere


def test_erasing_an_action_leaves_nothing_that_was_written(cast, do):
    other = do.executed()
    action = cast.agent.park(**ASK, idempotency_key=PRIVATE, callback_url=HOOK)
    do.comment(action, PRIVATE)
    cast.reviewer.approve(action, edited={"preview.body": PRIVATE * 2}, comment=PRIVATE)
    do.report(action, detail=PRIVATE, payload=[PRIVATE])
    seals.seal_new_events()
    assert {"Action", "Content"} <= set(stored_anywhere(PRIVATE))

    do.erase(action)
    do.erase(action)

    assert stored_anywhere(PRIVATE) == []
    if connection.vendor == "sqlite":
        files = connection.settings_dict["NAME"].parent.glob("hitl.sqlite3*")
        assert files_holding(PRIVATE, files) == ""
    assert not Delivery.objects.exclude(due_at=None).exists()
    assert fresh(other).ask.fields["title"] == "Refund order 1042"
    [event] = Event.objects.filter(type="action.erased")
    assert (event.actor_name, event.facts) == ("admin", {"status": "executed", "cause": "request"})
    assert '"action.erased"' in "".join(export.lines(Event.objects.all(), "csv"))
    assert faults() == []


def files_holding(text, files):
    # In another process, since closing one of SQLite's files here would drop this process's locks on it.
    return subprocess.run(["grep", "-l", text, *files], capture_output=True, text=True).stdout


@pytest.mark.one_database
def test_the_api_serves_what_the_command_erased_and_keeps_its_idempotency_keys(agent, reviewer):
    ask, park = an_ask(**ASK, idempotency_key="one"), a_run(idempotency_key="two")
    action, run, still_open = agent.ok("/actions", **ask), agent.ok("/runs", **park), agent.park()
    reviewer.approve(action, edited={"payload.amount": 2})
    agent.ok(f"/actions/{action['id']}/result", status="executed")
    agent.ok(f"/runs/{run['id']}/cancel")

    refused = hitl("audit", "erase", action["id"], still_open["id"], check=False)
    assert (refused.returncode, erased()) == (1, set())
    assert f"{still_open['id']} is pending" in refused.stderr
    hitl("audit", "erase", run["actions"][0]["id"], run["id"], action["id"])

    shown = agent.action(action)
    assert (shown["title"], shown["payload"], shown["decision"]["verdict"]) == ("(erased)", None, "approve")
    assert shown["erased_at"]
    assert agent.read(f"/actions/{action['id']}/history")["items"][-1]["type"] == "action.erased"
    assert agent.read("/actions", q=PRIVATE)["items"] == []
    assert agent.read(f"/runs/{run['id']}/checkpoint")["checkpoint"] is None
    assert agent.post("/actions", json=ask).json()["error"] == "already_used"
    assert agent.post("/actions", json=ask | {"title": "Other"}).json()["error"] == "idempotency_conflict"
    assert agent.ok("/runs", **park)["id"] == run["id"]
