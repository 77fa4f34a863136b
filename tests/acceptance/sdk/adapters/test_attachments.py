import pytest

from tests.acceptance.sdk.adapters.desk import YES
from tests.acceptance.sdk.adapters.test_core import ADAPTERS, example
from tests.acceptance.sdk.adapters.test_requesters import turn

pytestmark = pytest.mark.one_database


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_tool_runs_only_with_the_file_that_was_shown(desk, capsys, tmp_path, monkeypatch, adapter):
    support = example(adapter)
    monkeypatch.setattr(support, "_tools", {"refund": {"attachments": [f"{tmp_path}/{{order}}.txt"]}})
    (tmp_path / "A-1.txt").write_text("Broken")
    assert [one.title for one in turn(support).actions] == [
        "Call refund",
        "Call refund (its files could not be attached)",
    ]

    (tmp_path / "B-2.txt").write_text("Late")
    run = turn(support)
    shown = [(one["attachments"][0]["name"], one["editable"]) for one in desk.actions(run)]
    assert shown == [("A-1.txt", []), ("B-2.txt", [])]
    (tmp_path / "A-1.txt").write_text("Fine")
    assert desk.finish(support, run, YES, YES).status == "completed"
    assert desk.statuses(run) == ["execute_failed", "executed"]
    assert capsys.readouterr().out.count("Refunded") == 1
