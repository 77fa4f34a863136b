"""What finds an action, and what its row shows of it."""

import re
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.domain.summaries import summary
from approvals.formats import exact_json
from approvals.models import Action
from approvals.reads import queries
from tests.harness.cast import set_policies
from tests.integration.audit.history import Moves, actions_of
from tests.integration.web.review.forms import text_of
from tests.integration.web.review.test_queue import pages, titles

TWO = '[[policy]]\nname = "Two"\nkind = "two"\napprovals = 2'


@pytest.fixture
def found(desk, client_of, cast):
    """The titles that a search finds, once the desk, the API and the admin agree."""
    admin = client_of(cast.admin)

    def search(text):
        by_api = {one.id: one.title for one in queries.actions(cast.agent.actor, q=text)}
        views = (desk.get("/rows/", {"view": view, "q": text}) for view in ("review", "history"))
        assert sorted(title for view in views for title in titles(view)) == sorted(by_api.values())
        in_admin = admin.get("/admin/approvals/action/", {"q": text}).context["page"].rows
        assert {one.id for one in in_admin} == set(by_api)
        return sorted(by_api.values())

    return search


def summaries(client, query=""):
    rows = re.findall(r'class="row-summary"[^>]*>(.*?</bdi>)', client.get(f"/rows/{query}").text)
    return [text_of(row) for row in rows]


@pytest.mark.slow
def test_every_word_is_looked_for_in_any_order_and_ids_are_found_too(cast, found):
    other = str(uuid4())
    wanted = cast.agent.park(title="Refund order 1045", payload={"command": "rm -rf 100%_"}, editable=None)
    cast.agent.park(title="Refund order 1046")
    cast.agent.park(title=f"Delete {other}")
    for text in ("refund 1045", " 1045  REFUND ", str(wanted.id), wanted.id.hex.upper(), "-rf", "%_"):
        assert found(text) == ["Refund order 1045"], text
    assert found("#1045") == found('"order 1045"') == ["Refund order 1045"]
    assert found(other) == [f"Delete {other}"]
    assert found("refund 1047") == found(" ".join("abcdefghij" * 9)) == []


@pytest.mark.slow
def test_text_edited_in_is_found_until_it_is_erased(cast, found):
    set_policies(TWO)
    ask = {"editable": ["preview.body", "payload"], "payload": {"to": "ann"}}
    settled, proposed = cast.agent.park(title="One", **ask), cast.agent.park(title="Two", kind="two", **ask)
    cast.reviewer.approve(settled, edited={"preview.body": "Grüße from the Zebra"})
    cast.reviewer.approve(proposed, edited={"payload.to": "zebra@example.com"})
    assert (found("zebra"), found("one GRÜSSE")) == (["One", "Two"], ["One"])
    assert found("ann") == ["One", "Two"]  # what was asked still finds it
    do = Moves(cast)
    do.erase(do.report(settled))
    cast.teammate.reject(proposed)
    assert found("zebra") == []


def test_the_history_pages_through_actions_and_failed_runs_once_each(desk, cast, monkeypatch):
    monkeypatch.setattr("approvals.web.review.queue.PAGE_ROWS", 3)
    do, expected = Moves(cast), []
    for number in range(4):
        run = do.ready(title=f"Run {number}")
        do.finish(run, do.resume(run), "failed")
        expected[:0] = [run.title, actions_of(run)[0].title]
    assert [title for page in pages(desk, "?view=history") for title in page] == expected


@pytest.mark.postgres_only
def test_search_can_use_the_trigram_index(cast):
    cast.agent.park()
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO approvals_content (id, search_text) "
            "SELECT gen_random_uuid(), 'refund order ' || n FROM generate_series(1, 20000) AS n"
        )
        columns = [one.column for one in Action._meta.concrete_fields if one.name != "id"]
        names = ", ".join(map(connection.ops.quote_name, columns))
        cursor.execute(
            f"INSERT INTO approvals_action (id, {names}) "
            f"SELECT gen_random_uuid(), {names} FROM approvals_action, generate_series(1, 5000)"
        )
        cursor.execute("SELECT gin_clean_pending_list('content_search')")
        cursor.execute("ANALYZE approvals_content, approvals_action")
    plan = queries.actions(cast.agent.actor, q="order 10451").order_by("-id")[:50].explain()
    assert "content_search" in plan
    assert "Seq Scan on approvals_content" not in plan


def test_rows_under_one_title_differ_by_their_payloads_and_load_no_content(desk, cast):
    commands = ["ls", "git status", '<b hx-get="/x">', "true\nrm -rf ~"]
    for command in commands:
        cast.agent.park(title="Run a command", payload={"command": command}, editable=None)
    with CaptureQueriesContext(connection) as made:
        assert summaries(desk) == [f"command: {one}".replace("\n", " ↵ ") for one in commands]
    assert not [one for one in made if "approvals_content" in one["sql"]]
    assert "<b " not in desk.get("/rows/").text


def test_a_row_follows_edits_and_is_erased_with_its_action(desk, cast):
    set_policies(TWO)
    action = cast.reviewer.approve(cast.agent.park(kind="two"), edited={"payload.amount": 1})
    assert summaries(desk) == ["order: 1042 · amount: 1"]
    cast.teammate.reject(action)
    cast.reviewer.approve(cast.agent.park(), edited={"payload.amount": 2})
    assert summaries(desk, "?view=history") == ["order: 1042 · amount: 2", "order: 1042 · amount: 249.5"]
    Moves(cast).erase(action)
    assert summaries(desk, "?view=history") == ["order: 1042 · amount: 2"]


@pytest.mark.parametrize(
    ("payload", "shown"),
    [
        ("null", ""),
        ('"plain"', "plain"),
        ('{"a": {"deep": 1.10}, "b": null, "c": "", "d": false}', "d: false · deep: 1.10"),
        ('{"to": ["a", "b", "c", "d", "e"]}', "to: a · to: b · to: c · to: d"),
        ('["\\u0000\\ud83d"]', "\ufffd\ufffd"),
        (f'["{"x" * 400}"]', "x" * 300 + "…"),
    ],
)
def test_a_summary_is_the_first_plain_values_outermost_first(payload, shown):
    assert summary(exact_json.parse(payload)) == shown
