"""What the desk says of limits, spot checks, suspensions and pauses."""

import re

import pytest

from approvals.config import pauses, policy_states
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Agent
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.records import now
from tests.integration.audit.history import Moves, actions_of
from tests.integration.web.review.forms import HTMX, Form, text_of
from tests.integration.web.review.test_attention import offered, page, wait  # noqa: F401

pytestmark = pytest.mark.slow

POLICIES = """
policy = [
  { name = "Checked", kind = "checked", decide = "approve", spot_check = 0.5 },
  { name = "L", kind = "limited", decide = "approve", limit = { per = "1h", total = 1, of = "title" } },
  { name = "Free", kind = "free", decide = "approve" },
  { name = "Quick", kind = "quick", timeout = "1m" },
]
"""


@pytest.fixture
def do(cast):
    set_policies(POLICIES)
    return Moves(cast)


def pause():
    pauses.pause("billing-bot", actor=COMMAND_LINE)


def resume():
    pauses.resume("billing-bot", actor=COMMAND_LINE)


def rows(client):
    return text_of(client.get("/rows/").text)


def test_a_spot_check_says_that_it_would_suspend_its_policy_and_then_that_it_did(desk, client_of, cast, do):
    admin, limited = client_of(cast.admin), cast.agent.park(kind="limited")
    first, second = cast.agent.park(kind="checked"), cast.agent.park(kind="checked")
    assert "did not fit within the limit" in page(desk, limited)
    assert re.findall("Outside the limit|Spot check", rows(desk)) == [
        "Outside the limit",
        *["Spot check"] * 2,
    ]
    form = Form(desk, first)
    assert "that suspends the policy “Checked”" in form.html
    form["amount"] = "1"
    assert "is now suspended" in form.press("approve")["HX-Trigger"]
    assert "suspended" not in Form(desk, second).press("reject")["HX-Trigger"]
    assert "This spot check suspended the policy “Checked”" in page(desk, first)
    assert "was suspended when this arrived" in page(desk, cast.agent.park(kind="checked"))

    assert "is suspended" not in rows(desk)
    assert re.search(
        f'“Checked” is suspended.*?href="/{first.page_path}"', admin.get("/rows/").text, re.DOTALL
    )
    policy_states.resume("Checked", actor=COMMAND_LINE)
    assert "is suspended" not in rows(admin)


def test_a_spot_check_is_not_approved_in_bulk_and_its_rejection_is_announced(desk, cast, do):
    check, plain = cast.agent.park(kind="checked"), cast.agent.park()
    ids = {"id": [check.id, plain.id]}
    listed = text_of(desk.get("/bulk/", ids, headers=HTMX).text)
    assert ("Approve 1" in listed, "Rejecting it suspends its policy" in listed) == (True, True)
    desk.post("/bulk/", ids | {"intent": "approve"})
    assert (now(check).status, now(plain).status) == ("pending", "approved")
    assert "suspended the policy “Checked”" in desk.post("/bulk/", ids | {"intent": "reject"}).text


def test_what_a_bulk_list_left_out_for_a_pause_stays_out_when_the_pause_ends(desk, cast):
    held, free = cast.agent.park(), cast.other_agent.park()
    pause()
    listed = desk.get("/bulk/", {"id": [held.id, free.id]}, headers=HTMX).text
    resume()
    left_out = re.findall(r'name="left_out" value="([\w-]+)"', listed)
    desk.post("/bulk/", {"id": [held.id, free.id], "left_out": left_out, "intent": "approve"})
    assert (now(held).status, now(free).status) == ("pending", "approved")


def test_a_pause_takes_away_approve_and_the_countdown_but_not_the_agents_limit(desk, cast, do, wait):  # noqa: F811
    quick, hurried = cast.agent.park(kind="quick"), cast.agent.park(kind="quick", expires_in=600)
    pause()
    for _ in ("running", "held"):
        assert offered(desk, quick) == {"reject", "changes"}
        assert "billing-bot is paused" in page(desk, quick)
        assert "If nobody answers" not in page(desk, quick) + page(desk, hurried)
        assert ("still binds" in page(desk, quick), "still binds" in page(desk, hurried)) == (False, True)
        listed = desk.get("/rows/").text
        assert re.findall('datetime="(.*?)"', listed) == [hurried.worthless_at.isoformat()]
        assert "billing-bot is paused, by" in text_of(listed)
        wait(100)
    resume()
    wait(0)
    assert "approve" in offered(desk, quick)
    assert "If nobody answers" in page(desk, quick)
    assert "aused" not in rows(desk)

    Agent.objects.update(is_active=False)
    assert (offered(desk, quick), "is inactive" in page(desk, quick)) == ({"reject", "changes"}, True)


def test_an_action_that_came_in_a_pause_says_so_afterwards(desk, do):
    run = do.ready()
    claim_id = do.resume(run)
    pause()
    do.park_again(run, claim_id, an_ask(kind="free"))
    resume()
    assert "Came in a pause" in rows(desk)
    assert "it arrived while its agent was paused" in page(desk, actions_of(now(run))[-1])


def test_a_stalled_run_names_the_pause_that_it_met_and_no_other(desk, do, wait):  # noqa: F811
    met, unknown = do.ready(), do.approved()
    do.resume(met, lease_s=10)
    do.claim(unknown, lease_s=10)
    pause()
    wait(11)
    assert "retry" not in offered(desk, met) | offered(desk, unknown)
    resume()
    wait(1)
    spared = do.ready()
    do.resume(spared, lease_s=10)
    wait(11)
    pause()
    resume()
    assert "retry" in offered(desk, met) & offered(desk, unknown)
    assert re.search("paused billing-bot, from .* until", text_of(page(desk, met)))
    assert (now(spared).status, "paused" in page(desk, spared)) == ("stalled", False)
