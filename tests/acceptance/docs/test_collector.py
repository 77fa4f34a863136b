"""The event feed's wait, and the example that follows it."""

import sys
from contextlib import closing

import pytest

from approvals.audit import export, seals
from approvals.formats import exact_json
from approvals.models import Event
from tests import ROOT
from tests.harness.processes import Process
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database  # the fault suite follows the feed on PostgreSQL


def test_the_collector_gets_each_event_once_through_a_kill_and_stops_on_a_refusal(
    server, cast, agent, tmp_path
):
    file, cursor = tmp_path / "events.jsonl", tmp_path / "events.jsonl.cursor"
    env = {"HITL_URL": server.url, "HITL_API_KEY": cast.auditor.read_only_key}
    script = ROOT / "docs/examples/collect_events.py"
    ask = '{"kind": "k", "title": "Zoë", "preview": "\\ud83d\\n", "payload": 0.10000000000000000000010}'
    agent.post("/actions", content=ask).raise_for_status()
    seals.seal_everything()

    def collected():
        return list(map(exact_json.loads, file.read_text().splitlines()))

    with closing(Process(script, file, ready="", program=[sys.executable], env=env)) as collector:
        collector.start(wait=False)
        first = eventually(lambda: cursor.exists() and cursor.read_text())
        collector.kill()
        collector.start(wait=False)
        agent.park()
        eventually(lambda: cursor.read_text() != first)  # the worker's seal ends its wait of 25 s
        exported = map(exact_json.loads, export.lines(Event.objects.all(), "jsonl"))
        assert exact_json.same(collected(), list(exported))

        cursor.write_text("9-1-" + "0" * 16)
        collector.kill()
        assert collector.start(wait=False).process.wait(60) == 1
        assert "unknown_cursor" in collector.output


def test_a_wait_runs_out_with_the_same_cursor(server, cast):
    auditor = server.api(cast.auditor)
    seals.seal_everything()
    cursor = auditor.read("/events")["next_cursor"]
    answer = auditor.get("/events", params={"after": cursor, "wait": 0.3})
    assert answer.json() == {"items": [], "next_cursor": cursor}
    assert answer.elapsed.total_seconds() >= 0.3
