import csv
import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.audit import seals
from approvals.models import Action, Event
from approvals.web.admin.base import url_of
from approvals.web.admin.history import lists
from tests.harness.api import an_ask
from tests.harness.cast import Person, set_policies
from tests.integration.audit.history import Moves
from tests.integration.web.admin.pages import Visitor, last_event

EVENTS = "/admin/approvals/event/"
ACTIONS = "/admin/approvals/action/"


def listed(response):
    return response.context["page"].rows


@pytest.mark.slow
def test_events_are_found_by_each_filter(auditor, cast, time_machine):
    refund = cast.agent.park(title="Refund for Müller")
    run = cast.other_agent.park_run()
    reviewer, later = cast.reviewer, timezone.now() + timedelta(hours=1)
    time_machine.move_to(later + timedelta(minutes=1))
    reviewer.reject(refund, comment="Use €40, not €400")

    def found(**query):
        return [event.type for event in listed(auditor.client.get(EVENTS, query))]

    assert found(q="müller refund") == found(q=refund.id) == ["action.rejected", "action.created"]
    assert found(q="MÜLLER")[-1] == "action.created"
    assert found(q=run.id) == found(actor="other-bot") == ["action.created", "run.parked"]
    assert (
        found(q="NOT €400")
        == found(route="web", type="action")
        == found(type="action.rejected")
        == ["action.rejected"]
    )
    assert found(since=f"{later:%Y-%m-%dT%H:%M}") == ["action.rejected"]
    assert "Did you mean action.approved?" in auditor.open(EVENTS, type="action.aproved").text
    assert found(type="action", until=f"{later:%Y-%m-%dT%H:%M}") == ["action.created"] * 2
    assert found(type="agent", name="billing-bot") == ["agent.created"]
    assert found(q="%") == []
    assert "Use €40, not €400" in auditor.open(EVENTS).text
    assert "Enter a valid date" in auditor.open(EVENTS, since="yesterday").text


def test_actions_and_runs_are_filtered(auditor, cast):
    mail, run = cast.agent.park(kind="email.send", title="Mail Ann"), cast.other_agent.park_run(version="2")
    cast.reviewer.approve(mail)
    queries = [{"q": "mail ann"}, {"q": mail.id}, {"status": "approved"}, {"decided_by": "reviewer"}]
    for query in [*queries, {"kind": "email.send"}, {"agent": "billing-bot"}]:
        assert listed(auditor.client.get("/admin/approvals/action/", query)) == [mail]
    cast.agent.park_run(version="3")
    assert listed(auditor.client.get("/admin/approvals/run/", {"workflow": "refunds", "version": "2"})) == [
        run
    ]


@pytest.mark.parametrize("name", ["event", "action", "run"])
def test_from_and_until_in_one_minute_find_that_minute_in_the_readers_zone(cast, time_machine, name):
    time_machine.move_to("2027-01-04T12:00:59.5+00:00", tick=False)
    auditor, path = Visitor(cast.auditor), f"/admin/approvals/{name}/"
    auditor.client.cookies["hitl_zone"] = "Asia/Tokyo"
    cast.agent.park_run()

    def found(since, until):
        return listed(
            auditor.client.get(path, {"since": f"2027-01-04T{since}", "until": f"2027-01-04T{until}"})
        )

    assert found("21:00", "21:00")
    assert found("20:59", "20:59") == found("21:01", "21:01") == []
    assert "earlier than From" in auditor.open(path, since="2027-01-04T21:01", until="2027-01-04T21:00").text


