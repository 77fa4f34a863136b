"""Speed without accidents."""

import pytest
from playwright.sync_api import expect

from approvals.models import Action
from tests.browser.desk import QUESTION, button, expect_open, field, row, sit_down, titles

pytestmark = pytest.mark.one_database


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def statuses():
    return list(Action.objects.order_by("id").values_list("status", flat=True))


def test_forty_mixed_actions_are_cleared_by_keyboard_alone(server, cast, visit):
    kinds = ["plain", "edit", "plain", "reject", "plain", "edit", "question", "plain"] * 5
    for number, kind in enumerate(kinds):
        cast.agent.park(**(QUESTION if kind == "question" else {}) | {"title": f"Number {number}"})
    page = sit_down(visit, server, cast.reviewer)
    keys = {
        "plain": ["a", "Enter"],
        "edit": ["e", "4", "0", "Control+Enter"],
        "reject": ["r", "Enter"],
        "question": ["2", "a", "Enter"],
    }
    press(page, "j")
    for number, kind in enumerate(kinds):
        expect_open(page, f"Number {number}")
        press(page, *keys[kind])
    expect(page.get_by_text("Nothing to review.")).to_be_visible()

    for kind, action in zip(kinds, Action.objects.order_by("id"), strict=True):
        assert action.verdict == ("reject" if kind == "reject" else "approve")
        assert action.was_edited == (kind == "edit")
        assert action.current.answer == ("UPS" if kind == "question" else None)
    assert page.errors == []


def test_a_held_or_doubled_press_decides_one_action_and_not_the_next(server, cast, visit):
    for number in range(4):
        cast.agent.park(title=f"Number {number}")
    page = sit_down(visit, server, cast.reviewer)
    press(page, "j")
    expect_open(page, "Number 0")

    page.keyboard.down("a")
    page.keyboard.down("Enter")
    expect_open(page, "Number 1")
    for key in ("a", "Enter") * 3:
        page.keyboard.down(key)  # still held, so these repeat
    page.keyboard.up("a")
    page.keyboard.up("Enter")
    press(page, "Enter", "Control+Enter", "e", "7")
    expect(field(page, "amount")).to_have_value("7")

    press(page, "Control+Enter", "Control+Enter")
    expect_open(page, "Number 2")
    press(page, "Control+Enter")
    button(page, "Approve").hover()
    page.mouse.down()
    page.mouse.up()
    expect_open(page, "Number 3")
    button(page, "Approve").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "c", "x", "Control+Enter")
    expect(page.locator("#thread")).to_contain_text("commented")
    assert statuses() == ["approved", "approved", "approved", "pending"]


def test_on_a_phone_a_second_tap_on_a_row_finds_no_button_to_press(server, cast, agent, visit):
    agent.park(title="Tapped")
    page = sit_down(visit, server, cast.reviewer, width=375, has_touch=True)
    page.evaluate("""() => document.addEventListener("desk:opened", () => {
      const { x, y } = document.querySelector(".approve").getBoundingClientRect();
      document.body.dataset.underFinger = document.elementFromPoint(x + 20, y + 20).className;
    })""")
    row(page, "Tapped").tap()
    expect(page.locator("body")).to_have_attribute("data-under-finger", "verdicts")
    button(page, "Approve").tap()
    expect(page.get_by_text("Approved by reviewer.")).to_be_visible()


def test_control_enter_in_a_comment_does_not_guess_a_verdict(server, cast, agent, visit):
    page = sit_down(visit, server, cast.reviewer, agent.park())
    field(page, "Comment").fill("This looks wrong")
    press(page, "Control+Enter")
    expect(button(page, "Approve")).to_be_focused()
    # Whether this presses a button is up to the browser, so the desk must cancel it.
    page.evaluate("addEventListener('keydown', (event) => (window.wasCancelled = event.defaultPrevented))")
    press(page, "Control+Enter")
    assert page.evaluate("window.wasCancelled")
    press(page, "r", "Control+Enter")
    expect(page.get_by_text("Rejected by reviewer.")).to_be_visible()


def test_ticked_rows_are_listed_decided_together_and_reported_on(server, cast, agent, reviewer, visit):
    _, taken, last = [agent.park(title=title) for title in ("One", "Two", "Three")]
    page = sit_down(visit, server, cast.reviewer)
    for title in ("One", "Two"):
        press(page, "j")
        expect_open(page, title)
        press(page, "x")
    press(page, "a")
    expect_open(page, "Decide 2 actions together")
    reviewer.reject(taken)
    press(page, "a", "Enter")
    expect_open(page, "You approved 1 of 2")
    expect(page.get_by_text("already rejected by reviewer")).to_be_visible()
    assert statuses() == ["approved", "rejected", "pending"]

    page.evaluate("window.neverReloaded = true")
    row(page, "Three").get_by_role("checkbox").check()
    press(page, "r")
    expect_open(page, "Decide 1 action")
    press(page, "r", *"No", "Control+Enter")
    expect_open(page, "You rejected 1 of 1")
    assert agent.action(last)["decision"]["comment"] == "No"
    assert page.evaluate("window.neverReloaded")
    assert page.errors == []


def test_search_and_views_have_addresses_and_shortcuts_can_be_turned_off(server, cast, agent, visit):
    for title in ("Refund a lamp", "Refund a chair"):
        agent.park(title=title)
    page = sit_down(visit, server, cast.reviewer)
    press(page, "/", *"chair", "Enter")
    expect(titles(page)).to_have_text(["Refund a chair"])
    press(page, "j")
    expect_open(page, "Refund a chair")
    press(page, "t")
    expect(row(page, "Refund a chair")).to_contain_text("You")
    page.reload()
    expect(titles(page)).to_have_text(["Refund a chair"])
    page.get_by_role("link", name="Mine 1").click()
    expect(page).to_have_url("/?view=mine&q=chair")
    page.go_back()
    expect_open(page, "Refund a chair")

    expect(page.locator("body[data-live]")).to_be_attached()
    press(page, "?")
    field(page, "Use single-key shortcuts").uncheck()
    press(page, "Escape", "a")
    expect(button(page, "Approve")).not_to_be_focused()
