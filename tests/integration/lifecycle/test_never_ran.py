"""An approval that never ran is an alarm, and nothing else is."""

from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from approvals import lifecycle
from approvals.models import Action, Notice
from approvals.reads import queries
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.records import now, refused, shown, story
from tests.integration.audit.history import Moves, faults

NOT_RUN = "NotRun: The agent went on, or paused again, without running it."


def alarm(action):
    return now(action).never_ran, now(action).needs_attention, shown(action)["status"]


@pytest.fixture
def left_behind(cast, steps, clock):
    """One action for each way in which an approval can go unused."""
    found = {}
    for status in ("completed", "failed"):
        run, found[f"run_{status}"] = steps.ready()
        steps.report(run, status, claim_id=steps.claim(run))
    run, found["run_parked"] = steps.ready()
    steps.park_again(run, claim_id=steps.claim(run))
    run, found["run_cancelled"] = steps.ready()
    steps.cancel(run)
    first, _ = cast.agent.park_run(an_ask(), an_ask(expires_in=60)).actions.order_by("id")
    found["run_abandoned"] = cast.reviewer.approve(first)
    clock.passes(60)
    found["reported"] = action = steps.approved()
    steps.report(action, "execute_failed", claim_id=steps.claim(action), detail=NOT_RUN)
    return found


def test_each_way_of_leaving_an_approval_unused_is_an_alarm_until_it_is_acknowledged(cast, left_behind):
    statuses = {"run_cancelled": "expired", "run_abandoned": "expired", "reported": "execute_failed"}
    for cause, action in left_behind.items():
        assert alarm(action) == (cause, True, statuses.get(cause, "approved"))
        assert Notice.objects.filter(action=action, reason="attention").count() == 1
    assert faults() == []
    for cause, action in left_behind.items():
        Moves(cast).acknowledge(action)
        assert alarm(action)[:2] == (cause, False)
    assert faults() == []


def test_verify_notices_an_alarm_that_was_silenced_in_the_database(left_behind):
    Action.objects.filter(never_ran="run_failed").update(has_unseen_never_ran=False)
    [fault] = faults()
    assert "has_unseen_never_ran" in fault


def test_the_upgrade_works_out_what_the_lifecycle_would_have(cast, steps, left_behind):
    set_policies('[[policy]]\nname = "Two"\nkind = "two"\napprovals = 2')
    cast.reviewer.approve(cast.agent.park(kind="two"), edited={"payload.amount": 1})
    steps.ready(), steps.approved()
    columns = Action.objects.order_by("id").values_list("never_ran", "summary", "approvals_needed")
    expected = list(columns.all())
    Action.objects.update(never_ran=None, summary=None, approvals_needed=1)
    with connection.schema_editor() as editor:
        import_module("approvals.migrations.0005_fill_in_attention").fill(apps, editor)
        later = import_module("approvals.migrations.0008_shared_contexts")
        later.allow_only_emptying(later.ERASED, apps, editor)  # that put back the triggers of its time
    assert list(columns.all()) == expected
    assert faults() == []


def test_a_person_who_closes_a_stalled_run_leaves_its_approval_unused(steps, clock):
    run, action = steps.ready()
    steps.claim(run, lease_s=5)
    clock.passes(5)
    assert alarm(action) == (None, False, "approved")  # the run can still be resumed
    steps.resolve(run, "failed")
    assert alarm(action) == ("run_failed", True, "approved")


def test_answers_revisions_failures_and_approvals_outside_a_run_are_no_alarm(cast, steps, clock):
    run = cast.agent.park_run(an_ask(answer_schema={"type": "integer"}), *[an_ask()] * 4)
    question, revised, failed, cancelled, rejected = run.actions.order_by("id")
    cast.reviewer.approve(question, answer=7)
    cast.reviewer.reject(rejected)
    for action in (revised, failed, cancelled):
        cast.reviewer.approve(action)
    steps.cancel(cancelled)
    live = steps.claim(run)
    steps.report(failed, "execute_failed", claim_id=steps.claim(failed, run_claim_id=live), detail="Timeout")
    steps.park_again(run, an_ask(revises=str(revised.id)), claim_id=live)
    steps.approved()  # a client may execute it without a claim, and never report
    steps.cancel(steps.approved())
    clock.passes(3600)
    assert set(Action.objects.values_list("never_ran", "needs_attention")) == {(None, False)}


def test_what_may_have_run_is_never_said_not_to_have(steps, clock):
    run, skipped, reported = steps.ready(*[an_ask(idempotent=True)] * 2)
    live = steps.claim(run)
    for action in (skipped, reported):
        steps.claim(action, run_claim_id=live, lease_s=5)
    clock.passes(5)
    steps.report(
        reported, "execute_failed", claim_id=steps.claim(reported, run_claim_id=live), detail=NOT_RUN
    )
    steps.report(run, "completed", claim_id=live)
    assert alarm(skipped) == (None, True, "outcome_unknown")
    assert alarm(reported) == (None, False, "execute_failed")
    assert faults() == []


@pytest.mark.parametrize("ending", ["completed", "cancelled"])
def test_a_result_that_comes_after_all_takes_it_back(steps, clock, ending):
    run, action = steps.ready()
    live = steps.claim(run, lease_s=5)
    slow = steps.claim(action, run_claim_id=live, lease_s=5)
    clock.passes(5)
    steps.resolve(action, "retry")
    if ending == "completed":
        steps.resolve(run, "completed")
        steps.report(action, "executed", claim_id=slow)
    else:
        steps.cancel(run)
        with refused(409, "late_result"):
            steps.report(action, "executed", claim_id=slow)
    assert ("never_ran" in story(action), now(action).never_ran) == (True, None)
    assert faults() == []


def test_an_alarm_does_not_hold_back_retention(left_behind, clock, settings):
    settings.HITL_RETENTION_DAYS = 1
    clock.passes(5 * 86400)  # which abandons the run that parked again
    clock.passes(2 * 86400)
    lifecycle.apply_retention()
    assert set(Action.objects.values_list("title", "summary", "needs_attention")) == {
        ("(erased)", None, False)
    }
    assert faults() == []


def test_an_ending_is_offered_to_one_taker_at_a_time_until_it_is_heard(cast, steps, clock):
    agent = cast.agent.actor
    run, unasked = cast.agent.park_run(tell_ending=True, conversation="chat-1"), cast.agent.park_run()
    assert list(queries.runs(agent, conversation="chat-1")) == [run]
    steps.cancel(run), steps.cancel(unasked)
    for _ in ("lapses", "is heard"):
        clock.passes(10)
        assert list(queries.runs(agent, ending="due")) == [run]
        lifecycle.take_ending(actor=agent, run_id=run.id, lease_s=10)
        with refused(409):
            lifecycle.take_ending(actor=agent, run_id=run.id, lease_s=10)
    lifecycle.take_ending(actor=agent, run_id=run.id, lease_s=None)
    clock.passes(10)
    assert list(queries.runs(agent, ending="due")) == []
