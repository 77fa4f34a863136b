from approvals.models import Action, Run
from approvals.reads import queries
from tests.harness.api import an_ask
from tests.harness.records import now, refused, story

ID = "a-claim-id-of-some-length"


def test_a_runs_action_is_claimed_only_under_a_live_resume_of_its_park(steps, clock):
    run, first, second = steps.ready(an_ask(), an_ask())
    with refused(409, "run_claim_required"):
        steps.claim(first)
    with refused(409, "claim_required"):
        steps.report(first, "executed")

    lost = steps.claim(run, lease_s=1)
    steps.report(first, "executed", claim_id=steps.claim(first, run_claim_id=lost))
    clock.passes(1, swept=False)
    with refused(409, "run_claim_required"):
        steps.claim(second, run_claim_id=lost)

    steps.resolve(run, "retry")
    live = steps.claim(run)
    with refused(409, saying="is executed"):
        steps.claim(first, run_claim_id=live)
    steps.cast.reviewer.approve(steps.park_again(run, claim_id=live).actions.get(park=2))
    with refused(409, "run_claim_required"):
        steps.claim(second, run_claim_id=steps.claim(run))


def test_a_run_cannot_move_on_past_an_unfinished_action(steps, clock):
    run, action = steps.ready()
    steps.claim(action, run_claim_id=steps.claim(run, claim_id=ID, lease_s=5), lease_s=10)
    with refused(409, "action_executing"):
        steps.park_again(run, claim_id=ID)
    with refused(409, "action_executing"):
        steps.report(run, "completed", claim_id=ID)
    for _ in ("executing", "outcome_unknown"):
        clock.passes(5)
        with refused(409, saying=f"“{action.title}”"):
            steps.resolve(run, "retry")
    steps.resolve(action, "retry")
    assert steps.resolve(run, "retry").status == "ready"


def test_an_action_of_a_park_that_has_ended_cannot_be_retried(steps, clock):
    run, action = steps.ready()
    steps.claim(action, run_claim_id=steps.claim(run, claim_id=ID), lease_s=1)
    clock.passes(1)
    steps.park_again(run, claim_id=ID)
    with refused(409, saying="run has ended or moved on"):
        steps.resolve(action, "retry")


def test_parking_again_twice_changes_nothing_more(steps):
    run, _ = steps.ready(version=1, context={"summary": "kept"})
    steps.claim(run, claim_id=ID, version="1")
    for _ in range(2):
        steps.park_again(run, claim_id=ID, checkpoint={"step": 2})
    assert (run.actions.count(), story(run)) == (2, ["parked", "ready", "running", "parked"])
    assert (now(run).version, now(run).ask.context_value) == ("1", {"summary": "kept"})
    assert b"".join(queries.checkpoint(run).json_parts()) == b'{"step":2}'
    with refused(409, "claim_ended"):
        steps.park_again(run, an_ask(title="Another"), claim_id=ID)


def test_a_refused_park_leaves_the_claim_and_the_checkpoint(cast, steps):
    run, action = steps.ready()
    steps.claim(run, claim_id=ID)
    with refused(404):
        steps.park_again(run, an_ask(revises=str(action.id)), an_ask(revises=ID), claim_id=ID, checkpoint=2)
    assert (now(run).status, now(action).status, Action.objects.count()) == ("running", "approved", 1)
    assert b"".join(queries.checkpoint(run).json_parts()) == b'{"step":1}'
    with refused(409, saying="parking that run again"):
        cast.agent.park(revises=str(action.id))
    steps.park_again(run, an_ask(revises=str(action.id)), claim_id=ID)
    assert now(action).closed_reason == "revised"


def test_only_a_caller_that_names_the_version_resumes(steps):
    run, _ = steps.ready(version="1")
    for offer in ({}, {"version": "3", "migrates_from": ["2"]}):
        with refused(409, "version_mismatch"):
            steps.claim(run, **offer)
    with refused(409, "park_mismatch"):
        steps.claim(run, version="1", park=2)
    assert now(run).status == "ready"
    assert steps.claim(run, version="3", migrates_from=["1", "2"], park=1)


def test_an_idempotent_run_resumes_by_itself_only_when_no_outcome_is_in_doubt(steps, clock):
    run, action = steps.ready(idempotent=True)
    steps.claim(run, lease_s=1)
    clock.passes(1)
    held = steps.claim(action, run_claim_id=steps.claim(run, lease_s=1), lease_s=1)
    clock.passes(1)
    assert (now(run).status, now(action).status) == ("stalled", "outcome_unknown")
    steps.report(action, "executed", claim_id=held)
    assert now(run).status == "ready"


def test_cancelling_withdraws_the_park_and_keeps_the_checkpoint(cast, steps):
    run = cast.agent.park_run(an_ask(), an_ask(), an_ask())
    approved, rejected, pending = run.actions.order_by("id")
    cast.reviewer.approve(approved)
    cast.reviewer.reject(rejected)
    steps.cancel(run)
    assert [now(one).status for one in (approved, rejected, pending)] == ["expired", "rejected", "expired"]
    assert story(run) == ["parked", "cancelled"]
    assert b"".join(queries.checkpoint(run).json_parts()) == b'{"step":1}'


def test_a_runs_key_ignores_the_checkpoint_alone(cast):
    run = cast.agent.park_run(idempotency_key="k")
    assert cast.agent.park_run(idempotency_key="k", checkpoint="other") == run
    with refused(409, "idempotency_conflict"):
        cast.agent.park_run(an_ask(title="Other"), idempotency_key="k")
    assert Run.objects.count() == Action.objects.count() == 1


def test_a_new_checkpoint_is_labelled_with_the_version_that_wrote_it(steps):
    run, _ = steps.ready(version="1")
    steps.claim(run, claim_id=ID, version="3", migrates_from=["1"])
    assert steps.park_again(run, claim_id=ID, checkpoint={"step": 2}).version == "3"
    with refused(409, "claim_ended"):  # not a repeat, so it must not be acknowledged
        steps.park_again(run, claim_id=ID, checkpoint={"step": 3})
