from datetime import timedelta

import pytest

from approvals import lifecycle
from approvals.domain.inputs import NextActionClaim
from approvals.errors import Conflict
from approvals.models import Action, Delivery, Event, Run
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.integration.audit.history import POLICIES, actions_of, faults, fresh, sweep
from tests.integration.operations.backup.copying import lose_and_restore
from tests.upgrades.states import HOOK


def statuses(*subjects):
    return [fresh(one).status for one in subjects]


@pytest.mark.slow
def test_whatever_was_open_is_marked_and_whatever_could_run_is_stopped(every_state, file):
    stopped = {
        "approved": "outcome_unknown",
        "executing": "outcome_unknown",
        "ready": "stalled",
        "running": "stalled",
    }
    before = [*Action.objects.all(), *Run.objects.all()]
    lose_and_restore(file)

    for old, new in zip(before, map(fresh, before), strict=True):
        assert new.status == stopped.get(old.status, old.status)
        assert bool(new.restored_at) == (not old.closed_at)
        assert new.needs_attention == (new.status in stopped.values())
        assert Event.objects.filter(chain=old.id, type=f"{old.noun}.restored").exists() == (not old.closed_at)
    assert faults() == []


@pytest.mark.slow
def test_not_even_what_is_idempotent_is_offered_again(cast, do, clock, file):
    offered, claimed = (do.approved(idempotent=True, dispatch=True) for _ in range(2))
    do.claim(claimed)
    running, stalled = do.ready(idempotent=True), do.ready(idempotent=True)
    do.resume(running)
    do.claim(actions_of(stalled)[0], run_claim_id=do.resume(stalled, lease_s=1))
    clock.shift(2)
    sweep()
    lose_and_restore(file)

    for run in (running, stalled):
        do.resolve(actions_of(run)[0], "executed")
    clock.shift(timedelta(days=30))
    sweep()
    assert statuses(offered, claimed, running, stalled) == ["outcome_unknown"] * 2 + ["stalled"] * 2
    assert lifecycle.claim_next_action(actor=cast.agent.actor, claim=NextActionClaim()) is None


@pytest.mark.slow
def test_no_timeout_approves_or_resumes_what_may_have_been_decided_since(cast, clock, file):
    set_policies(POLICIES.replace('kind = "two", approvals = 2', 'kind = "no", on_timeout = "reject"'))
    advised = cast.agent.park(kind="advised", recommendation={"verdict": "approve"})
    refused, run = cast.agent.park(kind="no"), cast.agent.park_run(an_ask(kind="no"))
    clock.shift(timedelta(days=1))
    lose_and_restore(file)
    sweep()
    assert statuses(advised, refused, run) == ["expired", "rejected", "abandoned"]


@pytest.mark.slow
def test_a_parked_run_goes_on_but_its_approved_action_waits_for_a_person(cast, do, file):
    run = cast.agent.park_run(an_ask(), an_ask())
    first, second = actions_of(run)
    cast.reviewer.approve(first)
    lose_and_restore(file)

    cast.reviewer.approve(second)
    claim_id = do.resume(run)
    with pytest.raises(Conflict, match="may or may not have run"):
        do.claim(first, run_claim_id=claim_id)
    do.resolve(first, "retry")
    assert do.claim(first, run_claim_id=claim_id)


@pytest.mark.slow
def test_an_approval_that_nothing_could_claim_troubles_nobody(do, file):
    run = do.ready()
    do.finish(run, do.resume(run))
    assert not lose_and_restore(file)
    assert statuses(*actions_of(run)) == ["approved"]


@pytest.mark.slow
def test_a_result_under_a_claim_that_the_backup_never_saw_is_kept(do, file):
    action = do.approved()
    lose_and_restore(file)
    with pytest.raises(Conflict, match="kept in the history"):
        do.report(action, claim_id="granted after the backup")
    assert fresh(action).has_unseen_late_result


@pytest.mark.slow
def test_a_queued_go_ahead_is_dropped_and_a_queued_refusal_is_not(cast, do, file):
    do.approved(callback_url=HOOK)
    do.ready(callback_url=HOOK)
    rejected = cast.reviewer.reject(cast.agent.park(callback_url=HOOK))
    assert Delivery.objects.filter(state="waiting").count() == 3
    lose_and_restore(file)
    assert [one.subject for one in Delivery.objects.filter(state="waiting")] == [rejected]
