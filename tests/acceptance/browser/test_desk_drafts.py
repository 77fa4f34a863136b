"""A draft belongs to one person, action and revision. Nothing typed is lost, or shown to another."""

import pytest
from playwright.sync_api import expect

from tests.acceptance.browser.desk import QUESTION, TWO_APPROVALS, button, field, sit_down
from tests.acceptance.browser.test_desk_editing import sign_in
from tests.harness.cast import set_policies
from tests.harness.waits import eventually
from tests.integration.web.review.test_fields import an_object

pytestmark = pytest.mark.one_database


def draft(page, amount="100"):
    button(page, "Edit").click()
    field(page, "amount").fill(amount)
    field(page, "Comment").fill("Private")


def stored(page):
    return page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_a_tick_follows_its_item_or_is_dropped_with_a_word(server, cast, agent, visit):
    set_policies(TWO_APPROVALS)
    action = agent.park(kind="wire.send", payload={"to": ["a", "b", "c", "d"]}, editable=["payload"])
    page = sit_down(visit, server, cast.reviewer, action)
    button(page, "Edit").click()
    field(page, "Remove").nth(0).check()
    field(page, "Remove").nth(1).check()
    server.api(cast.teammate).approve(action, edited={"payload.to": ["b", "c", "d"]})
    button(page, "Show it as it is now").click()
    expect(page.locator("#kept-apart li")).to_have_text(["to: remove a", "to: remove b"])
    expect(button(page, "Approve")).to_be_enabled()
    button(page, "Use them").click()
    expect(page.locator("#left-over li")).to_have_text(["to: remove a"])
    button(page, "Approve with edits").click()
    expect(page.get_by_text("1 of 2 approvals: reviewer")).to_be_visible()
    assert agent.action(action)["proposed"]["payload"] == {"to": ["c", "d"]}
    assert page.errors == []


def test_a_drafted_answer_is_kept_apart_from_a_colleagues(server, cast, agent, visit):
    set_policies(TWO_APPROVALS)
    schema = an_object(name={"type": "string"}, seats={"type": "integer"})
    action = agent.park(**QUESTION | {"kind": "wire.ask", "answer_schema": schema})
    page = sit_down(visit, server, cast.reviewer, action)
    field(page, "name").fill("Mine")
    server.api(cast.teammate).approve(action, answer={"name": "Theirs", "seats": 4})
    button(page, "Show it as it is now").click()
    expect(page.get_by_text("filled in as teammate answered")).to_be_visible()
    expect(field(page, "name")).to_have_value("Theirs")
    button(page, "Discard").click()
    expect(page.locator("#kept-apart")).to_be_hidden()
    button(page, "Undo").click()
    expect(page.locator("#kept-apart li")).to_have_text(["name: Mine"])
    button(page, "Use them").click()
    expect(page.get_by_text("filled in as teammate answered")).to_be_hidden()
    expect(page.get_by_text("you would approve it with these changes")).to_be_hidden()
    button(page, "Send answer").click()
    expect(page.get_by_text("1 of 2 approvals: reviewer")).to_be_visible()
    assert agent.action(action)["proposed"]["answer"] == {"name": "Mine"}


def test_two_tabs_share_a_draft_which_survives_discard_and_goes_with_a_request(server, cast, agent, visit):
    action = agent.park()
    one = sit_down(visit, server, cast.reviewer, action)
    other = one.context.new_page()
    other.goto(one.url)
    draft(one)
    expect(field(other, "amount")).to_have_value("100")
    expect(field(other, "Comment")).to_have_value("Private")
    field(other, "Comment").fill("Too much")
    expect(field(one, "Comment")).to_have_value("Too much")
    button(one, "Discard").click()
    expect(button(one, "Approve")).to_be_visible()
    button(one, "Undo").click()
    one.reload()
    expect(field(one, "amount")).to_have_value("100")
    expect(one.get_by_text("Request changes adds your edits to the comment. Reject does not")).to_be_visible()

    # The other tab hears of the decision before this one has its reply.
    held = []
    one.route("**/respond/", lambda route: held.append((route, route.fetch())))
    button(one, "Request changes").click()
    expect(button(other, "Reject")).to_be_disabled()
    eventually(lambda: one.evaluate("true") and held)
    held[0][0].fulfill(response=held[0][1])
    expect(other.locator("#outdated")).to_contain_text("This has changed.")
    comment = agent.action(action, wait=20)["decision"]["comment"]
    assert comment == "Too much\n\nSuggested in the form:\npayload.amount: 249.5 → 100"
    assert one.errors == []


@pytest.mark.parametrize("path", ["/insights/", "/admin/"])
def test_signing_out_from_any_page_removes_the_drafts(server, cast, agent, visit, path):
    cast.admin.user.groups.set(cast.reviewer.user.groups.all())
    page = sit_down(visit, server, cast.admin, agent.park())
    draft(page)
    page.goto(path)
    assert "Private" in stored(page)
    if path == "/insights/":
        page.locator(".bar summary").click()
    button(page, "Sign out").click()
    expect(page.get_by_label("Username")).to_be_visible()
    assert "Private" not in stored(page)


def test_an_open_draft_goes_when_another_person_signs_in_from_a_second_tab(server, cast, agent, visit):
    first, teammate = visit(server, cast.reviewer), cast.teammate
    first.route_web_socket("**/live/", lambda _: None)  # so that no news from the server does it
    first.goto(f"/actions/{agent.park()['id']}/")
    expect(first.locator("body[data-live]")).to_be_attached()
    draft(first)
    second = first.context.new_page()
    second.goto("/login/")
    sign_in(second, teammate)
    expect(first.locator(".menu-name")).to_have_text("teammate")
    expect(field(first, "Comment")).to_be_empty()
    assert "Private" not in stored(first)


def test_a_draft_that_the_first_release_stored_is_restored(server, cast, agent, visit):
    action = agent.park()
    page = sit_down(visit, server, cast.reviewer, action)
    fields = {"comment": ["Kept"], "preview": ["Refund less."]}
    page.evaluate(
        "([key, fields]) => (localStorage[key] = JSON.stringify({fields, revision: '0', at: Date.now()}))",
        [f"hitl:/:{cast.reviewer.user.pk}:draft:{action['id']}", fields],
    )
    page.reload()
    expect(field(page, "Comment")).to_have_value("Kept")
    expect(field(page, "Preview")).to_have_value("Refund less.")
