"""Choosing and then editing, from the client's one line to the answer that it returns."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from hitl_client import Choice, Client
from tests.acceptance.browser.desk import button, lose_reply, press, sit_down
from tests.acceptance.browser.test_desk_look import SIDEWAYS, WCAG
from tests.acceptance.sdk.support import pending

pytestmark = pytest.mark.one_database

DRAFTS = {
    "Formal": "Dear Ms Duarte,\r\n\r\nYour refund is on its way. \r\n",
    "Warm": "Hi Ines,\r\nso sorry!\u200b ",
    "Voucher": {"code": "x" * 300, "amount": 25, "lines": [{"sku": "LAMP", "qty": 1}]},
}


def test_one_draft_is_picked_and_edited_and_only_that_reaches_the_agent(server, cast, reviewer, visit):
    def radio(name):
        return page.get_by_role("radio", name=name)

    def box(name):
        return page.get_by_role("textbox", name=name, exact=True)

    def corners():
        return [card.bounding_box() for card in page.locator(".choice").all()]

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(Client(server.url, cast.agent.key).choose, "Which reply?", DRAFTS, timeout=90)
        page = sit_down(visit, server, cast.reviewer, pending(reviewer), width=1280)
        assert len({corner["y"] for corner in corners()}) == 1

        # Nothing is picked, and so there is nothing to type in or to send.
        expect(page.locator(".choices").get_by_role("textbox")).to_have_count(0)
        press(page, "a", "Enter")
        expect(page.get_by_role("radiogroup")).to_have_accessible_description(
            "Pick one. You can then edit it. Pick one of the choices."
        )

        press(page, "3")
        box("amount").fill("lots")
        button(page, "Send answer").click()
        expect(box("amount")).to_have_accessible_description("Enter a number, such as 12 or 12.5.")
        assert Axe().run(page, options=WCAG).response["violations"] == []

        page.get_by_text("Your refund is on its way.").first.click()
        expect(radio("Formal")).to_be_checked()
        press(page, "ArrowRight", "e", "Control+Home")
        expect(box("Warm")).to_be_focused()
        page.keyboard.type("Oh! ")
        expect(page.locator(".choice-value .r-mark")).to_be_visible()

        press(page, "Escape", "1")
        expect(box("Warm")).to_be_hidden()
        expect(page.get_by_text("Your edits are kept").filter(visible=True)).to_have_count(2)
        button(page, "Start again").click()
        expect(page.locator("#picked")).to_have_text("Nothing is picked yet.")
        button(page, "Undo").click()

        page.set_viewport_size({"width": 375, "height": 700})
        page.reload()
        expect(page.locator("#picked")).to_have_text("Your answer is “Formal”.")
        radio("Voucher").check()
        expect(box("amount")).to_have_value("lots")
        assert len({corner["x"] for corner in corners()}) == 1
        assert page.evaluate(SIDEWAYS) == page.errors == []
        radio("Warm").check()
        expect(page.locator("#picked")).to_have_text("Your answer is “Warm”, with your edits.")

        lose_reply(page, "**/respond/")
        with page.expect_request("**/respond/") as sent:
            press(page, "Control+Enter")
        decision = waiting.result()

    assert {name for name in sent.value.post_data_json if name.startswith("answer")} == {
        "answer",
        "answer-c1",
    }
    assert (decision.answer, decision.choice) == (f"Oh! {DRAFTS['Warm']}", Choice(index=1, title="Warm"))
    expect(page.locator("#outcome")).to_contain_text("The answer is “Warm”, with edits.")
