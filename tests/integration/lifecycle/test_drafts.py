from django.db import connection

from approvals import lifecycle
from approvals.domain import inputs
from approvals.domain.asks import NextPark
from approvals.formats.exact_json import Number
from tests.harness.api import an_ask
from tests.harness.cast import sent


def test_no_number_that_an_agent_sends_is_written_out_while_a_lock_is_held(cast, monkeypatch):
    """A large park takes seconds to write out, and on SQLite every other writer would wait for it."""
    locked = set()
    monkeypatch.setattr(
        Number, "__str__", lambda self: locked.add(connection.in_atomic_block) or self._literal
    )
    context, actor = {"data": [0.5]}, cast.agent.actor

    alone = cast.agent.park(context=context, idempotency_key="alone")
    run = cast.agent.park_run(an_ask(idempotency_key="first"), context=context, idempotency_key="run")
    assert locked == {False}

    cast.reviewer.reject(run.actions.get())
    grant = lifecycle.resume_run(actor=actor, run_id=run.id, resumption=inputs.Resumption())
    locked.clear()
    again = {"claim_id": grant.claim_id, "context": context, "actions": [an_ask(idempotency_key="next")]}
    lifecycle.park_again(actor=actor, run_id=run.id, park=sent(NextPark, again))
    assert locked == {False}

    cast.reviewer.approve(alone)
    locked.clear()
    result = sent(inputs.ActionResult, {"status": "executed", "payload": [0.5]})
    lifecycle.report_action(actor=actor, action_id=alone.id, result=result)
    assert locked == {False}
