import html
import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from approvals import lifecycle
from approvals.config import policies, policy_file
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.inputs import Cancellation
from approvals.models import Policy
from tests.harness.cast import set_policies
from tests.integration.web.review.forms import text_of
from tests.integration.web.review.test_insights import row_of

POLICIES = """
[[policy]]
name = "Reads"
kind = "read"
decide = "approve"
[[policy]]
name = "Slow"
kind = "slow"
timeout = "1m"
on_timeout = "apply_recommendation"
[[policy]]
name = "Checked"
kind = "checked"
decide = "approve"
spot_check = 1
timeout = "1m"
on_timeout = "reject"
[[policy]]
name = "Restarts"
kind = "restart"
standing = { longest = "8h" }
"""
DRAFT = "/insights/?kind=refund.issue"


@pytest.fixture
def admin(client_of, cast):
    return client_of(cast.admin)


@pytest.fixture
def few_are_enough(monkeypatch):
    monkeypatch.setattr("approvals.web.review.insights.suggestions.ENOUGH_APPROVALS", 3)
    monkeypatch.setattr("approvals.domain.suggestions.drafts.ENOUGH_EXAMPLES", 2)


def approve_some(cast, count=3, *, agent=None, **fields):
    for _ in range(count):
        cast.reviewer.approve((agent or cast.agent).park(**fields))


def link_in(page, words):
    return html.unescape(re.search(f'href="([^"]*)">{words}', page)[1])


def offered(page):
    query = parse_qs(urlsplit(link_in(page, "Open it")).query)
    return *policy_file.read(query["draft"][0].encode()), query.get("before")


@pytest.mark.slow
def test_only_what_was_approved_at_once_was_spared(desk, cast, client_of, time_machine):
    set_policies(POLICIES)
    restart = {"kind": "restart", "session": "s", "title": "Restart it"}
    cast.reviewer.approve(cast.agent.park(**restart), standing={"for_s": 600, "uses": 5})
    for ask in (restart, restart, {"kind": "read"}):
        cast.agent.park(**ask)
    slow = cast.agent.park(kind="slow", recommendation={"verdict": "approve"})
    time_machine.move_to(slow.created_at + timedelta(minutes=2))
    lifecycle.sweep_due()
    slow.refresh_from_db()

    assert (slow.status, row_of(desk, "Slow")) == ("approved", {})
    assert [list(row_of(desk, name).values())[:2] for name in ("Reads", "Restarts")] == [
        ["1", "0"],
        ["0", "2"],
    ]
    assert [row_of(desk, "restart")[label] for label in ("People decided", "Policy approved")] == ["1", "2"]
    given = row_of(desk, "Restart it")
    assert (given["Prompts spared"], given["State"][:10]) == ("2", "Live until")
    time_machine.shift(600)
    assert row_of(desk, "Restart it")["State"] == "Its time ran out"
    assert "Restart" not in client_of(cast.outsider).get("/insights/").text


@pytest.mark.slow
def test_spot_checks_are_counted_by_how_they_went_and_follow_a_rename(desk, cast, client_of, time_machine):
    set_policies(POLICIES)
    time_machine.move_to(cast.agent.park(kind="checked").created_at + timedelta(minutes=2))
    lifecycle.sweep_due()
    passed, edited, rejected, withdrawn, _ = (cast.agent.park(kind="checked") for _ in range(5))
    cast.reviewer.approve(passed)
    lifecycle.cancel_action(actor=cast.agent.actor, action_id=withdrawn.id, cancellation=Cancellation())
    assert list(row_of(desk, "Checked").values()) == ["0", "0", "1", "0", "0", "2", "3"]

    cast.reviewer.approve(edited, edited={"payload.amount": 1})
    cast.reviewer.reject(rejected)
    cast.reviewer.approve(cast.agent.park(kind="checked"))  # asked because of the suspension
    Policy.objects.filter(name="Checked").update(name="Renamed")
    policies.publish(Policy.objects.get(name="Renamed"), actor=COMMAND_LINE)
    row = row_of(desk, "Renamed Suspended: see the spot check")
    assert list(row.values()) == ["0", "0", "1", "1", "1", "2", "1"]
    assert link_in(desk.get("/insights/").text, "Suspended") == f"/actions/{edited.id}/"
    assert "Renamed" not in client_of(cast.outsider).get("/insights/").text


