import csv
import io
import json
import tracemalloc

import pytest
from django.utils import timezone

from approvals.audit import event_types, export
from approvals.db import batches
from approvals.models import Event
from tests.harness.cast import set_policies
from tests.integration.audit.history import AWKWARD, POLICIES, RandomHistory


def as_json(events):
    return [
        json.loads(line) for line in "".join(export.lines(events, "jsonl")).encode().decode().splitlines()
    ]


def as_csv(events):
    text = "".join(export.lines(events, "csv")).encode().decode()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_a_row_says_who_did_what_to_which_action(cast):
    action = cast.reviewer.reject(cast.agent.park(), comment="Use €40, not €400")
    rejection = Event.objects.filter(type="action.rejected")
    expected = {
        "action_id": str(action.id),
        "title": "Refund order 1042",
        "type": "action.rejected",
        "at": action.settled_at.isoformat(timespec="microseconds"),
        "actor": "reviewer",
        "channel": "web",
        "comment": "Use €40, not €400",
        "hash": action.chain_head,
    }
    for [row] in (as_json(rejection), as_csv(rejection)):
        assert {name: row[name] for name in expected} == expected


def test_an_approval_names_every_approver_and_who_edited_what(cast, do):
    set_policies(POLICIES)
    cast.reviewer.approve(cast.agent.park(answer_schema={}), edited={"payload.amount": 40}, answer="yes")
    double = cast.agent.park(kind="two")
    cast.teammate.approve(double, edited={"payload.amount": 77})
    cast.reviewer.approve(double, revision=1)
    votes = Event.objects.filter(type__in=["action.approved", "action.edited"])

    single, edit, approval = rows = as_csv(votes)
    assert [(row["approvers"], row["edited_by"]) for row in rows] == [
        ("reviewer", "reviewer"),
        ("", "teammate"),
        ("teammate, reviewer", "teammate"),
    ]
    assert ('+  "amount": 40' in single["diff"], single["answer"]) == (True, '"yes"')
    assert '+  "amount": 77' in edit["diff"] == approval["diff"]
    do.erase(do.report(double))
    erased = as_json(votes)[-1]
    assert (erased["approvers"], erased["edited_by"]) == (["teammate", "reviewer"], ["teammate"])


def test_a_long_edit_is_cut_to_fit_a_spreadsheets_cell(cast):
    cast.reviewer.approve(cast.agent.park(), edited={"preview.body": "x" * 200_000})
    [row] = as_csv(Event.objects.filter(type="action.approved"))
    assert len(row["diff"]) < 32_767
    assert row["diff"].endswith("JSON Lines has all)")


@pytest.mark.one_database
def test_every_type_that_is_written_can_be_asked_for(cast, time_machine):
    time_machine.move_to(timezone.now())
    RandomHistory(cast, time_machine, seed=1).play(150)
    assert set(Event.objects.values_list("type", flat=True)) <= set(event_types.NAMES)


def test_awkward_text_survives(cast, do):
    do.comment(cast.agent.park(), AWKWARD)
    comment = Event.objects.filter(type="action.commented")
    assert as_json(comment)[0]["comment"] == AWKWARD
    assert as_csv(comment)[0]["comment"] == "nul \\u0000, half \\ud83d, line \u2028 ends\r\n, é😀"


def test_no_cell_is_a_formula(cast, do):
    action = cast.agent.park(title="=1+1")
    formulas = ["=cmd|' /C calc'!A0", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " \n=1", "\ufeff=1", "＝1"]
    for text in formulas:
        do.comment(action, text)
    rows = as_csv(Event.objects.filter(type="action.commented"))
    assert [(row["title"], row["comment"]) for row in rows] == [("'=1+1", f"'{text}") for text in formulas]


def test_every_event_comes_once_and_in_order_while_more_arrive(cast, monkeypatch):
    monkeypatch.setattr(batches, "_PAGE_ROWS", 2)
    for _ in range(5):
        cast.agent.park()
    expected = list(Event.objects.order_by("id").values_list("id", flat=True))
    exported = []
    for line in export.lines(Event.objects.select_related("content").order_by("-at"), "jsonl"):
        exported.append(json.loads(line)["id"])
        cast.agent.park()
    assert exported == expected


@pytest.mark.slow
def test_memory_does_not_grow_with_the_record(cast, monkeypatch):
    monkeypatch.setattr(batches, "_PAGE_BYTES", 200_000)
    for _ in range(40):
        cast.agent.park(payload="x" * 100_000, editable=[])
    tracemalloc.start()
    try:
        size = sum(map(len, export.lines(Event.objects.all(), "jsonl")))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size > 4_000_000
    assert peak < 2_000_000


def test_a_callbacks_token_is_not_exported(cast):
    cast.agent.park(callback_url="http://127.0.0.1:9/hook?token=s3cret")
    exported = "".join(export.lines(Event.objects.all(), "jsonl"))
    assert ('"callback_host":"127.0.0.1"' in exported, "s3cret" in exported) == (True, False)
