"""Passkeys in Chromium, with the virtual authenticator of its DevTools."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.models import Passkey
from tests.acceptance.browser.desk import button, expect_open, field, lose_reply, press
from tests.acceptance.browser.test_admin_look import AXE
from tests.harness.cast import PASSWORD, set_policies
from tests.harness.passkeys import POLICIES
from tests.harness.records import now, story
from tests.harness.waits import free_port
from tests.integration.audit.history import faults

pytestmark = pytest.mark.one_database


class Device:
    def __init__(self, page):
        self._devtools = page.context.new_cdp_session(page)
        self._devtools.send("WebAuthn.enable")
        abilities = dict.fromkeys(["hasResidentKey", "hasUserVerification", "isUserVerified"], True)
        options = {"protocol": "ctap2", "transport": "internal", **abilities}
        self._id = self._devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})

    def verifies(self, is_willing):
        """A browser gives the same error for a failed verification as for a cancelled prompt."""
        self._devtools.send("WebAuthn.setUserVerified", self._id | {"isUserVerified": is_willing})


def assert_accessible(page):
    found = Axe().run(page, options=AXE)
    assert found.violations_count == 0, found.generate_report()


def test_a_person_adds_one_signs_in_approves_an_edit_and_removes_it(start_server, cast, visit):
    port = free_port()
    home = f"http://localhost:{port}"
    server = start_server("--no-worker", port=port, env={"HITL_BASE_URL": home})
    set_policies(POLICIES)
    action, second = cast.agent.park(), cast.agent.park(title="Second")
    page = visit(server, cast.reviewer, "/passkeys/")
    device = Device(page)
    expect(page.get_by_text(f"Passkeys work only at {home}.")).to_be_visible()
    page.get_by_role("link", name="Open this page there").click()

    def give_password():
        field(page, "Username").fill("reviewer")
        field(page, "Password").fill(PASSWORD)
        button(page, "Sign in").click()
        expect(page.locator("h1")).to_have_text("Passkeys")

    give_password()
    page.goto(f"{home}/{action.page_path}")
    page.locator("#outcome").get_by_role("link", name="Add a passkey").click()
    field(page, "Name").fill("Laptop")
    button(page, "Add a passkey").click()
    expect_open(page, action.title)

    page.goto(f"{home}/passkeys/")  # a desk would find out by itself, and leave
    page.context.clear_cookies()
    page.goto(f"{home}/{action.page_path}")
    button(page, "Use a passkey").click()
    expect(page.locator("body[data-live]")).to_be_attached()
    expect_open(page, action.title)

    device.verifies(False)
    button(page, "Edit").click()
    field(page, "amount").fill("40")
    field(page, "Comment").fill("Only the postage")
    button(page, "Approve with edits").click()
    expect(page.locator("#feedback")).to_contain_text("cancelled, or timed out. Nothing was approved")
    expect(field(page, "amount")).to_have_value("40")
    assert story(action) == ["created"]

    device.verifies(True)
    press(page, "a", "Enter")
    expect_open(page, "Second")
    decided = now(action)
    assert (decided.current.payload["amount"], decided.decision.fields["comment"]) == (40, "Only the postage")

    assert page.errors == []
    lose_reply(page, "**/respond/")
    page.route("**/respond/", lambda route: route.continue_(), times=1)  # the first post only gets the prompt
    press(page, "a", "Enter")
    expect(page.locator("#toast")).to_contain_text("Recorded, although the reply was lost")
    expect(page.locator("#timeline")).to_contain_text("approved, with a passkey")
    assert story(second) == ["created", "approved"]

    page.goto(f"{home}/passkeys/")
    page.get_by_role("link", name="Sign in again").click()
    give_password()
    assert_accessible(page)
    field(page, "Name").fill("The same again")
    button(page, "Add a passkey").click()
    expect(page.get_by_role("alert")).to_contain_text("holds one of your passkeys already")
    button(page, "Remove Laptop").click()
    expect(page.get_by_text("“Laptop” is removed")).to_be_visible()

    assert (Passkey.objects.count(), faults()) == (0, [])
    assert "Traceback" not in server.output
