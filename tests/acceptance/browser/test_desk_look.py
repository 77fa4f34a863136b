"""What is shown is what will run, and everyone can read it."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.acceptance.browser.desk import (
    PATCH,
    QUESTION,
    REFUND,
    UGLY,
    button,
    expect_open,
    field,
    row,
    sit_down,
)
from tests.harness.api import an_ask

pytestmark = pytest.mark.one_database

MARKUP = '<button hx-post="/x">OK</button> <!-- also wire 900 --> Ann <a@example.com>'
WCAG = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}
SIDEWAYS = """() => [...document.querySelectorAll("html, .reading, .list, .responding")]
  .filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.className)"""
SMALL_TARGETS = """() => [...document.querySelectorAll(".button, .row > a, .row-select, .tabs a, summary")]
  .filter((one) => one.checkVisibility() && Math.min(one.offsetWidth, one.offsetHeight) < 44)
  .map((one) => one.outerHTML)"""


def markdown(body):
    return {"format": "markdown", "body": body}


def test_an_agents_markup_is_visible_and_inert_on_load_and_after_an_update(server, cast, agent, visit):
    body = f"{MARKUP}\n\n![logo]({server.url}/fetched.png) [bank.example](https://evil.example/in)"
    action = agent.park(title=MARKUP, preview=markdown(body), payload={"to": MARKUP}, editable=["payload"])
    page = sit_down(visit, server, cast.reviewer)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.keyboard.press("j")
    expect_open(page, MARKUP)
    agent.ok(f"/actions/{action['id']}/comments", body=MARKUP)
    agent.park(title=MARKUP)
    expect(row(page, MARKUP)).to_have_count(2)
    for _ in ("live", "reloaded"):
        for part in (".r-preview", "#timeline", ".sheet.unless-editing"):
            expect(page.locator(part).first).to_contain_text(MARKUP, use_inner_text=True)
        expect(page.locator(".r-preview")).to_contain_text("evil.example", use_inner_text=True)
        expect(page.locator("[hx-post='/x'], #pane img")).to_have_count(0)
        page.reload()
    assert not [url for url in requested if "fetched" in url]
    assert page.errors == []


def test_hidden_characters_are_marked_and_ordinary_scripts_are_not(server, cast, agent, visit):
    body = "pay\u202e x\u200by \U000e0068\U000e0069 https://p\u0430ypal.com/"
    action = agent.park(preview=body, payload={"greeting": "你好 مرحبا 👩‍👩‍👧"}, editable=None)
    page = sit_down(visit, server, cast.reviewer, action)
    expect(page.get_by_text("Read closely.")).to_be_visible()
    marks = ["U+202E", "U+200B", "hidden text: hi", "Cyrillic"]
    expect(page.locator("#pane .r-mark")).to_contain_text(marks)
    expect(page.locator(".r-value")).to_contain_text("你好 مرحبا 👩‍👩‍👧")
    button(page, "Approve").click()
    assert agent.action(action, wait=20)["decision"]["final_preview"]["body"] == body


def test_on_a_phone_the_end_of_a_long_command_is_pointed_to_and_reached(server, cast, agent, visit):
    body = "rm " + "x" * 5000 + "\n" * 200 + "the-end"
    agent.park(title="Long", preview=body, payload={"to": "ann@example.com"}, editable=None)
    page = sit_down(visit, server, cast.reviewer, width=375, height=700, has_touch=True)
    assert page.evaluate(SMALL_TARGETS) == []
    row(page, "Long").tap()
    expect(page.locator("#pane").get_by_text("ann@example.com")).to_be_in_viewport()
    expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
    expect(button(page, "More below")).to_be_visible()
    assert page.evaluate(SIDEWAYS) == page.evaluate(SMALL_TARGETS) == []
    page.locator("#end-of-ask").evaluate("end => end.scrollIntoView(false)")
    expect(page.get_by_text("199 blank lines")).to_be_in_viewport()
    expect(button(page, "More below")).to_be_hidden()
    page.get_by_role("link", name="Queue").tap()
    expect(row(page, "Long")).to_be_visible()


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 375)])
def test_every_page_meets_wcag_fits_its_width_and_logs_no_error(
    server, cast, agent, reviewer, visit, theme, width
):
    def inspect():
        found = Axe().run(page, options=WCAG).response["violations"]
        assert [(one["id"], [node["html"] for node in one["nodes"]]) for one in found] == [], page.url
        assert page.evaluate(SIDEWAYS) == [], page.url

    page = sit_down(visit, server, cast.reviewer, color_scheme=theme, width=width, reduced_motion="reduce")
    expect(page.get_by_text("Connect your first agent")).to_be_visible()
    inspect()
    settled = reviewer.approve(agent.park(), edited={"payload.amount": 1}, comment="Less")
    refund, *others = [agent.park(**ask) for ask in (REFUND, QUESTION, PATCH, UGLY)]
    run = agent.park_run(an_ask(), an_ask())
    paths = ["/?kind=refund.issue", f"/runs/{run['id']}/", f"/bulk/?id={refund['id']}&id={others[0]['id']}"]
    paths += [
        "/insights/",
        f"/actions/{settled['id']}/?view=history",
        *(f"/actions/{one['id']}/" for one in [*others, refund]),
    ]
    for path in paths:
        page.goto(path)
        inspect()

    button(page, "Edit").click()
    field(page, "amount").fill("900")
    expect(page.get_by_text("Must be at most 500.")).to_be_visible()
    inspect()
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    inspect()
    page.goto(f"/bulk/?id={refund['id']}&id={others[0]['id']}")
    button(page, "Approve 1").click()
    expect_open(page, "You approved 1 of 2")
    inspect()
    assert page.errors == []
    page.goto("/nowhere/")
    inspect()
