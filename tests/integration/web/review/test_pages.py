"""The page of an action or a run in each of its states, and who may do what from it."""

from datetime import timedelta

import pytest
from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from approvals import lifecycle
from approvals.domain.asks import NextPark
from approvals.domain.inputs import ActionClaim, ActionResult, Cancellation, Resumption, RunResult
from approvals.errors import Conflict
from approvals.models import Action, Event, Run
from approvals.reads import queries
from tests.harness.api import an_ask
from tests.harness.cast import sent, set_policies
from tests.integration.web.review.forms import HTMX, Form, text_of

TWO_APPROVALS = '[[policy]]\nname = "Four eyes"\napprovals = 2'


def reading(client, subject):
    response = client.get(f"/{subject.page_path}", headers=HTMX)
    assert response.status_code == 200
    return text_of(response.text)


def fresh(subject):
    return type(subject).objects.get(id=subject.id)


def let_leases_lapse(cast, time_machine, subject):
    time_machine.move_to(timezone.now() + timedelta(hours=1))
    lifecycle.acknowledge(type(subject), actor=cast.reviewer.actor, subject_id=subject.id)


def test_a_decision_is_recorded_as_the_persons_own_from_the_web(desk, cast):
    action = cast.agent.park()
    Form(desk, action).press("changes", comment="Use €40,\r\nnot €400")
    action = fresh(action)
    assert (action.decided_by_name, action.channel, action.changes_requested) == ("reviewer", "web", True)
    assert action.decision.fields["comment"] == "Use €40,\nnot €400"
    assert "Changes requested by reviewer." in reading(desk, action)


@pytest.mark.parametrize(
    ("intent", "more"),
    [
        ("changes", {}),
        ("comment", {}),
        ("approve", {"revision": "1"}),
        ("approve", {"revision": "0.0"}),
        ("approve", {"revision": []}),
        ("approve", {"comment": "x" * 20_001}),
        ("executed", {}),
        ("", {}),
    ],
)
def test_a_response_that_cannot_stand_says_why_and_changes_nothing(desk, cast, intent, more):
    response = Form(desk, cast.agent.park()).press(intent, **more)
    assert 'class="notice error"' in response.text
    assert Action.objects.get().chain_length == 1


def test_nobody_outside_the_team_can_use_any_route(desk, client_of, cast):
    action = cast.agent.park_run().actions.get()
    page, fields = f"/{action.page_path}", {"intent": "approve", "revision": 0, "assignee": ""}
    outsider, admin = client_of(cast.outsider), client_of(cast.admin)
    for path in (page, f"{page}activity/", f"/runs/{action.run_id}/", f"/runs/{action.run_id}/activity/"):
        assert outsider.get(path).status_code == 404
    assert "Refund" not in outsider.get(f"/bulk/?id={action.id}").text
    for step in ("respond", "assign"):
        assert outsider.post(f"{page}{step}/", fields).status_code == 404
        assert admin.post(f"{page}{step}/", fields).status_code == 403
        assert Client().post(f"{page}{step}/", fields).url.startswith("/login/")
        assert desk.get(f"{page}{step}/", fields).status_code == 405
    assert outsider.post(f"{page}check/", fields).status_code == 404
    assert "Refund" not in outsider.post("/bulk/", fields | {"id": action.id}).text
    forged = client_of(cast.reviewer, enforce_csrf_checks=True).post(f"{page}respond/", fields)
    assert forged.status_code == 403
    assert fresh(action).chain_length == 1


def test_an_admin_outside_the_team_can_read_and_is_told_who_decides(client_of, cast):
    said = reading(client_of(cast.admin), cast.agent.park())
    assert "only a member of Reviewers can decide" in said
    assert "Approve" not in said


def test_an_approval_of_a_revision_that_has_been_replaced_is_refused(desk, cast):
    set_policies(TWO_APPROVALS)
    action = cast.agent.park()
    form = Form(desk, action)
    cast.teammate.approve(action, edited={"payload.amount": 900})
    assert "Read it again" in form.press("approve").text
    said = reading(desk, action)
    assert all(words in said for words in ("Proposed by teammate", "1 of 2 approvals", "still says “249.50”"))
    Form(desk, action).press("approve")
    assert (fresh(action).status, fresh(action).current.payload["amount"]) == ("approved", 900)


def test_an_edit_sent_after_ones_own_plain_approval_is_not_reported_as_done(desk, cast):
    form = Form(desk, cast.agent.park())
    assert [form.press("approve").status_code for _ in range(2)] == [204, 204]
    form["amount"] = "1"
    assert "already approved by reviewer" in form.press("approve").text


