import json
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.harness.processes import hitl
from tests.integration.audit.support import events, tampering


@pytest.mark.one_database
def test_the_commands_keep_a_seal_and_name_what_was_altered(record, cast, tmp_path, time_machine):
    time_machine.move_to(timezone.now() - timedelta(days=2))
    cast.agent.park()
    kept = tmp_path / "seal.json"
    kept.write_text(hitl("audit", "seal").stdout, encoding="utf-16")  # as PowerShell would save it
    assert json.loads(kept.read_bytes())["number"] == 4
    passed = hitl("audit", "verify", "--seal", kept)
    assert ("kept seal, number 4" in passed.stdout, passed.stderr) == (True, "")
    assert "Seal 4 was made 2 days" in passed.stdout

    with tampering():
        events(record.done).filter(position=2).update(type="action.\x1b[2J")
    failed = hitl("audit", "verify", check=False)
    assert failed.returncode == 1
    assert f"Action {record.done.id}: event 2 (action.\\x1b[2J" in failed.stdout
    assert failed.stderr == "hitl: The record does not verify. Faults found: 1.\n"
