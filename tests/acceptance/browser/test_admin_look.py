import pytest
from axe_playwright_python.sync_playwright import Axe

from approvals.models import Channel, Event, Policy
from approvals.web.admin.base import url_of
from tests.harness.api import an_ask
from tests.harness.cast import Bot, Person, set_policies
from tests.harness.receivers import Receiver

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


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


def test_no_list_loses_a_column_on_a_laptop_nor_insights_on_a_phone(server, cast, visit, receiver):
    person = Person("maximiliane.oberhauser.featherstonehaugh", "Reviewers", "Customer Support Escalations")
    agent = Bot("customer_support_refund_agent_production")
    assert person.key != agent.key
    team = person.user.groups.first()
    Channel.objects.create(team=team, name="#" + "support" * 6, url=receiver.url.replace("http", "json"))
    ask = an_ask(kind="customer_support.refunds.issue_partial_refund", callback_url=receiver.url)
    person.approve(agent.park_run(ask, version="2027.01.04-abcdef0").actions.get())

    page = visit(server, cast.admin, "/admin/", width=1280)
    for path in page.locator(".sections li div > a").evaluate_all("links => links.map(one => one.href)"):
        page.goto(path)
        assert page.evaluate(FITS), path
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto("/insights/")
    assert page.locator(".insights-table").count() == 3
    assert page.evaluate(FITS.replace(".results", ".insights-table"))
