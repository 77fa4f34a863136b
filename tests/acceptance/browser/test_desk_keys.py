"""Speed without accidents."""

import re
import time

import pytest
from playwright.sync_api import expect

from approvals.models import Action
from tests.acceptance.browser.desk import (
    QUESTION,
    REFUND,
    button,
    delay,
    expect_open,
    field,
    hold,
    press,
    row,
    sit_down,
    statuses,
    titles,
)
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database


def keys_are_off(page):
    return page.get_by_text("the shortcuts are off")


def armed(page):
    return page.locator("button.armed")


def test_forty_mixed_actions_with_arrivals_are_cleared_by_keyboard_over_a_slow_line(server, cast, visit):
    keys = {
        "plain": ["a", "Enter"],
        "edit": ["e", "4", "0", "Control+Enter"],
        "reject": ["r", "Enter"],
        "reason": ["r", *"bad data", "Control+Enter"],
        "changes": ["Shift+R", *"a cheaper rate", "Control+Enter"],
        "question": ["2", "a", "Enter"],
    }
    kinds = ["plain", "edit", "reason", "reject", "plain", "changes", "question", "plain"] * 5

    def park(number, **fields):
        cast.agent.park(**(QUESTION if kinds[number] == "question" else {}) | {"title": f"{number}"} | fields)

    for number in range(30):
        park(number)
    page = sit_down(visit, server, cast.reviewer)
    delay(page, 300)
    press(page, "j")
    for done in range(40):
        number = int(page.locator("#pane:not([aria-busy]):has(.approve) h1").inner_text())
        press(page, *keys[kinds[number]])
        if done % 2 and done < 20:
            park(30 + done // 2, priority="urgent" if done % 4 == 1 else "normal")
    expect(page.get_by_text("Nothing to review.")).to_be_visible()

    for kind, action in zip(kinds, Action.objects.order_by("id"), strict=True):
        assert action.verdict == ("reject" if kind in ("reject", "reason", "changes") else "approve")
        assert (action.was_edited, action.changes_requested) == (kind == "edit", kind == "changes")
        assert action.current.answer == ("UPS" if kind == "question" else None)
        assert action.decision.fields["comment"] == {"reason": "bad data", "changes": "a cheaper rate"}.get(
            kind
        )
    assert page.errors == []


def test_prose_turns_the_keys_off_until_escape_or_a_click(server, cast, agent, visit):
    action = agent.park()
    page = sit_down(visit, server, cast.reviewer, action)
    page.evaluate("void (setTimeout = () => {})")  # so that each word is typed briskly on any machine
    for prose in ["data", "an", "a a", "aa", "aka", "ta", "ja", "A", "a\b", "é", "7a", " a", "? a", "/\na"]:
        for letter in f"{prose}\n":
            page.keyboard.press("Backspace") if letter == "\b" else page.keyboard.type(letter)
        if prose == "é":  # which Playwright inserts without a key
            page.locator(".reading").dispatch_event("keydown", {"key": "é", "code": "Digit2"})
        expect(keys_are_off(page), prose).to_be_visible()
        press(page, "a", "Enter", "r", "Enter", "Control+Enter")
        expect(armed(page)).to_have_count(0)
        press(page, "Escape")
        expect(keys_are_off(page)).to_be_hidden()

    press(page, "z")
    button(page, "Approve").focus()
    press(page, "Enter", "Space")
    page.get_by_role("heading", level=1).click()
    assert statuses() == ["pending"]
    press(page, "a", "Enter")
    assert agent.action(action, wait=20)["status"] == "approved"


def test_a_word_begun_before_the_page_is_ready_does_not_end_as_a_shortcut(server, cast, agent, visit):
    action = agent.park()
    page = visit(server, cast.reviewer, "/insights/")
    with hold(page, "**/desk/main*.js") as held:
        page.goto(f"/actions/{action['id']}/", wait_until="commit")
    expect(button(page, "Approve")).to_be_visible()
    press(page, *"dat")
    held[0].continue_()
    expect(keys_are_off(page)).to_be_visible()
    press(page, "a", "Enter")
    expect(armed(page)).to_have_count(0)
    assert statuses() == ["pending"]


def test_text_typed_ahead_lands_in_its_field_and_decides_nothing(server, cast, agent, visit):
    actions = [agent.park(title=title) for title in ("One", "Two", "Three", "Four")]
    page = sit_down(visit, server, cast.reviewer)
    held = []
    page.route(re.compile(r"/actions/[^/]+/$"), lambda route: held.append(route))

    def ahead(title, *keys):
        press(page, "Escape", "j", *keys)
        eventually(lambda: page.evaluate("1") and held).pop().continue_()
        expect_open(page, title)

    ahead("One", "r", *"not a valid claim", "Enter")
    expect(field(page, "Comment")).to_have_value("not a valid claim\n")
    expect(armed(page)).to_contain_text("Reject")
    ahead("Two", "e", *"400", "Backspace", "Control+Enter")
    expect(field(page, "amount")).to_have_value("40")
    expect(keys_are_off(page)).to_be_visible()
    ahead("Three", "a")
    press(page, "Enter")
    ahead("Four", "r", *"never mind", "Escape")
    expect(field(page, "Comment")).to_be_empty()
    assert statuses() == ["pending"] * 4

    page.unroute_all()
    page.goto(f"/actions/{actions[3]['id']}/")
    page.route(re.compile(r"/actions/[^/]+/$"), lambda route: held.append(route))
    row(page, "Three").click()
    field(page, "Comment").focus()  # of the pane that is on its way out
    press(page, *"dat")
    eventually(lambda: page.evaluate("1") and held).pop().continue_()
    expect_open(page, "Three")
    press(page, "a", "Enter")
    expect(keys_are_off(page)).to_be_visible()
    assert statuses() == ["pending"] * 4


def test_text_typed_while_a_comment_is_posted_is_kept_without_that_comment(server, cast, agent, visit):
    action, _ = agent.park(), agent.park()
    page = sit_down(visit, server, cast.reviewer, action)
    with hold(page, "**/respond/") as held:
        press(page, "c", *"Looking", "Control+Enter", "Space", "Escape", "j")
    expect(keys_are_off(page)).to_be_visible()  # or the next keys would be meant for the next action
    press(page, "Escape", "r", *"bad da")
    held[0].continue_()
    expect(field(page, "Comment")).to_have_value("bad da")
    press(page, *"ta", "Control+Enter")
    decision = agent.action(action, wait=20)["decision"]
    assert (decision["verdict"], decision["comment"]) == ("reject", "bad data")


def test_a_key_or_click_that_waited_while_the_pane_was_drawn_decides_nothing(server, cast, agent, visit):
    action = agent.park()
    page = sit_down(visit, server, cast.reviewer)
    devtools, before_drawing = page.context.new_cdp_session(page), {"timestamp": time.time()}
    press(page, "j")
    expect_open(page, action["title"])
    press(page, "e", *"40")
    control_enter = {"type": "keyDown", "key": "Enter", "modifiers": 2}
    devtools.send("Input.dispatchKeyEvent", control_enter | before_drawing)
    expect(keys_are_off(page)).to_be_visible()

    box = button(page, "Approve with edits").bounding_box()
    click = {"x": box["x"] + 9, "y": box["y"] + 9, "button": "left", "clickCount": 1}
    for half in ("mousePressed", "mouseReleased"):
        devtools.send("Input.dispatchMouseEvent", click | before_drawing | {"type": half})
    expect(keys_are_off(page)).to_be_hidden()
    press(page, "Escape", "r", "Enter")
    assert agent.action(action, wait=20)["status"] == "rejected"


def test_a_word_that_misses_its_field_leaves_nothing_armed(server, cast, agent, visit):
    page = sit_down(visit, server, cast.reviewer, agent.park(**REFUND))
    press(page, "e")
    field(page, "amount").fill("40")
    press(page, "Tab")
    expect(button(page, "Reset amount")).to_be_focused()
    press(page, *"red", "Control+Enter")
    expect(keys_are_off(page)).to_be_visible()
    expect(field(page, "Comment")).to_be_empty()

    press(page, "Escape", *"and")
    page.locator(".reading").dispatch_event("pointerdown")  # as a touch that scrolls does
    expect(keys_are_off(page)).to_be_hidden()
    expect(armed(page)).to_have_count(0)
    assert statuses() == ["pending"]


def test_shortcuts_work_by_their_place_on_a_cyrillic_layout(server, cast, agent, visit):
    action = agent.park()
    page = sit_down(visit, server, cast.reviewer)
    devtools = page.context.new_cdp_session(page)

    def strike(*keys):
        for key, code in keys:
            devtools.send(
                "Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code, "text": key}
            )

    strike(("о", "KeyJ"))
    expect_open(page, action["title"])
    strike(("д", "KeyL"), ("ф", "KeyA"))
    expect(keys_are_off(page)).to_be_visible()
    press(page, "Escape")
    strike(("ф", "KeyA"))
    press(page, "Enter")
    assert agent.action(action, wait=20)["status"] == "approved"


def test_j_and_k_turn_the_page(server, cast, visit):
    last, *_ = [cast.agent.park(title=f"Number {number}") for number in range(52)][49:]
    page = sit_down(visit, server, cast.reviewer, {"id": last.id})
    press(page, "j")
    expect_open(page, "Number 50")
    expect(titles(page)).to_have_text(["Number 50", "Number 51"])
    press(page, "k")
    expect_open(page, "Number 49")
    expect(titles(page)).to_have_count(50)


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
    expect(page.locator("#timeline")).to_contain_text("commented")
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


def test_control_enter_presses_the_armed_button_and_space_presses_none(server, cast, agent, visit):
    action = agent.park()
    page = sit_down(visit, server, cast.reviewer, action)
    expect(field(page, "Comment")).to_have_accessible_description(re.compile("model reads.*customer"))
    field(page, "Comment").fill("This looks wrong")
    expect(armed(page)).to_have_text("Post")
    press(page, "Control+Enter", "Space")
    expect(page.locator("#timeline")).to_contain_text("This looks wrong")
    for name in ("Approve", "Reject"):
        press(page, "Escape")
        button(page, name).focus()
        press(page, "Space")

    press(page, "Escape", "r")
    expect(armed(page)).to_contain_text("Reject")
    press(page, "Escape")
    expect(armed(page)).to_have_count(0)
    press(page, "e", "4", "0")
    expect(armed(page)).to_contain_text("Approve with edits")
    field(page, "Comment").fill("Less")
    expect(armed(page)).to_have_text("Post")
    press(page, "Control+Enter")
    expect(page.locator("#timeline")).to_contain_text("Less")
    assert statuses() == ["pending"]
    field(page, "amount").press("Control+Enter")
    assert agent.action(action, wait=20)["decision"]["final_payload"]["amount"] == 40


def test_enter_in_a_control_presses_no_button(server, cast, agent, visit):
    action = agent.park(**REFUND)
    page = sit_down(visit, server, cast.reviewer, action)
    page.evaluate("addEventListener('submit', () => (window.wasSubmitted = true))")
    press(page, "e")
    for label in ("amount", "currency", "Email the customer", "due"):
        field(page, label).press("Enter")
    assert not page.evaluate("window.wasSubmitted")


def test_search_and_views_have_addresses_and_shortcuts_can_be_turned_off(server, cast, agent, visit):
    for title in ("Refund a lamp", "Refund a chair"):
        agent.park(title=title)
    page = sit_down(visit, server, cast.reviewer)
    press(page, "/", *"sofa")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    expect(page.get_by_text("All clear")).to_be_hidden()
    press(page, "Escape")
    expect(field(page, "Search")).to_be_empty()
    expect(titles(page)).to_have_count(2)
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
