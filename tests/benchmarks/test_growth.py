"""No step of a run's life may cost more because more is stored. SQLite counts its work exactly."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection
from django.utils import timezone

from approvals import lifecycle
from approvals.audit import seals
from approvals.delivery import notices
from approvals.domain import inputs
from approvals.domain.asks import NextPark
from approvals.models import Action, Run
from approvals.reads import documents, pages, queries
from approvals.web.review.queue import Listing, Selection
from tests.harness.api import an_ask
from tests.harness.cast import sent, set_policies

LIMITED = """
[[policy]]
name = "Limited"
decide = "approve"
limit = { per = "1h", count = 1000, total = 1e6, of = "payload.amount" }
"""


def a_life(cast, clock):
    """Takes each step in turn, and yields what it was."""
    agent, name, began = cast.agent.actor, str(uuid4()), timezone.now()
    run = cast.agent.park_run(an_ask(editable=["payload.amount"]), idempotency_key=name)
    yield "park a run"
    [action] = queries.latest_parks([run])
    lifecycle.add_comment(Action, actor=agent, subject_id=action.id, said=inputs.NewComment(body="Soon?"))
    yield "comment"
    lifecycle.assign_action(actor=cast.reviewer.actor, action_id=action.id, assignee=cast.reviewer.user)
    yield "take"
    for person in (cast.reviewer, cast.admin):
        for view in ("review", "mine", "attention"):
            Listing(person.actor, Selection(view)).read()
            yield f"{person.name} lists {view}"
    for wanted, value in {"status": "approved", "run_id": run.id, "since": began}.items():
        pages.actions(queries.actions(agent, **{wanted: value}), limit=50)
        yield f"list actions by {wanted}"
    pages.runs(queries.runs(agent, status="ready"), limit=50)
    yield "list runs by status"
    cast.reviewer.approve(action, edited={"payload.amount": 1})
    yield "approve"
    resumption = inputs.NextResumption(workflow=run.workflow, claim_id=name)
    held = lifecycle.resume_next_run(actor=agent, resumption=resumption).claim_id
    yield "resume"
    grant = lifecycle.claim_action(
        actor=agent, action_id=action.id, claim=inputs.ActionClaim(run_claim_id=held)
    )
    yield "claim"
    result = inputs.ActionResult(status="executed", claim_id=grant.claim_id, detail="Sent.")
    lifecycle.report_action(actor=agent, action_id=action.id, result=result)
    yield "report"
    again = sent(NextPark, {"claim_id": held, "checkpoint": [2], "actions": [an_ask()]})
    run = lifecycle.park_again(actor=agent, run_id=run.id, park=again)
    yield "park again"
    documents.run(run, agent), list(queries.history(agent, run))
    yield "read"
    lifecycle.cancel_run(actor=agent, run_id=run.id, cancellation=inputs.Cancellation())
    yield "cancel"
    first = cast.agent.park(callback_url="https://agent.invalid/", idempotency_key=name)
    yield "park an action"
    cast.agent.park(revises=str(first.id), expires_in=60)
    yield "revise"
    notices.distribute()
    yield "notify"
    clock.shift(timedelta(minutes=2))
    lifecycle.sweep_due()
    yield "time out"
    lifecycle.erase_content(Run, actor=cast.admin.actor, subject_id=run.id)
    yield "erase"
    seals.seal_new_events()
    yield "seal"


def instructions(steps):
    counted, costs = [], {}
    connection.connection.set_progress_handler(lambda: counted.append(None), 1)
    try:
        for step in steps:
            costs[step] = len(counted)
            counted.clear()
    finally:
        connection.connection.set_progress_handler(None, 1)
    return costs


@pytest.mark.one_database
def test_no_step_reads_a_whole_table(cast, time_machine):
    time_machine.move_to(timezone.now())
    _, _, early, *_, late = [instructions(a_life(cast, time_machine)) for _ in range(33)]
    assert {step: (early[step], late[step]) for step in early if late[step] > early[step] + 60} == {}
    assert min(early.values()) > 0


@pytest.mark.one_database
def test_a_park_under_a_limit_reads_neither_its_window_nor_what_has_left_it(cast, time_machine):
    def cost_after(approvals):
        for _ in range(approvals // 10):
            cast.agent.park_run(*[an_ask()] * 10)
        return instructions(cast.agent.park().status for _ in range(1))["approved"]

    time_machine.move_to(timezone.now())
    set_policies(LIMITED)
    early, full = cost_after(10), cost_after(100)
    time_machine.shift(timedelta(hours=2))
    assert 0 < max(full, cost_after(10)) <= early + 60
