"""Deciding, editing and the keys, in a second engine."""

import pytest

from tests.acceptance.browser.desk import QUESTION, REFUND, statuses
from tests.harness.firefox import firefox, firefox_path

pytestmark = pytest.mark.one_database


@pytest.fixture
def tab(tmp_path_factory):
    if not firefox_path():
        pytest.skip("Firefox is not on PATH")
    with firefox(tmp_path_factory.mktemp("firefox")) as opened:
        yield opened


def test_a_queue_is_decided_edited_and_answered(server, cast, agent, tab):
    dated = {"payload": {"due": None}, "editable": ["payload.due"]}
    dated["payload_schema"] = {"properties": {"due": {"type": ["string", "null"], "format": "date"}}}
    asks = {"Plain": {}, "Reason": {}, "Edit": REFUND, "Date": dated, "Question": QUESTION, "Ticked": {}}
    actions = {
        title: agent.park(**ask | {"title": title, "priority": "normal"}) for title, ask in asks.items()
    }

    def decision(title):
        return agent.action(actions[title], wait=20)["decision"]

    def is_open(title):
        tab.wait_for("#pane:not([aria-busy]) h1", title)

    tab.sign_in(cast.reviewer)
    tab.goto(server.url)
    tab.wait_for("body[data-live]")
    tab.press("j")
    is_open("Plain")
    for prose in ("data", "a lot", "a "):
        tab.press(*prose, "Enter")
        tab.wait_for("#keys-off", "the shortcuts are off")
        tab.press("Escape")
    tab.evaluate("document.querySelector('.approve').focus()")
    tab.press(" ", "Escape", "c", *"a note", "Control+Enter", " ")
    tab.wait_for("#timeline", "a note")
    assert statuses() == ["pending"] * 6

    tab.press("Escape", "a", "Enter", "r", *"bad vendor")
    is_open("Reason")
    tab.wait_for(".armed", "Reject")
    tab.press("Control+Enter")
    assert (decision("Plain")["verdict"], decision("Reason")["comment"]) == ("approve", "bad vendor")

    is_open("Edit")
    tab.click("#edit")
    tab.click("label", "Email the customer")
    tab.click("label", "amount")
    tab.press("Control+a", *"100")
    tab.wait_for(".armed", "Approve with edits")
    tab.press("Control+Enter")
    assert decision("Edit")["final_payload"] == REFUND["payload"] | {"amount": 100, "notify": False}

    is_open("Date")
    tab.press("e", *"04312027", "Control+Enter")
    tab.wait_for(".control-error:not(:empty)")
    assert agent.action(actions["Date"])["status"] == "pending"
    tab.press("Escape", "e", *"04302027", "Control+Enter")
    assert decision("Date")["final_payload"] == {"due": "2027-04-30"}

    is_open("Question")
    tab.press("2", "a", "Enter")
    assert decision("Question")["answer"] == "UPS"

    is_open("Ticked")
    tab.press("x", "Shift+X")
    is_open("Decide 1 action")
    tab.press("r", "Enter")
    is_open("You rejected 1 of 1")
    assert tab.errors == []
