import re
from datetime import timedelta

from django.utils import timezone

from approvals import lifecycle
from approvals.web.review.insights import charts
from approvals.web.review.insights.figures import measure
from tests.harness.cast import set_policies
from tests.integration.web.review.forms import text_of

POLICIES = """
[[policy]]
name = "Wires"
kind = "wire"
team = "Leads"
timeout = "1m"
on_timeout = "reject"
[[policy]]
name = "Reads"
kind = "read"
decide = "approve"
[[policy]]
name = "Drops"
kind = "drop"
decide = "reject"
[[policy]]
name = "Up"
kind = "up"
timeout = "1m"
escalate = [{ team = "Leads", timeout = "1h" }]
"""


def test_shares_and_waits_count_what_people_and_timeouts_did(cast, time_machine):
    set_policies(POLICIES)
    time_machine.move_to(timezone.now() - timedelta(days=2), tick=False)
    refunds = [cast.agent.park() for _ in range(10)]
    for kind in ("wire", "wire", "wire", "read"):
        cast.other_agent.park(kind=kind)
    for number, action in enumerate(refunds):
        time_machine.shift(60)
        verdict, edited = (
            ("reject", None) if number < 2 else ("approve", {"payload.amount": 1} if number < 5 else None)
        )
        cast.reviewer.decide(action, verdict, edited=edited)
    lifecycle.sweep_due()
    time_machine.shift(timedelta(days=2))

    figures = measure(cast.admin.actor, days=7)
    refund, wire = figures.kinds["refund.issue"], figures.kinds["wire"]
    assert refund.outcomes == {"rejected": 2, "edited": 3, "approved": 5}
    assert (refund.wait(0.5), refund.wait(0.9)) == (300, 540)
    assert (wire.outcomes, wire.wait(0.5), wire.keeps_timing_out) == ({"timed-out": 3}, None, True)
    assert (figures.kinds["read"].outcomes, figures.agents["other-bot"].total) == ({"policy-approved": 1}, 4)
    assert sum(day.total for day in figures.days.values()) == figures.overall.total == 14
    assert set(measure(cast.reviewer.actor, days=7).kinds) == {"refund.issue", "read"}
    assert measure(cast.admin.actor, days=1).overall.total == 0


def test_the_page_points_out_a_kind_that_is_always_approved_until_one_is_not(cast, client):
    client.force_login(cast.reviewer.user)
    assert "Figures appear with the first decision" in client.get("/insights/").text
    for _ in range(20):
        cast.reviewer.approve(cast.agent.park(kind="<b>mail"))
    page = client.get("/insights/?days=nonsense").text
    assert "approved untouched all 20 times" in page
    assert "<b>mail" not in page
    cast.reviewer.reject(cast.agent.park(kind="<b>mail"))
    assert "approved untouched" not in client.get("/insights/").text


def row_of(client, name):
    """The cells of the table row with this heading, by their labels."""
    rows = client.get("/insights/").text.split('<th scope="row">')[1:]
    row = next((row for row in rows if text_of(row.partition("</th>")[0]) == name), "").partition("</tr>")[0]
    return dict(re.findall(r'data-label="(.*?)">(.*?)<', row))


def test_what_a_policy_decides_is_counted_apart_from_what_people_do(desk, cast):
    set_policies(POLICIES)
    for _ in range(3):
        cast.agent.park(kind="drop")
    cast.reviewer.reject(cast.agent.park())
    kind, agent = row_of(desk, "drop"), row_of(desk, "billing-bot")
    assert (kind["Policy rejected"], kind["People decided"]) == ("3", "0")
    assert "%" not in "".join(kind.values())
    assert (agent["Settled"], agent["People rejected"], agent["Policy rejected"]) == ("4", "100%", "3")


def test_a_team_has_a_row_only_for_those_who_see_all_its_actions(client_of, cast, time_machine):
    set_policies(POLICIES)
    lead = cast.lead
    cast.reviewer.approve(cast.agent.park())
    escalated = cast.agent.park(kind="up")
    time_machine.move_to(timezone.now() + timedelta(minutes=2))
    lead.approve(escalated)
    assert row_of(client_of(lead), "Reviewers") == {}
    assert row_of(client_of(lead), "Leads")["Settled"] == "1"
    assert row_of(client_of(cast.admin), "Reviewers")["Settled"] == "2"


def test_the_page_says_that_it_is_cut_only_when_it_is(desk, cast, monkeypatch):
    monkeypatch.setattr("approvals.web.review.insights.figures.MOST_ACTIONS", 2)
    for count in (1, 2, 3):
        cast.reviewer.approve(cast.agent.park())
        assert ("Only the latest 2" in desk.get("/insights/").text) == (count == 3)


def test_a_share_is_never_rounded_to_none_or_all():
    shares = [charts.percent(part, 300) for part in (0, 1, 150, 299, 300)]
    assert shares == ["0%", "<1%", "50%", ">99%", "100%"]


def test_waits_are_rounded_to_two_units():
    assert [charts.rounded_duration(seconds) for seconds in (0.2, 61, 3725, 90_100)] == [
        "0s",
        "1m 1s",
        "1h 2m",
        "1d 1h",
    ]
