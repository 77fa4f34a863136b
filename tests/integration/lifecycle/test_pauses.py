"""A paused agent, an inactive one, and one with too much pending."""

import pytest

from approvals import lifecycle
from approvals.config import pauses
from approvals.domain import inputs
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Agent
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.records import now, refused
from tests.integration.audit.history import actions_of, faults

RECOMMENDED = {"recommendation": {"verdict": "approve"}}
BY_DEFAULT = '[[policy]]\nname = "Brief"\ntimeout = "1m"\non_timeout = "apply_recommendation"\n'


def pause():
    assert pauses.pause("billing-bot", actor=COMMAND_LINE)


def resume():
    assert pauses.resume("billing-bot", actor=COMMAND_LINE)


def test_nothing_new_starts_and_nothing_is_approved_until_it_ends(cast, steps):
    pending, approved, (ready, _) = cast.agent.park(), steps.approved(dispatch=True), steps.ready()
    pause()
    stopped = [
        cast.agent.park,
        cast.agent.park_run,
        lambda: steps.claim(approved),
        lambda: steps.claim(ready),
    ]
    for step in stopped:
        with refused(429, "agent_paused"):
            step()
    with refused(409, "agent_paused"):
        cast.reviewer.approve(pending)
    as_agent, resumption = {"actor": cast.agent.actor}, inputs.NextResumption(workflow="refunds")
    assert lifecycle.claim_next_action(**as_agent, claim=inputs.NextActionClaim()) is None
    assert lifecycle.resume_next_run(**as_agent, resumption=resumption) is None
    assert cast.reviewer.approve(cast.other_agent.park()).status == "approved"
    resume()
    assert all(step() for step in stopped)
    assert cast.reviewer.approve(pending).status == "approved"


def test_what_is_under_way_goes_on(cast, steps):
    pending, executing, (run, _) = cast.agent.park(idempotency_key="k"), steps.approved(), steps.ready()
    claim_id, run_claim_id = steps.claim(executing), steps.claim(run)
    set_policies('[[policy]]\nname = "All"\ndecide = "approve"')
    pause()
    assert cast.agent.park(idempotency_key="k") == pending
    assert steps.claim(executing, claim_id=claim_id) == claim_id
    steps.renew(executing, claim_id=claim_id)
    assert steps.report(executing, "executed", claim_id=claim_id).status == "executed"
    assert cast.reviewer.reject(pending).status == "rejected"
    assert steps.park_again(run, claim_id=run_claim_id).status == "parked"
    assert actions_of(run)[-1].status == "pending"
    assert faults() == []


def test_an_unknown_outcome_is_not_retried(cast, steps, clock):
    action = steps.approved(idempotent=True)
    steps.claim(action, lease_s=5)
    pause()
    clock.passes(6)
    assert now(action).status == "outcome_unknown"
    with refused(409, "agent_paused"):
        steps.resolve(action, "retry")


@pytest.mark.parametrize("swept", [True, False])
@pytest.mark.parametrize("escalates", [True, False])
def test_a_step_that_ran_out_starts_again_when_the_pause_ends(cast, clock, swept, escalates):
    set_policies(BY_DEFAULT + 'escalate = [{ team = "Leads", timeout = "1h" }]' * escalates)
    assert cast.reviewer.key
    action = cast.agent.park(**RECOMMENDED)
    pause()
    clock.passes(7200, swept=swept)
    assert faults() == []
    resume()
    clock.passes(0)
    clock.passes(59)
    assert (now(action).status, now(action).step) == ("pending", 0)
    clock.passes(1)
    assert (now(action).status, now(action).step) == (("pending", 1) if escalates else ("approved", 0))
    assert faults() == []


def test_the_agents_own_limit_still_binds(cast, clock):
    set_policies(BY_DEFAULT)
    soon, later = (cast.agent.park(expires_in=seconds, **RECOMMENDED) for seconds in (30, 90))
    pause()
    clock.passes(61)
    assert (now(soon).status, now(later).status) == ("expired", "pending")
    clock.passes(29)
    assert now(later).status == "expired"
    assert faults() == []


def test_an_inactive_agents_actions_are_not_approved(cast, clock):
    set_policies(BY_DEFAULT)
    action = cast.agent.park(**RECOMMENDED)
    Agent.objects.update(is_active=False)
    with refused(409, "agent_inactive"):
        cast.reviewer.approve(action)
    clock.passes(60)
    assert now(action).status == "expired"


def test_past_its_most_pending_count_an_agent_must_wait(cast, steps):
    run, _ = steps.ready()
    claim_id = steps.claim(run)
    Agent.objects.update(most_pending=2)
    first = cast.agent.park()
    with refused(429, "too_many_pending"):
        cast.agent.park_run(an_ask(), an_ask())
    second = cast.agent.park()
    with refused(429, "too_many_pending"):
        cast.agent.park()
    revised = cast.agent.park(revises=str(first.id))
    steps.park_again(run, claim_id=claim_id)
    for one in (second, revised, run):
        steps.cancel(one)
    assert cast.agent.park_run(*[an_ask()] * 3).status == "parked"  # or it could never be parked
