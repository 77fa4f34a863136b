import pytest
from playwright.sync_api import expect

from approvals.models import Key
from approvals.web.admin.base import url_of
from tests.harness.waits import eventually

pytestmark = pytest.mark.one_database


def test_an_admin_goes_from_an_empty_list_to_a_policy_that_really_escalates(server, cast, agent, visit):
    lead = server.api(cast.lead)
    page = visit(server, cast.admin, "/admin/")
    page.get_by_role("link", name="Policies", exact=True).click()
    expect(page.get_by_text("There are no policies yet")).to_be_visible()

    page.get_by_role("link", name="Add policy").click()
    page.get_by_label("Name:").fill("Large refunds")
    page.get_by_label("Kind:").fill("refund.*")
    page.get_by_text("Add another Condition").click()
    condition = page.locator("#conditions-0")
    condition.get_by_label("Field").fill("payload.amount")
    condition.get_by_label("Test").select_option(label="is at least")
    condition.get_by_label("Value").fill("100")
    page.get_by_label("Timeout:", exact=True).fill("1s")
    page.get_by_text("Add another Escalation step").click()
    step = page.locator("#steps-0")
    step.get_by_label("Also send to").select_option(label="Leads")
    step.get_by_label("And wait").fill("2h")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Reviewers has no members who can decide.")
    page.get_by_label("Save it anyway").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("After 1 second it also goes to Leads; after a further 2 hours")).to_be_visible()

    action = agent.park()
    assert (action["policy"], action["teams"]) == ("Large refunds", ["Reviewers"])
    eventually(lambda: agent.action(action)["teams"] == ["Reviewers", "Leads"])
    assert lead.approve(action)["status"] == "approved"

    page.goto(f"/admin/approvals/action/{action['id']}/change/")
    expect(page.get_by_text("Escalated by Large refunds")).to_be_visible()
    assert page.errors == []


def test_one_form_issues_one_key_with_the_expiry_that_it_shows(server, cast, visit):
    page = visit(server, cast.admin, "/password/", timezone_id="America/Los_Angeles")  # it tells the zone
    page.goto(f"/admin/approvals/key/add/?agent={cast.agent.name}")
    expect(page.get_by_text("In America/Los_Angeles.")).to_be_visible()
    expiry, save = page.get_by_label("Expires at"), page.get_by_role("button", name="Save", exact=True)
    expiry.press_sequentially("0102")
    save.click()
    expect(expiry).to_be_focused()

    expiry.fill("2099-01-02T03:04")
    save.dblclick()
    expect(page.locator("#secret")).to_contain_text("hitl_")
    page.reload()
    expect(page.get_by_text("This form has already issued the key")).to_be_visible()

    page.goto(url_of(Key.objects.get()))
    expect(expiry).to_have_value("2099-01-02T03:04")
    assert Key.objects.get().expires_at.isoformat() == "2099-01-02T11:04:00+00:00"
    assert page.errors == []
