"""What the queue lists, for whom, in what order and at what cost."""

import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import lifecycle
from approvals.web.review import queue
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.integration.web.review.forms import text_of


@pytest.fixture
def short_pages(monkeypatch):
    monkeypatch.setattr(queue, "PAGE_ROWS", 3)


def titles(response):
    rows = response.text.partition('id="departed"')[0]
    return [text_of(title) for title in re.findall(r'class="row-title"[^>]*>(.*?</bdi>)', rows)]


def pages(client, query=""):
    while query is not None:
        response = client.get(f"/rows/{query}")
        yield titles(response)
        following = re.search(r'href="/(\?[^"]*)" rel="next"', response.text)
        query = following and html.unescape(following[1])


def test_the_most_urgent_come_first_and_a_run_keeps_its_actions_together(desk, cast):
    cast.agent.park(title="Low", priority="low", expires_in=60)
    cast.agent.park(title="Later")
    cast.agent.park(title="Sooner", expires_in=600)
    cast.agent.park_run(
        an_ask(title="Slow", priority="low"), an_ask(title="Quick", priority="high"), title="Run"
    )
    cast.agent.park(title="Urgent", priority="urgent")
    assert titles(desk.get("/rows/")) == ["Urgent", "Run", "Quick", "Slow", "Sooner", "Later", "Low"]
    assert "<title>(6) Queue" in desk.get("/").text


def test_a_person_sees_only_what_is_routed_to_them_and_an_admin_sees_all(desk, client_of, cast):
    set_policies('[[policy]]\nname = "Money"\nkind = "wire"\nteam = "Finance"')
    cast.agent.park(title="Ours")
    theirs = cast.other_agent.park(title="Theirs", kind="wire")
    page = desk.get("/?team=Finance").text + desk.get(f"/rows/?shown={theirs.id.hex}.0").text
    assert not {"Theirs", "wire", "other-bot"} & set(re.findall(r"[\w-]+", page))
    assert titles(client_of(cast.outsider).get("/rows/")) == ["Theirs"]
    overview = client_of(cast.admin).get("/rows/")
    assert (titles(overview), overview.text.count("View only")) == (["Ours", "Theirs"], 2)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("q=STRASSE", ["Straße 100%"]),
        ("q=%25", ["Straße 100%"]),
        ("q=parcel", ["Mail"]),
        ("kind=email.send", ["Mail"]),
        ("agent=billing-bot", ["Straße 100%"]),
        ("team=Reviewers&agent=other-bot", ["Mail"]),
        ("view=mine", ["Mail"]),
        ("view=history", ["Done"]),
        ("q=%00&kind=%ED%A0%80", []),
        ("view=nonsense&after=9.99999999999999999999.x", ["Straße 100%", "Mail"]),
    ],
)
def test_views_filters_and_search(desk, cast, query, expected):
    cast.agent.park(title="Straße 100%")
    mail = cast.other_agent.park(title="Mail", kind="email.send", preview="About your parcel")
    lifecycle.assign_action(actor=cast.teammate.actor, action_id=mail.id, assignee=cast.reviewer.user)
    cast.reviewer.approve(cast.agent.park(title="Done"))
    assert titles(desk.get(f"/rows/?{query}")) == expected


def test_a_later_page_is_not_shifted_by_what_happens_on_an_earlier_one(desk, cast, short_pages):
    actions = [cast.agent.park(title=str(n), priority="high" if n < 4 else "low") for n in range(7)]
    walk = pages(desk)
    assert next(walk) == ["0", "1", "2"]
    cast.reviewer.approve(actions[0])
    cast.agent.park(title="New", priority="urgent")
    assert list(walk) == [["3", "4", "5"], ["6"]]


def test_the_history_is_searched_a_stretch_at_a_time_and_nothing_is_missed(
    desk, cast, short_pages, monkeypatch
):
    monkeypatch.setattr(queue, "HISTORY_SCAN_ROWS", 4)
    for n in range(9):
        cast.reviewer.approve(cast.agent.park(title=f"{'rare' if n in (0, 4) else 'usual'} {n}"))
    assert [title[-1] for page in pages(desk, "?view=history") for title in page] == list("876543210")
    assert list(pages(desk, "?view=history&q=rare")) == [["rare 4"], ["rare 0"]]


def test_an_update_draws_only_what_changed_and_says_who_settled_a_row(desk, cast):
    kept, taken = cast.agent.park(title="Kept"), cast.agent.park(title="Taken")
    cast.teammate.reject(taken)
    rights = re.search(r'data-rights="(\w+)"', desk.get("/").text)[1]
    shown = f"{kept.id.hex}.1_{taken.id.hex}.1_nonsense_{taken.id}.1"
    update = desk.get("/rows/", {"rights": rights, "shown": shown}).text
    assert "Kept" not in update
    assert "Rejected by teammate" in text_of(update.partition('id="departed"')[2])


@pytest.mark.parametrize("view", queue.VIEWS)
def test_more_rows_take_no_more_queries_and_load_no_content(desk, cast, view):
    def cost():
        for _ in range(2):
            action = cast.agent.park_run().actions.get()
            lifecycle.assign_action(
                actor=cast.reviewer.actor, action_id=action.id, assignee=cast.reviewer.user
            )
            cast.reviewer.approve(cast.agent.park())
        with CaptureQueriesContext(connection) as queries:
            desk.get(f"/?view={view}")
        assert not [one for one in queries if "approvals_content" in one["sql"]]
        return len(queries)

    assert cost() == cost()


def test_only_someone_who_has_never_had_an_action_is_shown_the_first_steps(desk, client_of, cast):
    assert 'hx-get="/welcome/"' in desk.get("/").text
    cast.reviewer.approve(cast.agent.park())
    assert 'hx-get="/welcome/"' not in desk.get("/").text
    assert 'hx-get="/welcome/"' in client_of(cast.outsider).get("/").text


def test_a_row_awaits_only_those_who_can_still_act_on_it(client_of, cast):
    set_policies('[[policy]]\nname = "Two"\napprovals = 2')
    cast.reviewer.approve(cast.agent.park())

    def marks(person):
        html = client_of(person).get("/").text
        return "data-awaits-me" in html, 'class="row-select"' in html

    assert marks(cast.teammate) == (True, True)
    assert marks(cast.reviewer) == (False, True)
    assert marks(cast.admin) == (False, False)
