import pytest
from axe_playwright_python.sync_playwright import Axe

from approvals.web.accounts import first_admin, invitations
from tests.acceptance.browser.test_admin_look import AXE
from tests.harness.cast import PASSWORD

_CONTRAST = "async () => (await axe.run({runOnly: ['color-contrast'], preload: false})).violations"


def assert_sound_with_mistakes(page):
    for field in page.locator(".card input:visible:not([type=email])").all():
        field.fill("x")
    page.locator(".card button").click()
    page.wait_for_selector(".errorlist, .notice.error")
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    found = Axe().run(page, options=AXE)
    assert found.violations_count == 0, f"{page.url}\n{found.generate_report()}"
    page.emulate_media(color_scheme="dark")  # which changes only colours
    page.wait_for_function("() => !document.getAnimations().length")
    assert page.evaluate(_CONTRAST) == [], page.url
    page.emulate_media(color_scheme="light")


@pytest.mark.one_database
def test_each_form_fits_a_phone_and_passes_axe_in_both_themes(server, cast, visit):
    page = visit(server, None, "/" + first_admin.link().split("/", 3)[3], width=375)
    assert_sound_with_mistakes(page)
    for path in (invitations.link_for(cast.reviewer.user).split("/", 3)[3], "login/?next=/password/"):
        page.goto(f"/{path}")
        assert_sound_with_mistakes(page)
    page.get_by_label("Username").fill(cast.reviewer.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{server.url}/password/")
    assert_sound_with_mistakes(page)
    assert page.errors == []
