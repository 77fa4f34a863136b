from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.config import policy_file
from approvals.reads import queries
from tests.acceptance.browser.test_desk_look import SIDEWAYS, WCAG
from tests.harness.cast import set_policies

POLICIES = """
[[policy]]
name = "Large"
when = [{ path = "payload.amount", op = "gte", value = 500 }]
approvals = 2
[[policy]]
name = "Refunds"
kind = "refund.*"
timeout = "30m"
escalate = [{ team = "Leads", timeout = "2h" }]
"""


def refund(number, **changes):
    odd = {"a.b": ["x, y", " z"][number % 2], "tags": ["late"], "notify": bool(number % 2)}
    return {"order": 1000 + number, "amount": 20.25 + number, **odd, **changes}


def test_an_admin_saves_a_draft_and_the_next_action_is_a_spot_check(server, cast, visit):
    set_policies(POLICIES)
    assert cast.lead  # or the form would stop to warn of an empty team
    for number in range(20):
        cast.reviewer.approve(cast.agent.park(payload=refund(number)))
    page = visit(server, cast.admin, "/insights/", width=375)
    page.get_by_role("link", name="Draft a policy").click()
    expect(page.get_by_text("They would approve none that a person rejected or edited.")).to_be_visible()
    assert Axe().run(page, options=WCAG).response["violations"] == []
    assert page.evaluate(SIDEWAYS) == []
    page.get_by_text("For a policy file").click()
    [shown] = policy_file.read(page.locator("details .r-block").inner_text().encode())

    page.get_by_role("link", name="Open it in the policy form").click()
    assert len(queries.published_rules()) == 2
    page.get_by_role("button", name="Save", exact=True).click()
    page.wait_for_url("**/admin/approvals/policy/")

    large, saved, refunds = queries.published_rules()
    assert (large.name, refunds.name) == ("Large", "Refunds")
    assert policy_file.write([saved]) == policy_file.write([shown])
    assert cast.agent.park(payload=refund(1, order=5000)).review_reason == "spot_check"
    assert cast.agent.park(payload=refund(1, amount=40)).rule.name == "Refunds"
    page.goto("/insights/")
    expect(page.locator('[data-label="Checks waiting"]')).to_have_text("1")
    assert Axe().run(page, options=WCAG).response["violations"] == []
    assert (page.evaluate(SIDEWAYS), page.errors) == ([], [])
