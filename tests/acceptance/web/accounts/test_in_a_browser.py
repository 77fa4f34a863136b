"""What only a real browser does: send a form twice, and withhold its origin."""

import re
from contextlib import nullcontext

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from approvals.web.accounts import first_admin, invitations
from tests.harness.cast import PASSWORD

pytestmark = pytest.mark.one_database
NEW = "a long and rare phrase"


def path_of(link):
    return "/" + link.split("/", 3)[3]


def click_twice(page, button):
    """The second click comes once the first has left, and before its answer. Counts the forms sent."""
    sent = []
    page.route(
        "**/*", lambda route: sent.append(route) if route.request.method == "POST" else route.continue_()
    )
    box = page.get_by_role("button", name=button).bounding_box()
    # Playwright's own calls would wait for the navigation that is being held.
    mouse = page.context.new_cdp_session(page)
    for count in (1, 2):
        with page.expect_request(lambda request: request.method == "POST") if count == 1 else nullcontext():
            for kind in ("mousePressed", "mouseReleased"):
                click = {"type": kind, "button": "left", "clickCount": count}
                mouse.send("Input.dispatchMouseEvent", click | {"x": box["x"] + 9, "y": box["y"] + 9})
    with page.expect_navigation():
        sent[0].continue_()
    page.unroute("**/*")
    return len(sent)


def test_a_double_click_is_one_click_on_every_form_of_an_account(server, cast, visit):
    page = visit(server, None, path_of(first_admin.link()))
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    assert (click_twice(page, "Create admin"), page.url) == (1, f"{server.url}/")

    page.goto("/password/")
    for name, typed in [("old_password", PASSWORD), ("new_password1", NEW), ("new_password2", NEW)]:
        page.locator(f"[name={name}]").fill(typed)
    assert (click_twice(page, "Change password"), page.url) == (1, f"{server.url}/")

    page = visit(server, None, path_of(invitations.link_for(cast.reviewer.user)))
    page.get_by_label("Password").fill(NEW)
    assert (click_twice(page, "Save and sign in"), page.url) == (1, f"{server.url}/")
    assert [user.check_password(NEW) for user in User.objects.all()] == [True, True]


def test_forms_work_behind_a_proxy_that_adds_no_referrer(server, cast, visit):
    def add_header(route):
        if route.request.method == "POST":
            return route.continue_()
        response = route.fetch(max_redirects=0)
        return route.fulfill(response=response, headers=response.headers | {"referrer-policy": "no-referrer"})

    page = visit(server, None, "/login/")
    page.route(re.compile("(?<!static)/(login|admin)/"), add_header)
    page.goto("/login/")
    page.get_by_label("Username").fill(cast.admin.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    expect(page).to_have_url(f"{server.url}/")

    page.goto("/admin/auth/group/add/")
    page.get_by_label("Name:").fill("Support")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("was added successfully")).to_be_visible()