def test_a_late_approval_is_recorded_as_a_timeout(desk, cast, time_machine):
    action = cast.agent.park(expires_in=60)
    form = Form(desk, action)
    time_machine.move_to(action.expires_at + timedelta(seconds=1))
    assert "timed out" in form.press("approve").text
    assert fresh(action).decided_by_name is None
    assert "Nobody answered in time" in reading(desk, action)


def test_the_page_says_what_happens_if_nobody_answers(desk, cast):
    set_policies(
        '[[policy]]\nname = "P"\nescalate = [{team = "Leads", timeout = "1h"}]\n'
        'on_timeout = "apply_recommendation"'
    )
    said = reading(desk, cast.agent.park(recommendation={"verdict": "approve"}))
    assert "It escalates to Leads" in said
    assert "it is approved as the agent recommends" in said


def test_a_revision_shows_what_changed_and_the_comment_that_asked_for_it(desk, cast):
    first = cast.agent.park(title="First try")
    cast.teammate.reject(first, changes_requested=True, comment="Leave out shipping")
    second = cast.agent.park(revises=str(first.id), payload={"order": 1042, "amount": 240})
    said = reading(desk, second)
    assert "teammate wrote:Leave out shipping" in said
    assert '"amount": 249.5' in said
    assert "First try Changes requested by teammate" in said  # among the recent decisions
    assert f"/actions/{second.id}/" in desk.get(f"/{first.page_path}", headers=HTMX).text


def test_cancelled_erased_and_restored_actions_say_so(desk, cast):
    action = cast.agent.park(preview="A secret")
    Action.objects.update(restored_at=timezone.now())
    assert "restored from a backup" in reading(desk, action)
    lifecycle.cancel_action(
        actor=cast.agent.actor, action_id=action.id, cancellation=Cancellation(reason="Oops")
    )
    assert "closed it: cancelled" in reading(desk, action)
    lifecycle.erase_content(Action, actor=cast.admin.actor, subject_id=action.id)
    said = reading(desk, action)
    assert "content was erased" in said
    assert "secret" not in said


def test_an_unknown_outcome_is_resolved_and_a_late_result_acknowledged(desk, cast, time_machine):
    action, claim_id = cast.agent.park(), "c" * 16
    cast.reviewer.approve(action)
    lifecycle.claim_action(actor=cast.agent.actor, action_id=action.id, claim=ActionClaim(claim_id=claim_id))
    let_leases_lapse(cast, time_machine, action)
    assert "Outcome unknown" in desk.get("/rows/?view=attention").text
    Form(desk, action).press("execute_failed", comment="Nothing in the ledger")
    assert "reviewer recorded that it failed" in reading(desk, action)

    late = ActionResult(status="executed", claim_id=claim_id)
    with pytest.raises(Conflict):
        lifecycle.report_action(actor=cast.agent.actor, action_id=action.id, result=late)
    assert "reported success, too late to count" in reading(desk, action)
    Form(desk, action).press("acknowledge")
    assert "Nothing needs attention" in desk.get("/rows/?view=attention").text


def test_a_runs_page_tells_every_park_in_order_and_never_its_checkpoint(desk, cast, time_machine):
    bot = cast.agent.actor
    ask = an_ask(title="Which?", answer_schema={"type": "string"})
    run = cast.agent.park_run(ask, checkpoint={"token": "hunter2"}, context={"summary": "Why it runs"})
    cast.reviewer.approve(run.actions.get(), answer="The blue one")
    lifecycle.resume_run(actor=bot, run_id=run.id, resumption=Resumption(claim_id="a" * 16))
    again = sent(NextPark, {"claim_id": "a" * 16, "actions": [an_ask(title="Send it")]})
    lifecycle.park_again(actor=bot, run_id=run.id, park=again)
    cast.teammate.reject(run.actions.get(park=2), comment="Not today")
    lifecycle.resume_run(actor=bot, run_id=run.id, resumption=Resumption(claim_id="b" * 16))
    let_leases_lapse(cast, time_machine, run)
    assert "Stalled" in desk.get("/rows/?view=attention").text
    Form(desk, run).press("retry")
    result = RunResult(status="completed", claim_id="b" * 16, detail="All done")
    lifecycle.report_run(actor=bot, run_id=run.id, result=result)

    said = reading(desk, run)
    story = [
        "Why it runs",
        "parked the run",
        "answered: Which?",
        "The blue one",
        "park 2",
        "rejected: Send it",
    ]
    story += ["Not today", "stalled", "let the agent try again", "completed the run", "All done"]
    rest = said
    for words in story:
        assert words in rest
        rest = rest.partition(words)[2]
    assert "hunter2" not in said
    assert Run.objects.get().status == "completed"


