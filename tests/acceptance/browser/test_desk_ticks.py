"""Ticked rows are decided only on the page that lists them."""

import pytest
from playwright.sync_api import expect

from tests.acceptance.browser.desk import button, expect_open, field, press, row, sit_down, statuses, titles

pytestmark = pytest.mark.one_database


def tick(page, *names):
    for name in names:
        row(page, name).get_by_role("checkbox").check()


def test_ticked_rows_are_listed_decided_together_and_reported_on(server, cast, agent, reviewer, visit):
    _, taken, last = [agent.park(title=title) for title in ("One", "Two", "Three")]
    page = sit_down(visit, server, cast.reviewer)
    for title in ("One", "Two"):
        press(page, "j")
        expect_open(page, title)
        press(page, "x")
    press(page, "Shift+X")
    expect_open(page, "Decide 2 actions together")
    reviewer.reject(taken)
    press(page, "a", "Enter")
    expect_open(page, "You approved 1 of 2")
    expect(page.get_by_text("already rejected by reviewer")).to_be_visible()
    assert statuses() == ["approved", "rejected", "pending"]

    page.evaluate("window.neverReloaded = true")
    tick(page, "Three")
    press(page, "r", *"bad vendor")
    expect_open(page, "Decide 1 action")
    expect(field(page, "Comment")).to_have_value("bad vendor")
    assert statuses()[-1] == "pending"
    press(page, "Control+Enter")
    expect_open(page, "You rejected 1 of 1")
    assert agent.action(last)["decision"]["comment"] == "bad vendor"
    assert page.evaluate("window.neverReloaded")
    page.reload()
    expect(page.locator("body[data-live]")).to_be_attached()
    expect(page.locator("#selection")).to_be_hidden()
    assert page.errors == []


def test_the_list_takes_the_browsers_own_keys(server, cast, agent, visit):
    for title in ("One", "Two"):
        agent.park(title=title)
    page = sit_down(visit, server, cast.reviewer)
    with page.context.expect_page() as opened:
        row(page, "One").get_by_role("link").press("Control+Enter")
    opened.value.close()
    for title in ("One", "Two"):
        row(page, title).get_by_role("checkbox").press("Space")
        expect(page.locator("body")).to_have_attribute("data-keys", "ticked")
    button(page, "Decide together").press("Space")
    expect_open(page, "Decide 2 actions together")


def test_keys_act_on_what_is_open_and_not_on_what_is_ticked(server, cast, agent, visit):
    for title in ("Ticked", "Open", "Next"):
        agent.park(title=title)
    page = sit_down(visit, server, cast.reviewer)
    tick(page, "Ticked")
    row(page, "Open").click()
    for title in ("Open", "Next"):
        expect_open(page, title)
        press(page, "a", "Enter")
    expect_open(page, "Ticked")
    assert statuses() == ["pending", "approved", "approved"]


def test_ticks_and_their_comment_outlast_a_search_an_untick_and_arrivals(server, cast, agent, visit):
    for title in ("Lamp", "Chair", "Sofa", "Rug"):
        agent.park(title=title, preview="A refund.")
    page = sit_down(visit, server, cast.reviewer)
    tick(page, "Lamp")
    field(page, "Search").fill("chair")
    expect(titles(page)).to_have_text(["Chair"])
    tick(page, "Chair")
    expect(page.locator("#selection")).to_contain_text("2 selected1 not in this list")
    field(page, "Search").fill("")
    tick(page, "Sofa", "Rug")
    button(page, "Decide together").click()
    expect_open(page, "Decide 4 actions together")
    field(page, "Comment").fill("All sold out")
    row(page, "Sofa").get_by_role("checkbox").uncheck()
    expect_open(page, "Decide 3 actions together")
    expect(field(page, "Comment")).to_have_value("All sold out")

    row(page, "Lamp").get_by_role("link").click()
    expect_open(page, "Lamp")
    row(page, "Rug").get_by_role("checkbox").uncheck()
    page.go_back()
    expect_open(page, "Decide 2 actions together")
    tick(page, "Rug")
    expect_open(page, "Decide 3 actions together")
    page.go_back()
    expect(page.locator("[data-bulk]")).to_have_count(0)

    for number in range(50):
        cast.agent.park(title=f"Urgent {number}", priority="urgent")
    page.goto("/")
    expect(page.locator("#selection")).to_contain_text("3 selected3 not in this list")
    button(page, "Decide together").click()
    page.locator("[data-item]", has_text="Rug").get_by_role("button", name="Leave out").click()
    button(page, "Reject 2").click()
    expect_open(page, "You rejected 2 of 2")
    expect(page.locator("#selection")).to_be_hidden()
    assert statuses()[:4] == ["rejected", "rejected", "pending", "pending"]
    assert {one["decision"]["comment"] for one in agent.read("/actions", status="rejected")["items"]} == {
        "All sold out"
    }
