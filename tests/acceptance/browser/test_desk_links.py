"""The desk is one of several ways to an action. Between them it is decided once, and never by looking."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from playwright.sync_api import expect

from approvals.models import Event
from tests.acceptance.browser.desk import button, expect_open, sit_down
from tests.harness.receivers import Mailbox
from tests.harness.waits import at_once, eventually

pytestmark = pytest.mark.one_database


def test_twenty_decisions_at_once_by_page_api_and_bulk_make_one(server, cast, agent, visit):
    action = agent.park()
    path = f"/actions/{action['id']}"
    single = sit_down(visit, server, cast.reviewer, action)
    bulk = sit_down(visit, server, cast.teammate, path=f"/bulk/?id={action['id']}")
    held = []
    for page, url, name in [(single, "**/respond/", "Reject"), (bulk, "**/bulk/", "Approve 1")]:
        page.route(url, lambda route: held.append(route))
        button(page, name).click()
    eventually(lambda: bulk.evaluate("true") and len(held) == 2)  # a call lets Playwright deliver its events
    people = [server.api(cast.reviewer), server.api(cast.teammate)]

    def decide(number):
        person, verdict = people[number % 2], "approve" if number < 9 else "reject"
        if number % 3:
            return person.post(f"{path}/decision", json={"verdict": verdict, "comment": f"{number}"}).json()
        body = {"ids": [action["id"]], "verdict": verdict, "comment": f"{number}"}
        return person.ok("/actions/bulk-decision", **body)["results"][0]

    with ThreadPoolExecutor(1) as pool:
        answers = pool.submit(at_once, [partial(decide, number) for number in range(18)])
        for route in held:
            route.continue_()
        refusals = [answer["message"] for answer in answers.result() if answer.get("error")]

    decided = agent.action(action)
    outcome = f"{decided['status']} by {decided['decision']['decided_by']['name']}."
    came_from_a_page = not decided["decision"]["comment"]
    assert refusals == [f"This action was already {outcome}"] * (17 + came_from_a_page)
    expect(single.locator("#outcome")).to_contain_text(outcome, ignore_case=True)
    bulk_won = came_from_a_page and decided["status"] == "approved"
    expect(bulk.locator("[data-report]")).to_contain_text("You approved 1 of 1" if bulk_won else outcome)

    claims = at_once([lambda: agent.post(f"{path}/claim").status_code] * 2)
    assert sorted(claims) == [200 if decided["status"] == "approved" else 409, 409]
    assert Event.objects.filter(type__in=["action.approved", "action.rejected"]).count() == 1


def test_a_mail_scanner_decides_nothing_even_with_the_reviewers_sign_in(start_server, cast, visit):
    with Mailbox() as box:
        server = start_server(env={"HITL_EMAIL_URL": box.url, "HITL_EMAIL_FROM": "gate@example.com"})
        agent, reviewer = server.api(cast.agent), cast.reviewer  # who must exist to be told
        action = agent.park()
        mail = box.wait_for()[0]
    links = {
        link for part in mail.iter_parts() for link in re.findall(r'http://[^\s"<]+', part.get_content())
    }
    assert action["inbox_url"] in links
    assert all(link.startswith(f"{server.url}/") for link in links)
    events = Event.objects.filter(type__startswith="action.")
    before = events.count()

    page = sit_down(visit, server, reviewer, action)
    expect_open(page, action["title"])
    forms = [f"{action['inbox_url']}respond/", f"{server.url}/bulk/"]
    for link in [*links, *(f"{form}?intent=approve&revision=0&id={action['id']}" for form in forms)]:
        for method in ("GET", "HEAD"):
            assert page.request.fetch(link, method=method).status == (405 if "respond" in link else 200)
    assert (agent.action(action)["status"], events.count()) == ("pending", before)