def test_a_bulk_decision_lists_what_it_covers_and_reports_on_each(desk, cast):
    plain, taken = cast.agent.park(title="Plain"), cast.agent.park(title="Taken")
    question = cast.agent.park(title="Question", answer_schema={"type": "string"})
    long = cast.agent.park(title="Long", preview="x" * 10_000)
    ids = [str(one.id) for one in (plain, taken, question, long)]
    listed = text_of(desk.get("/bulk/", {"id": ids}, headers=HTMX).text)
    assert all(words in listed for words in ("249.5", "needs an answer", "too long to show", "Approve 2"))
    cast.teammate.reject(taken)
    report = text_of(desk.post("/bulk/", {"id": [*ids, "nonsense"], "intent": "approve"}, headers=HTMX).text)
    assert "You approved 1 of 5" in report
    assert "Long Left out This is too long to show here" in report
    assert "Question Left out This is a question" in report
    assert "Taken Left out This action was already rejected by teammate." in report
    assert [fresh(one).channel for one in (plain, question, long)] == ["bulk", None, None]
    desk.post("/bulk/", {"id": long.id, "intent": "approve"})
    assert fresh(long).is_pending
    desk.post("/bulk/", {"id": long.id, "intent": "reject"})
    assert fresh(long).status == "rejected"


def test_the_bulk_list_does_not_show_a_payload_that_an_edit_has_replaced(desk, cast):
    set_policies(TWO_APPROVALS)
    action = cast.agent.park(preview="A refund")
    cast.teammate.approve(action, edited={"payload.amount": 40})
    listed = text_of(desk.get("/bulk/", {"id": action.id}, headers=HTMX).text)
    assert "Someone has edited this" in listed
    assert "249.5" not in listed


def test_an_action_is_handed_only_to_a_member_of_its_team(desk, cast):
    url = f"/{cast.agent.park().page_path}assign/"
    for name in (cast.outsider.name, "nobody", "\0"):
        assert desk.post(url, {"assignee": name}).status_code == 400
    desk.post(url, {"assignee": cast.teammate.name})
    assert Event.objects.get(type="action.assigned").facts["assignee"] == "teammate"


@pytest.mark.parametrize(("zone", "hour"), [("Asia/Tokyo", "21:00 JST"), ("../../etc/passwd", "12:00 UTC")])
def test_times_are_in_the_readers_zone(client_of, cast, time_machine, zone, hour):
    time_machine.move_to("2027-01-04 12:00 +0000")
    desk = client_of(cast.reviewer)
    desk.cookies["hitl_zone"] = zone
    assert f"7 Jan 2027, {hour}" in reading(desk, cast.agent.park())


def test_pages_are_never_cached_and_allow_no_inline_script(desk):
    response = desk.get("/")
    assert "no-store" in response["Cache-Control"]
    assert "unsafe" not in response["Content-Security-Policy"]


def test_a_desk_left_open_cannot_act_as_whoever_signed_in_next(client_of, cast):
    action = cast.agent.park()
    headers = HTMX | {"Hitl-Person": str(cast.reviewer.user.pk)}
    fields = {"intent": "approve", "revision": 0}
    response = client_of(cast.teammate).post(f"/{action.page_path}respond/", fields, headers=headers)
    assert response["HX-Refresh"] == "true"
    assert fresh(action).is_pending


def test_an_outage_is_a_designed_page_that_says_when_to_return(desk, cast, monkeypatch):
    def fail(*args):
        raise OperationalError("connection refused")

    action = cast.agent.park()
    monkeypatch.setattr(queries, "get", fail)
    response = desk.get(f"/{action.page_path}")
    assert (response.status_code, response["Retry-After"]) == (503, "1")
    assert "The database is out of reach" in response.text


def test_an_action_that_a_bulk_approval_leaves_out_does_not_get_its_comment(cast, desk):
    set_policies('[[policy]]\nname = "Two"\nkind = "*"\napprovals = 2')
    action = cast.reviewer.approve(cast.agent.park())
    report = desk.post("/bulk/", {"id": action.id, "intent": "approve", "comment": "For the others"})
    assert "You approved 0 of 1" in report.text
    assert "You have approved this already." in report.text
    assert not Event.objects.filter(type="action.commented").exists()
