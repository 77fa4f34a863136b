"""Editing and answering in a real browser."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.acceptance.browser.desk import QUESTION, REFUND, button, expect_open, field, row, sit_down
from tests.harness.cast import PASSWORD

one_database = pytest.mark.one_database


def decision(agent, action):
    return agent.action(action, wait=20)["decision"]


def sign_in(page, person):
    page.get_by_label("Username").fill(person.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")


def test_a_parked_action_appears_is_edited_and_the_waiting_agent_gets_the_edit(server, cast, agent, visit):
    page = sit_down(visit, server, cast.reviewer)
    expect(page.get_by_text("Connect your first agent")).to_be_visible()
    action = agent.park()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(agent.action, action, wait=60)
        page.get_by_role("link", name="Refund order 1042").click()
        expect(page).to_have_title("(1) Refund order 1042 · hitl")
        button(page, "Edit").click()
        field(page, "amount").fill("100")
        expect(page.get_by_text("the preview still says “249.50”")).to_be_visible()
        field(page, "Comment").fill("Shipping is not refundable.")
        button(page, "Approve with edits").click()
        decided = waiting.result()["decision"]

    assert (decided["final_payload"], decided["edited"]) == (
        {"order": 1042, "amount": 100},
        ["payload.amount"],
    )
    assert (decided["comment"], decided["channel"]) == ("Shipping is not refundable.", "web")
    expect(page.get_by_text("Approved by reviewer, with edits.")).to_be_visible()
    expect(page.locator("#timeline")).to_contain_text('"amount": 249.5')
    expect(page.locator("#timeline")).to_contain_text('"amount": 100')
    expect(page).to_have_title("Refund order 1042 · hitl")
    assert page.errors == []


@one_database
def test_opening_the_editor_changes_nothing_and_one_line_is_one_line(server, cast, agent, visit):
    payload = {
        "amount": 249.5,
        "text": "\n\0\r\n\x85 ",
        "cr": "a\rb",
        "day": "0001-01-01",
        "tab": "\ta\u2028",
    }
    page = sit_down(visit, server, cast.reviewer)
    for body, edited in [
        ("\none\ntwo\n", None),
        ("one\r\ntwo\r\n", None),
        ("one\r\ntwo\r\n", "one\r\n2\r\n"),
    ]:
        action = agent.park(preview=body, payload=payload, editable=["preview.body", "payload"])
        page.goto(f"/actions/{action['id']}/")
        button(page, "Edit").click()
        if edited:
            field(page, "Preview").fill("one\n2\n")
        button(page, "Approve with edits" if edited else "Approve").click()
        decided = decision(agent, action)
        assert (decided["final_preview"]["body"], decided["final_payload"]) == (edited or body, payload)
        assert decided["edited"] == (["preview.body"] if edited else [])


@one_database
def test_a_bad_value_is_marked_at_its_field_and_everything_typed_is_kept(server, cast, agent, visit):
    schema = {"properties": {"qty": {"type": "integer", "minimum": 3}}}
    action = agent.park(payload={"qty": 5, "to": "Ann"}, payload_schema=schema, editable=["payload"])
    page = sit_down(visit, server, cast.reviewer, action)
    button(page, "Edit").click()
    field(page, "to").fill("Bo")
    field(page, "to").press("Enter")
    for typed, error in [("2", "Must be at least 3."), ("abc", "Enter a number, such as 12 or 12.5.")]:
        field(page, "qty").fill(typed)
        button(page, "Approve with edits").click()
        expect(field(page, "qty")).to_be_focused()
        expect(field(page, "qty")).to_have_accessible_description(error)
        expect(field(page, "qty")).to_have_value(typed)
    assert agent.action(action)["status"] == "pending"
    button(page, "Reset qty").click()
    button(page, "Approve with edits").click()
    assert decision(agent, action)["final_payload"] == {"qty": 5, "to": "Bo"}
    assert page.errors == []


@one_database
def test_every_kind_of_control_keeps_its_draft_through_navigation_and_a_reload(server, cast, agent, visit):
    action = agent.park(**REFUND)
    agent.park(title="Another")
    page = sit_down(visit, server, cast.reviewer, action)
    page.keyboard.press("e")
    field(page, "currency").select_option("USD")
    field(page, "Email the customer").uncheck()
    field(page, "due").fill("2027-02-01")
    field(page, "late").check()
    button(page, "+ Add to lines").click()
    field(page, "sku").last.fill("BULB")
    field(page, "qty").last.fill("4")
    field(page, "Remove").first.check()
    field(page, "Comment").fill("Swapped")
    page.keyboard.press("Escape")

    row(page, "Another").click()
    expect_open(page, "Another")
    expect(field(page, "Comment")).to_be_empty()
    page.go_back()
    expect(field(page, "Comment")).to_have_value("Swapped")
    page.reload()
    expect(page.get_by_text("Your unsent edits are restored.")).to_be_in_viewport()
    button(page, "Approve with edits").click()
    changes = {"currency": "USD", "notify": False, "due": "2027-02-01", "tags": ["lost", "late"]}
    expected = REFUND["payload"] | changes | {"lines": [{"sku": "BULB", "qty": 4}]}
    assert decision(agent, action)["final_payload"] == expected
    assert page.errors == []


@one_database
def test_a_draft_survives_an_expired_sign_in_and_is_never_shown_to_another_person(server, cast, agent, visit):
    action, other = agent.park(), cast.teammate
    page = sit_down(visit, server, cast.reviewer, action)
    button(page, "Edit").click()
    with page.expect_response("**/check/"):
        field(page, "amount").fill("100")
    page.context.clear_cookies()
    button(page, "Approve with edits").click()
    expect(page.get_by_label("Username")).to_be_visible()
    expect(page.locator("#queue")).to_have_count(0)
    sign_in(page, cast.reviewer)
    expect(field(page, "amount")).to_have_value("100")
    assert agent.action(action)["status"] == "pending"

    page.goto("about:blank")  # an open desk would leave for the sign-in page by itself
    page.context.clear_cookies()
    page.goto(f"/actions/{action['id']}/")
    sign_in(page, other)
    button(page, "Edit").click()
    expect(field(page, "amount")).to_have_value("249.5")
    assert page.evaluate("localStorage.length") == 0


@one_database
def test_a_question_is_answered_from_a_row_of_buttons(server, cast, agent, visit):
    action = agent.park(**QUESTION)
    page = sit_down(visit, server, cast.reviewer, action)
    button(page, "Send answer").click()
    expect(page.get_by_text("This is required.")).to_be_visible()
    page.get_by_role("radio", name="UPS").check()
    button(page, "Send answer").click()
    assert decision(agent, action)["answer"] == "UPS"


@one_database
def test_changes_are_requested_only_with_a_comment_which_reaches_the_agent(server, cast, agent, visit):
    action = agent.park()
    page = sit_down(visit, server, cast.reviewer, action)
    button(page, "Request changes").click()
    expect(field(page, "Comment")).to_be_focused()
    page.keyboard.type("Use €40, not €400")
    page.keyboard.press("Control+Enter")
    decided = decision(agent, action)
    assert (decided["changes_requested"], decided["comment"]) == (True, "Use €40, not €400")
    expect(page.locator("#timeline")).to_contain_text("Use €40, not €400")
