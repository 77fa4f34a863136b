"""Giving a standing approval and taking it back, and a pause on an open desk."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.config import pauses
from approvals.domain.actors import COMMAND_LINE
from approvals.models import StandingApproval
from tests.acceptance.browser.desk import button, field, hold, lose_reply, press, row, sit_down, statuses
from tests.acceptance.browser.test_desk_look import SIDEWAYS, WCAG
from tests.harness.cast import set_policies

pytestmark = pytest.mark.one_database

POLICIES = """
policy = [
  { name = "Checked", kind = "checked", decide = "approve", spot_check = 0.5 },
  { name = "Refunds", standing = { longest = "8h", vary = ["payload.amount"] } },
]
"""
OPEN, CONFIRM = "Approve, and the like of it…", "Approve this and those"


def inspect(page):
    assert Axe().run(page, options=WCAG).response["violations"] == []
    assert page.evaluate(SIDEWAYS) == page.errors == []


def test_granting_seeing_what_it_covers_and_revoking(server, cast, agent, visit):
    set_policies(POLICIES)
    page = sit_down(visit, server, cast.reviewer, agent.park(session="chat"))
    press(page, "e")
    field(page, "amount").fill("100")
    field(page, "Comment").fill("Small ones are fine")
    button(page, OPEN).click()
    sentence = page.locator(".coverage")
    expect(sentence).to_contain_text("payload.amount can be from 0 to 100.")

    with hold(page, "**/offer/") as held:
        field(page, "How many times").fill("3")
    expect(button(page, CONFIRM)).to_be_disabled()
    held[0].continue_()
    expect(sentence).to_contain_text("up to 3 later actions")
    press(page, "Enter", "Control+Enter")
    inspect(page)

    page.reload()
    button(page, OPEN).click()
    expect(sentence).to_contain_text("up to 3 later actions")
    assert statuses() == ["pending"]
    lose_reply(page, "**/respond/")
    button(page, CONFIRM).press("Enter")
    expect(page.get_by_text("Recorded, although the reply was lost")).to_be_visible()
    expect(page.locator("#timeline")).to_contain_text("Small ones are fine")
    page.errors.clear()

    covered = agent.park(session="chat", title="Covered", payload={"order": 1042, "amount": 7})
    page.goto(f"/actions/{covered['id']}/?view=history")
    expect(row(page, "Covered")).to_contain_text("Pre-approved by reviewer")
    page.get_by_role("link", name="Standing approvals").click()
    expect(page.locator(".standing")).to_contain_text("1 of 3")
    expect(page.get_by_role("link", name="Covered")).to_be_visible()
    page.set_viewport_size({"width": 375, "height": 700})
    inspect(page)
    button(page, "Revoke").click()
    expect(page.get_by_text("None is live.")).to_be_visible()
    assert agent.park(session="chat", payload={"order": 1042, "amount": 7})["status"] == "pending"


def test_the_keys_approve_only_this_one_after_the_dialog_was_left(server, cast, agent, visit):
    set_policies(POLICIES)
    action = agent.park(session="chat")
    page = sit_down(visit, server, cast.reviewer, action)
    button(page, OPEN).press("Enter")
    expect(button(page, CONFIRM)).to_be_enabled()
    press(page, "Enter", "Control+Enter", "a", "Enter", "r", "Enter", "Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert statuses() == ["pending"]
    press(page, "a", "Enter")
    assert agent.action(action, wait=20)["status"] == "approved"
    assert not StandingApproval.objects.exists()


def test_a_pause_and_a_suspension_come_and_go_without_a_reload(server, cast, agent, reviewer, visit):
    set_policies(POLICIES)
    action, check = agent.park(title="Open"), agent.park(kind="checked", title="Sampled")
    page, admin = sit_down(visit, server, cast.reviewer, action), sit_down(visit, server, cast.admin)

    def send(verb):
        """From this process, as a command would."""
        getattr(pauses, verb)("billing-bot", actor=COMMAND_LINE)

    send("pause")
    expect(page.locator("#stops")).to_contain_text("billing-bot is paused")
    expect(row(page, "Open")).to_contain_text("Paused")
    expect(button(page, "Approve")).to_be_disabled()
    expect(button(page, "Reject")).to_be_enabled()
    reviewer.reject(check)
    expect(admin.locator("#stops").get_by_role("link", name="Sampled")).to_be_visible()
    inspect(admin)

    send("resume")
    expect(page.locator("#stops")).to_be_empty()
    expect(button(page, "Approve")).to_be_enabled()

    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    send("pause")
    page.context.set_offline(False)
    expect(page.locator("#stops")).to_contain_text("billing-bot is paused")
    expect(button(page, "Approve")).to_be_disabled()