@pytest.mark.slow
def test_every_edit_and_every_approver_is_found(auditor, cast):
    set_policies('[[policy]]\nname = "Two"\nkind = "two"\napprovals = 2')
    reviewer, teammate, third = cast.reviewer, cast.teammate, Person("third", "Reviewers")
    edit = {"edited": {"payload.amount": 77}}
    plain, single = reviewer.approve(cast.agent.park()), reviewer.approve(cast.agent.park(), **edit)
    double, voided, refused = (cast.agent.park(kind="two") for _ in range(3))
    for action in (double, voided, refused):
        teammate.approve(action, **edit if action is double else {})
    reviewer.approve(double, revision=1)
    third.approve(voided, **edit)
    reviewer.approve(voided, revision=1)
    reviewer.reject(refused)

    def found(**query):
        return listed(auditor.client.get(ACTIONS, query))[::-1]

    assert found(decided_by="Teammate") == [double]
    assert found(decided_by="reviewer") == [plain, single, double, voided, refused]
    assert (found(edited="yes"), found(edited="no")) == ([single, double, voided], [plain])
    row = "Edited by teammate two billing-bot teammate, reviewer"
    assert row in auditor.open(ACTIONS, decided_by="teammate").text
    edits = listed(auditor.client.get(EVENTS, {"type": "action.edited"}))[::-1]
    assert [(event.action_id, event.actor_name) for event in edits] == [
        (single.id, "reviewer"),
        (double.id, "teammate"),
        (voided.id, "third"),
    ]
    assert auditor.open(EVENTS, type="action.approved").text.count("with edits") == 1


@pytest.mark.slow
def test_the_search_finds_what_the_desks_finds(auditor, cast):
    ticket = "0b0e6b52-4f0c-4d0a-9c57-0d3f4a1f2b11"
    titled, other = cast.agent.park(title=f"Refund order 1045 of {ticket}"), cast.agent.park(title="Other")
    cast.reviewer.approve(other, edited={"preview.body": "By voucher"})
    for words, action in {"refund 1045": titled, ticket: titled, "voucher": other, other.id: other}.items():
        assert listed(auditor.client.get(ACTIONS, {"q": words})) == [action]
        assert {event.action_id for event in listed(auditor.client.get(EVENTS, {"q": words}))} == {action.id}


def test_an_old_id_is_offered_before_the_search_reaches_it(auditor, cast, monkeypatch):
    monkeypatch.setattr(lists, "SCAN_ROWS", 1)
    monkeypatch.setattr(lists, "SEARCH_BUDGET_S", 0)
    old, _ = cast.agent.park(), cast.agent.park()
    assert auditor.open(ACTIONS, q=old.id).links["Open the action with this id"] == url_of(old)


def test_a_failed_run_and_its_unused_approval_are_found(auditor, cast):
    do = Moves(cast)
    run, waiting = do.ready(), do.approved()
    do.finish(run, do.resume(run), "failed", detail="KeyError: invoice")
    for query in ({"status": "failed"}, {"q": "invoice keyerror"}):
        assert listed(auditor.client.get("/admin/approvals/run/", query)) == [run]
    [unused] = listed(auditor.client.get(ACTIONS, {"status": "never_ran"}))
    why = "It never ran: its run failed first. The agent reported: KeyError: invoice"
    assert f"Approved, never ran Why {why}" in auditor.open(url_of(unused)).text
    assert "Refund order 1042 order: 1042 · amount: 249.5" in auditor.open(ACTIONS).text
    assert listed(auditor.client.get(ACTIONS, {"status": "approved"})) == [waiting]


def test_actions_and_runs_are_filtered_by_team(auditor, cast):
    set_policies('[[policy]]\nname = "Wires"\nkind = "wire"\nteam = "Finance"')
    shared = cast.agent.park_run(an_ask(), an_ask(kind="wire"))
    cast.agent.park_run()
    assert listed(auditor.client.get(ACTIONS, {"team": "Finance"})) == [shared.actions.get(kind="wire")]
    assert listed(auditor.client.get("/admin/approvals/run/", {"team": "Finance"})) == [shared]


@pytest.mark.parametrize("budget_s", [0, 60])
@pytest.mark.parametrize("model", [Event, Action])
def test_paging_through_a_search_misses_and_repeats_nothing(auditor, cast, monkeypatch, model, budget_s):
    for name, value in {"PAGE_ROWS": 2, "SCAN_ROWS": 3, "SEARCH_BUDGET_S": budget_s}.items():
        monkeypatch.setattr(lists, name, value)
    actions = [cast.agent.park(title="needle" if n in {0, 1, 2, 3, 10} else "hay") for n in range(12)]
    found, query, cut_short = [], {"q": "needle", "older_than": ""}, False
    while query["older_than"] is not None:
        page = auditor.client.get(f"/admin/approvals/{model._meta.model_name}/", query).context["page"]
        found += [getattr(row, "action_id", row.pk) for row in page.rows]
        query["older_than"], cut_short = page.older_than, cut_short or page.is_cut_short
    assert found == [action.id for action in reversed(actions) if action.title == "needle"]
    assert cut_short == (budget_s == 0)


