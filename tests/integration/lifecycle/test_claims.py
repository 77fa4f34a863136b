import pytest

from approvals import lifecycle
from approvals.models import Action
from tests.harness.cast import set_policies
from tests.harness.records import now, refused, story

ID = "a-claim-id-of-some-length"


def test_a_claim_id_is_bound_for_ever_to_one_grant(steps):
    action, other = steps.approved(), steps.approved()
    assert steps.claim(action, claim_id=ID) == steps.claim(action, claim_id=ID) == ID
    with refused(409):
        steps.claim(action)
    with refused(409, "claim_id_used"):
        steps.claim(other, claim_id=ID)
    steps.report(action, "executed", claim_id=ID)
    for call in (steps.claim, steps.renew):
        with refused(409, "claim_ended"):
            call(action, claim_id=ID)


def test_nothing_unapproved_can_be_claimed_or_reported(cast, steps):
    for action in (cast.agent.park(), cast.reviewer.reject(cast.agent.park())):
        with refused(409):
            steps.claim(action)
        with refused(409):
            steps.report(action, "executed")
        assert now(action).chain_length == action.chain_length


def test_a_result_may_be_repeated_only_under_its_claim(steps):
    action = steps.approved()
    steps.claim(action, claim_id=ID)
    with refused(409, "claim_required"):
        steps.report(action, "executed")
    for _ in range(2):
        assert steps.report(action, "executed", claim_id=ID, detail="Done").status == "executed"
    with refused(409):
        steps.report(action, "execute_failed", claim_id=ID)
    assert story(action) == ["created", "approved", "claimed", "executed"]

    unclaimed = steps.report(steps.approved(), "executed")
    with refused(409):
        steps.report(unclaimed, "executed")
    with refused(409, "claim_required"):
        steps.report(steps.approved(dispatch=True), "executed")


def test_a_lapsed_lease_goes_to_people_and_is_never_offered_again(steps, clock):
    action = steps.approved()
    steps.claim(action, claim_id=ID, lease_s=10)
    clock.passes(9)
    steps.renew(action, claim_id=ID, lease_s=5)
    clock.passes(4)
    assert now(action).status == "executing"
    clock.passes(1, swept=False)
    with refused(409, "claim_ended"):
        steps.renew(action, claim_id=ID)
    assert (now(action).status, now(action).needs_attention) == ("outcome_unknown", True)
    clock.passes(10**6)
    with refused(409):
        steps.claim(action)


def test_an_idempotent_action_is_offered_again_five_times(steps, clock):
    action = steps.approved(idempotent=True)
    for _ in range(6):
        steps.claim(action, lease_s=1)
        clock.passes(1)
    assert now(action).status == "outcome_unknown"


@pytest.mark.parametrize("retried", [False, True])
def test_the_late_holders_result_is_still_taken(steps, clock, retried):
    action = steps.approved()
    steps.claim(action, claim_id=ID, lease_s=1)
    clock.passes(1)
    if retried:
        steps.resolve(action, "retry")
    done = steps.report(action, "executed", claim_id=ID)
    assert (done.status, done.needs_attention) == ("executed", False)


@pytest.mark.parametrize("overtaken_by", ["another claim", "a person", "a cancellation"])
def test_a_result_too_late_is_refused_but_kept_and_flagged(cast, steps, clock, overtaken_by):
    action = steps.approved()
    steps.claim(action, claim_id=ID, lease_s=1)
    clock.passes(1)
    steps.resolve(action, "execute_failed" if overtaken_by == "a person" else "retry")
    if overtaken_by != "a person":
        (steps.claim if overtaken_by == "another claim" else steps.cancel)(action)
    status = now(action).status

    for _ in range(2):
        with refused(409, "late_result"):
            steps.report(action, "executed", claim_id=ID)
    assert (now(action).status, now(action).needs_attention, story(action).count("late_result")) == (
        status,
        True,
        1,
    )
    seen = lifecycle.acknowledge(Action, actor=cast.reviewer.actor, subject_id=action.id)
    assert not seen.needs_attention


def test_one_person_cannot_retry_what_took_two(cast, steps, clock):
    set_policies('[[policy]]\nname = "Two"\napprovals = 2')
    action = cast.teammate.approve(steps.approved())
    steps.claim(action, lease_s=1)
    clock.passes(1)
    with refused(409, saying="ask again"):
        steps.resolve(action, "retry")
    assert steps.resolve(action, "executed").status == "executed"
