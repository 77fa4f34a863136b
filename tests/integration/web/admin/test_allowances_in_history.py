"""Standing approvals, suspensions and pauses, as the history shows them."""

import pytest

from approvals.config import pauses, policy_states, standing
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Event, Policy
from approvals.web.admin.base import url_of
from tests.integration.allowances import covered, grant, suspend
from tests.integration.audit.history import Moves, sweep
from tests.integration.audit.test_export import as_csv, as_json

pytestmark = [pytest.mark.slow, pytest.mark.one_database]

ACTIONS, EVENTS = "/admin/approvals/action/", "/admin/approvals/event/"


def test_a_covered_action_names_who_granted_it(auditor, cast):
    when = [{"path": "preview.body", "op": "ne", "value": "<b>"}]
    giving = grant(cast, "<i>chat", when=when, total=999, of="payload.amount")
    action, _ = covered(cast, "<i>chat"), cast.teammate.approve(cast.agent.park(title="Unrelated"))

    page = auditor.open(url_of(action))
    assert page.text.count("pproved under the standing approval of reviewer") == 2  # summary and timeline
    assert ("Session <i>chat" in page.text, page.links["an earlier action"]) == (True, url_of(giving))
    for query in ({"decided_by": "Reviewer"}, {"session": "<i>chat"}, {"standing": action.standing_id}):
        listed = auditor.open(ACTIONS, **query).text
        assert ("reviewer (standing approval)" in listed, "Unrelated" in listed) == (True, False)
    assert "under the standing approval of reviewer" in auditor.open(EVENTS, q="reviewer").text
    approval = Event.objects.filter(action=action, type="action.approved")
    for [row] in (as_json(approval), as_csv(approval)):
        assert (row["actor"], row["granted_by"], row["session"]) == ("Alike", "reviewer", "<i>chat")

    standing.revoke(action.standing_id, actor=cast.teammate.actor)
    events = auditor.open(page.links["its terms"]).text
    assert "for 10 minutes, up to 5 times, up to a total payload.amount of 999, where" in events
    assert 'preview.body is not "<b>"' in events
    assert "ended after 1 use. It was revoked." in events


def test_a_suspension_leads_to_its_action_and_back(admin, cast):
    action = suspend(cast)
    policy, page = Policy.objects.get(name="Small"), admin.open(url_of(action))
    assert "People were asked because it is a spot check." in page.text
    assert "is suspended over this action: reviewer rejected a spot check." in page.text
    assert page.links["Small"] == url_of(policy)
    later = cast.agent.park(kind="small", title="Later")
    assert "Later" not in admin.open(ACTIONS, review_reason="spot_check").text
    assert as_csv(Event.objects.filter(action=later))[0]["review_reason"] == "suspended"

    policy_states.resume("Small", actor=COMMAND_LINE)
    assert "is suspended over" not in admin.open(url_of(action)).text
    history = admin.open(admin.open(url_of(policy)).links["History"])
    assert "since reviewer rejected a spot check." in history.text
    for name in ("policy.suspended", "policy.resumed"):
        assert admin.open(history.links[name]).links["a spot check"] == url_of(action)


def test_a_held_deadline_and_a_stalled_run_name_the_pause(cast, request, time_machine):
    do = Moves(cast)
    action, before, during = cast.agent.park(), do.ready(), do.ready(session="chat-9")
    do.resume(before, lease_s=1)
    do.resume(during)
    time_machine.move_to(action.created_at, tick=True)
    time_machine.shift(10)
    sweep()
    pauses.pause(cast.agent.name, actor=cast.admin.actor)
    time_machine.move_to(action.expires_at)
    sweep()
    auditor = request.getfixturevalue("auditor")
    held = auditor.open(url_of(action)).text
    assert ("Deadline Held: this step ran out" in held, "has been paused since" in held) == (True, True)

    pauses.resume(cast.agent.name, actor=COMMAND_LINE)
    stalled = auditor.open(url_of(during)).text
    assert ("admin paused the agent at" in stalled, "Session chat-9" in stalled) == (True, True)
    assert "paused" not in auditor.open(url_of(before)).text
