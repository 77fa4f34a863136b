from datetime import timedelta

from django.utils import timezone

from approvals.lifecycle import sweeping
from approvals.review.insights import charts
from approvals.review.insights.figures import measure
from tests.harness.cast import set_policies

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
    sweeping.sweep()
    time_machine.shift(timedelta(days=2))

    figures = measure(cast.admin.actor, days=7)
    refund, wire = figures.kinds["refund.issue"], figures.kinds["wire"]
    assert (refund.share("rejected"), refund.share("edited"), refund.wait(0.5), refund.wait(0.9)) == (
        0.2,
        0.3,
        300,
        540,
    )
    assert (wire.share("timed-out"), wire.wait(0.5), wire.keeps_timing_out) == (1, None, True)
    assert (figures.kinds["read"].outcomes, figures.agents["other-bot"].total) == ({"other": 1}, 4)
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


def test_waits_are_rounded_to_two_units():
    assert [charts.roughly(seconds) for seconds in (0.2, 61, 3725, 90_100)] == [
        "0s",
        "1m 1s",
        "1h 2m",
        "1d 1h",
    ]
