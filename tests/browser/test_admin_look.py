import pytest
from axe_playwright_python.sync_playwright import Axe

from approvals.admin.base import url_of
from approvals.models import Event, Policy
from tests.harness.api import an_ask
from tests.harness.cast import set_policies

pytestmark = pytest.mark.one_database

FITS = "[...document.querySelectorAll('main, .results')].every(one => one.scrollWidth <= one.clientWidth)"
AXE = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"],
    "resultTypes": ["violations"],
    "preload": False,
}
POLICIES = """
[[policy]]
name = "Large refunds"
when = [{ path = "payload.amount", op = "gte", value = 100 }]
escalate = [{ team = "Leads", timeout = "2h" }]
"""


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (375, "dark")])
def test_our_pages_keep_to_the_content_policy_fit_the_screen_and_pass_axe(server, cast, visit, width, scheme):
    set_policies(POLICIES)
    run = cast.agent.park_run(an_ask(title="A title with no place to break: " + "x" * 200))
    action = cast.reviewer.approve(
        run.actions.get(), edited={"payload.amount": 140}, comment="Less shipping."
    )
    rows = [Policy.objects.get(), action, run, Event.objects.get(type="policy.created")]
    lists = ["", "approvals/policy/", "policy-tester/", "approvals/event/", "waiting-runs/"]
    if width == 375:  # Django's own lists and widgets, once: they are at their worst on a phone
        lists += ["auth/user/", "approvals/key/add/"]
        rows.append(cast.reviewer.user.groups.get())
    page = visit(server, cast.admin, "/admin/", width=width, color_scheme=scheme)
    for path in [*(f"/admin/{one}" for one in lists), *map(url_of, rows), url_of(action, "reroute")]:
        assert page.goto(path).ok
        assert page.evaluate(FITS), path
        assert page.errors == [], path
        found = Axe().run(page, options=AXE)
        assert found.violations_count == 0, f"{path}\n{found.generate_report()}"
