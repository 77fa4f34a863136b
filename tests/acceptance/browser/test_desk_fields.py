"""In a real browser, too, what a form shows is what is sent."""

import re
from urllib.parse import parse_qs

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from approvals import limits
from tests.acceptance.browser.desk import QUESTION, button, field, sit_down
from tests.acceptance.browser.test_desk_editing import decision
from tests.integration.web.review import any_form
from tests.integration.web.review.test_fields import DATE, EMAIL, an_object, or_null

pytestmark = pytest.mark.one_database

WHAT_IS_HELD = """part => [...part.querySelectorAll("[name]")].map((one) =>
    one.validity.badInput || one.dataset.unreadable === "" ? "unreadable"
    : ["checkbox", "radio"].includes(one.type) ? one.checked : one.value)"""


class InBrowser:
    """As `any_form.StandIn`, but real. It reloads before it approves, so the draft is held to the same."""

    is_drawn = True

    def __init__(self, page, action):
        self._page, self._part = page, page.locator(".answer, .sheet.if-editing")
        page.goto(f"/{action.page_path}")
        self._look()

    def _look(self):
        if button(self._page, "Edit").count():
            button(self._page, "Edit").click()
        self.sheet = any_form.parse(self._part.evaluate("part => part.outerHTML"))
        for node, now in zip(self.sheet.fields, self._part.evaluate(WHAT_IS_HELD), strict=True):
            node.now = now

    def put(self, node, now):
        value = f'[value="{node.attributes["value"]}"]' if node.is_box else ""
        target = self._part.locator(f'[name="{node.name}"]{value}')
        if node.is_box:
            target.set_checked(now)
        elif node.tag == "select":
            target.select_option(now)
        elif now == "unreadable":
            target.blur()
            target.press_sequentially("04312027")
        else:
            target.fill(now)
        self._look()

    def add(self, items):
        self._part.locator(f'[data-items="{items.attributes["data-items"]}"] > .members > .add').click()
        self._look()

    def approve(self):
        before = [(one.name, one.now) for one in self.sheet.fields]
        self._page.reload()
        self._look()
        assert [(one.name, one.now) for one in self.sheet.fields] == before
        with self._page.expect_response("**/respond/") as answer:
            self._page.locator("button[value=approve]").click()
        posted = parse_qs(answer.value.request.post_data, keep_blank_values=True)
        sent = {name: held for name, held in posted.items() if name.startswith(("payload", "answer"))}
        return sent, re.findall('#error-([^"]+)"', answer.value.text() if answer.value.status == 200 else "")


def test_what_any_form_shows_is_what_is_sent_and_recorded(server, cast, visit):
    page, outcomes = sit_down(visit, server, cast.reviewer), []

    @settings(max_examples=8, phases=[Phase.generate], report_multiple_bugs=False)
    @given(any_form.asks(), st.randoms(use_true_random=True))
    def holds(ask, chance):
        action = cast.agent.park(**ask)
        outcomes.append(any_form.fill_and_approve(chance, ask, action, InBrowser(page, action)))

    holds()
    assert any(outcomes)
    assert page.errors == []


def test_a_date_that_the_browser_cannot_read_is_an_error_even_after_a_reload(server, cast, agent, visit):
    schema = an_object(due=DATE, until=or_null(DATE), cc=or_null(EMAIL))
    payload = {"until": "2027-01-15", "cc": "ann@example.com"}
    action = agent.park(payload=payload, payload_schema=schema, editable=["payload"])
    page = sit_down(visit, server, cast.reviewer, action, locale="en-US")
    button(page, "Edit").click()
    field(page, "due").press_sequentially("04312027")
    field(page, "until").press_sequentially("043027")
    for _ in range(2):
        button(page, "Approve with edits").click()
        expect(field(page, "due")).to_have_accessible_description(re.compile("no such day"))
        expect(field(page, "until")).to_have_accessible_description(re.compile("four digits"))
        page.reload()
    button(page, "Reset due").click()
    field(page, "due").press_sequentially("04")
    expect(field(page, "due")).to_have_accessible_description(re.compile("not complete"))
    button(page, "Reset due").click()
    for name in ("until", "cc"):
        field(page, name).fill("")
        expect(field(page, f"{name}, when blank").locator(":checked")).to_have_text("null")
        expect(field(page, f"{name}, when blank")).to_be_visible()
    button(page, "Approve with edits").click()
    assert decision(agent, action)["final_payload"] == {"until": None, "cc": None}
    assert page.errors == []


def test_digits_choose_among_several_and_one_answer_leaves_the_other_errors(server, cast, agent, visit):
    days = {"type": "array", "items": {"enum": ["Mon", "Tue", "Wed"]}}
    schema = an_object(["days", "by", "to"], days=days, by={"enum": ["DHL", "UPS"]}, to=EMAIL)
    action = agent.park(**QUESTION | {"answer_schema": schema})
    page = sit_down(visit, server, cast.reviewer, action)
    for key in "1232":
        page.keyboard.press(key)
    button(page, "Send answer").click()
    expect(page.get_by_text("This is required.")).to_have_count(2)
    field(page, "to").fill("ann@example.com")
    expect(page.get_by_text("This is required.")).to_have_count(1)
    page.keyboard.press("Escape")
    page.keyboard.press("5")
    expect(page.get_by_text("This is required.")).to_have_count(0)
    button(page, "Send answer").click()
    assert decision(agent, action)["answer"] == {"days": ["Mon", "Wed"], "by": "UPS", "to": "ann@example.com"}


def test_the_longest_preview_can_be_edited(server, cast, agent, visit):
    body = "word " * (limits.PREVIEW_BYTES // 5)
    action = agent.park(preview=body)
    page = sit_down(visit, server, cast.reviewer, action)
    # Either way of finding the direction takes Chromium quadratic time, and froze the tab.
    for text in (page.locator("#preview"), page.locator(".r-preview .r-block")):
        assert text.get_attribute("dir") is None
        expect(text).not_to_have_css("unicode-bidi", "plaintext")
    button(page, "Edit").click()
    page.locator("#preview").press("Control+Home")
    page.keyboard.type("!")
    page.locator("button[value=approve]").click()
    assert decision(agent, action)["final_preview"]["body"] == f"!{body}"
