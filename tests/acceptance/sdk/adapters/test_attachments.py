import pytest

from tests.acceptance.sdk.adapters.desk import YES
from tests.acceptance.sdk.adapters.test_core import ADAPTERS, example
from tests.acceptance.sdk.adapters.test_requesters import turn

pytestmark = pytest.mark.one_database


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_tool_runs_only_with_the_file_that_was_shown(desk, capsys, tmp_path, monkeypatch, adapter):
    support = example(adapter)
    tools = {"refund": {"attachments": [f"{tmp_path}/{{order}}.txt"]}}
    monkeypatch.setattr(support, "_tools", tools)
    (tmp_path / "A-1.txt").write_text("Broken")
    run = turn(support)
    assert [one.title for one in run.actions] == [
        "Call refund",
        "Call refund (its files could not be attached, so it will not run)",
    ]
    (tmp_path / "B-2.txt").write_text("Late")
    desk.finish(support, run, YES, YES)
    assert desk.statuses(run) == ["executed", "execute_failed"]

    support = example(adapter)
    monkeypatch.setattr(support, "_tools", tools)
    run = turn(support)
    shown = [(one["attachments"][0]["name"], one["editable"]) for one in desk.actions(run)]
    assert shown == [("A-1.txt", []), ("B-2.txt", [])]
    (tmp_path / "A-1.txt").write_text("Fine")
    assert desk.finish(support, run, YES, YES).status == "completed"
    assert desk.statuses(run) == ["execute_failed", "executed"]
    assert capsys.readouterr().out.count("Refunded") == 2


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_nor_after_an_edit_that_names_another_or_when_its_function_reads_other_bytes(
    desk, capsys, monkeypatch, adapter
):
    support, stored = example(adapter), {"A-1": b"Broken", "B-2": b"Late", "C-3": b"Unseen"}
    options = {"attachments": lambda order, amount: [("claim.txt", stored[order])], "editable": ["order"]}
    monkeypatch.setattr(support, "_tools", {"refund": {**options, "kind": "money.back"}})
    run = turn(support)
    stored["B-2"] = b"Fine"
    assert desk.finish(support, run, {**YES, "edited": {"payload.order": "C-3"}}, YES).status == "completed"
    details = [one["result_detail"] for one in desk.actions(run)]
    assert details == ["NotRun: claim.txt is not the file that was approved."] * 2
    assert "Refunded" not in capsys.readouterr().out