@pytest.mark.usefixtures("few_are_enough")
class TestFindings:
    def test_spot_checks_are_no_grounds(self, admin, cast):
        set_policies(POLICIES)
        approve_some(cast, kind="checked")
        set_policies("policy = []")
        assert "Worth a look" not in admin.get("/insights/").text

    @pytest.mark.parametrize("now", ["approvals = 2", 'decide = "reject"', 'decide = "approve"'])
    def test_it_goes_when_one_person_is_no_longer_asked(self, admin, cast, now):
        approve_some(cast)
        assert "Draft a policy" in admin.get("/insights/").text
        set_policies(f'[[policy]]\nname = "Now"\n{now}')
        assert "Worth a look" not in admin.get("/insights/").text
        assert "No draft" in admin.get(DRAFT).text

    def test_questions_get_no_draft(self, admin, cast):
        for _ in range(3):
            cast.reviewer.approve(cast.agent.park(answer_schema={"type": "string"}), answer="Yes")
        assert "No draft" in admin.get(DRAFT).text

    def test_only_an_admin_gets_a_draft(self, desk, cast):
        approve_some(cast)
        page = desk.get("/insights/").text
        assert ("approved untouched" in page, "Draft a policy" in page) == (True, False)
        assert desk.get(DRAFT).status_code == 403

    def test_each_agent_gets_its_own_draft_until_it_is_saved(self, admin, cast):
        approve_some(cast, payload={"amount": 5})
        approve_some(cast, 2, agent=cast.other_agent, payload={"amount": 70})
        saved = []
        for agent, most in (("billing-bot", 5), ("other-bot", 70)):
            rule, before = offered(admin.get(DRAFT).text)
            assert (rule.agent, rule.when[-1].value, before) == (agent, most, None)
            saved.append(rule)
            policies.replace_all(saved, actor=COMMAND_LINE)
        assert "Worth a look" not in admin.get("/insights/").text

    def test_the_replay_is_of_the_draft_in_its_place_and_looks_further_back(self, admin, cast, time_machine):
        set_policies(
            """
            [[policy]]
            name = "Flagged"
            when = [{ path = "context.summary", op = "eq", value = "fraud" }]
            decide = "reject"
            [[policy]]
            name = "Refunds"
            """
        )
        usual = {"context": {"summary": "fine"}}
        refused = cast.agent.park(title="Long ago", **usual)
        cast.reviewer.reject(refused)
        time_machine.move_to(refused.created_at + timedelta(days=40))
        cast.agent.park(context={"summary": "fraud"})
        approve_some(cast, **usual)
        admin.force_login(cast.admin.user, backend="django.contrib.auth.backends.ModelBackend")
        page = admin.get(DRAFT).text
        assert offered(page)[1] == ["Refunds"]
        assert "Approved by the draft4 Approved in all4 Left to people0 Rejected1" in text_of(page)
        assert link_in(page, "<bdi[^>]*>Long ago") == f"/actions/{refused.id}/"

    def test_odd_names_and_huge_payloads_break_neither_page_nor_link(self, admin, cast):
        kind, key = '<i>&kind=*#"%', '<b>."'
        approve_some(cast, kind=kind, payload={key: "<u>&before=x", "n": 1}, editable=None)
        approve_some(
            cast, 2, kind=kind, payload={key: "<u>&before=x", "n": 9}, editable=None, preview="x" * 60_000
        )
        page = admin.get("/insights/" + link_in(admin.get("/insights/").text, "Draft a policy")).text
        assert not re.search("<[ibu]>", page)
        rule, before = offered(page)
        assert (rule.kind, before) == (kind.replace("*", "[*]"), None)
        assert [one.value for one in rule.when] == [["<u>&before=x"], [1]]
        assert "No draft" in admin.get("/insights/?kind=%00&agent=%00").text

    def test_a_draft_too_long_for_a_link_is_given_as_text(self, admin, cast):
        approve_some(cast, payload={f"key{n}": "é" * 150 for n in range(10)}, editable=None)
        page = admin.get(DRAFT).text
        assert ("too long for a link" in page, "[[policy]]" in page, "Open it" in page) == (True, True, False)