@pytest.mark.slow
def test_a_list_counts_nothing_and_its_queries_do_not_grow_with_its_rows(auditor, cast):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for name in ("event", "action", "run"):
                auditor.open(f"/admin/approvals/{name}/")
        return [query["sql"] for query in captured]

    def add():
        cast.reviewer.approve(cast.agent.park_run().actions.get(), comment="Fine")

    add()
    few = queries()
    for _ in range(3):
        add()
    assert len(queries()) == len(few)
    assert not [sql for sql in few if "COUNT(" in sql or "DISTINCT" in sql]


def test_not_even_a_superuser_adds_changes_or_deletes_history(admin, cast):
    rows = [cast.agent.park(), cast.agent.park_run(), last_event()]
    before = [list(type(row).objects.order_by("pk").values()) for row in rows]
    for row in rows:
        listing = f"/admin/approvals/{row._meta.model_name}/"
        sent = {"post": "yes", "title": "x", "action": "delete_selected", "_selected_action": row.pk}
        for path in (listing, f"{listing}add/", url_of(row), url_of(row, "delete")):
            assert admin.client.post(path, sent).status_code == 403
    assert [list(type(row).objects.order_by("pk").values()) for row in rows] == before


def test_a_change_of_configuration_shows_before_and_after(auditor):
    for timeout in ("1h", "2h"):
        set_policies(f'[[policy]]\nname = "P"\ntimeout = "{timeout}"')
    said = auditor.open(url_of(last_event())).text
    before, after = said.partition(" Before ")[2].split(" After Any action ")
    assert "policy.changed About P By command line" in said
    assert "After 1 hour it is abandoned" in before
    assert "After 2 hours it is abandoned" in after


def test_the_filtered_list_is_streamed_in_both_formats(auditor, cast):
    action = cast.agent.park(title="=1+1")
    cast.agent.park(title="Another")
    cast.reviewer.reject(action, comment="Müller €40")
    links = auditor.open(EVENTS, q=action.id).links

    def lines(label):
        return b"".join(auditor.client.get(links[label]).streaming_content).decode().splitlines()

    assert [json.loads(line)["title"] for line in lines("Export as JSON Lines")] == ["=1+1"] * 2
    heading, *rest = lines("Export as CSV")
    assert heading.startswith('\ufeff"id"')
    rows = list(csv.DictReader([heading[1:], *rest]))
    assert [row["comment"] for row in rows] == ["", "Müller €40"]
    assert not rows[0]["title"].startswith("=")
    assert auditor.client.get(f"{EVENTS}export.csv?since=never").status_code == 400


def test_the_latest_seal_is_shown_and_downloaded(auditor):
    assert "Nothing has been sealed yet" in auditor.open("/admin/seal/").text
    seals.seal_new_events()
    link = auditor.open("/admin/seal/").links["Download the seal"]
    assert auditor.client.get(f"/admin/seal/{link}").json() == seals.latest_document()


def test_waiting_runs_are_counted_by_workflow_and_version(auditor, cast, time_machine):
    assert "would strand nothing" in auditor.open("/admin/waiting-runs/").text
    first, *_ = (cast.agent.park_run(version=version) for version in "1112")
    time_machine.move_to(timezone.now() + timedelta(hours=3, seconds=5))
    cast.reviewer.approve(first.actions.get())
    said = auditor.open("/admin/waiting-runs/").text
    assert "refunds 1 billing-bot 2, for up to 3 hours 1, for up to 0 minutes 0 0" in said
    assert "refunds 2 billing-bot 1, for up to 3 hours 0 0 0" in said
