from datetime import timedelta

import pytest
from django.utils import timezone

from approvals import lifecycle
from approvals.errors import Conflict, Forbidden
from approvals.lifecycle import erase
from approvals.models import Action, Checkpoint, Event
from approvals.reads import documents, queries
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.integration.audit.history import POLICIES, actions_of, faults, fresh, sweep
from tests.integration.audit.support import ASK, HOOK, PRIVATE, erased, stored_anywhere


def test_erasing_a_run_takes_its_checkpoint_and_every_park(cast, do):
    run = do.ready(an_ask(**ASK), title=PRIVATE, checkpoint=PRIVATE, context={"summary": PRIVATE})
    do.park_again(run, do.resume(run), an_ask(**ASK, callback_url=HOOK))
    do.cancel(run, reason=PRIVATE)
    with pytest.raises(Conflict, match=f"only with its run, “{PRIVATE}”"):
        do.erase(actions_of(run)[1])

    do.erase(run)

    assert stored_anywhere(PRIVATE) == []
    assert not Checkpoint.objects.exists()
    # The first was approved but never claimed.
    assert [(one.status, one.closed_reason) for one in actions_of(run)] == [("expired", "run_closed")] * 2
    assert len(erased()) == 3
    assert documents.run(fresh(run), cast.agent.actor)["erased_at"]
    assert queries.checkpoint(run) is None
    assert faults() == []


@pytest.mark.one_database
def test_what_was_extended_and_then_escalated_verifies_once_erased(cast, do, time_machine):
    time_machine.move_to(timezone.now())
    set_policies(POLICIES)
    action = cast.agent.park(kind="up")
    lifecycle.extend_deadline(actor=cast.admin.actor, action_id=action.id, seconds=600)
    time_machine.shift(timedelta(minutes=90))
    sweep()
    assert do.erase(do.cancel(action)).step == 1
    assert faults() == []


def test_only_an_admin_erases(cast, do):
    action = do.executed()
    for actor in (cast.reviewer.actor, cast.agent.actor):
        with pytest.raises(Forbidden):
            lifecycle.erase_content(Action, actor=actor, subject_id=action.id)
    assert erased() == set()


def test_nothing_open_or_needing_attention_is_erased(cast, do, settings, time_machine):
    time_machine.move_to(timezone.now())
    late = do.cancel(do.approved())
    with pytest.raises(Conflict, match="too late"):
        do.report(late)
    unknown = do.approved()
    do.claim(unknown, lease_s=1)
    cancelled = do.ready()
    do.claim(actions_of(cancelled)[0], run_claim_id=do.resume(cancelled, lease_s=1), lease_s=1)
    running = do.ready()
    [finished] = actions_of(running)
    do.report(finished, claim_id=do.claim(finished, run_claim_id=do.resume(running)))
    time_machine.shift(2)
    sweep()
    do.cancel(cancelled)
    kept = [
        late,
        unknown,
        cancelled,
        running,
        finished,
        do.approved(),
        cast.agent.park(),
        cast.agent.park_run(),
    ]

    for subject in kept:
        with pytest.raises(Conflict) as refusal:
            do.erase(subject)
        assert refusal.value.code == "not_erasable"
    settings.HITL_RETENTION_DAYS = 1
    time_machine.shift(timedelta(days=2))
    assert lifecycle.apply_retention() is False
    assert erased() == set()

    do.acknowledge(late)
    lifecycle.apply_retention()
    assert erased() == {late.id}


def test_retention_erases_in_batches_what_closed_long_enough_ago(do, settings, time_machine, monkeypatch):
    monkeypatch.setattr(erase, "_BATCH", 2)
    time_machine.move_to(timezone.now())
    run = do.cancel(do.ready())
    old = [do.executed(), do.executed(), do.executed(), run, *actions_of(run)]
    closes_late = do.approved()
    time_machine.shift(timedelta(days=2))
    do.report(closes_late)
    time_machine.shift(timedelta(days=29))
    for days in (0, 10**12):
        settings.HITL_RETENTION_DAYS = days
        assert (lifecycle.apply_retention(), erased()) == (False, set())

    settings.HITL_RETENTION_DAYS = 30
    assert [lifecycle.apply_retention() for _ in range(2)] == [True, False]
    assert erased() == {one.id for one in old}
    assert Event.objects.get(type="run.erased").facts["cause"] == "retention"
    assert faults() == []
