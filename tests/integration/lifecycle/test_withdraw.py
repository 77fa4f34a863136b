"""Withdrawing all of an agent's work."""

import threading
from contextlib import contextmanager, suppress

import pytest
from django.db import connection

from approvals import lifecycle
from approvals.config import pauses
from approvals.db import named_locks
from approvals.db.held_locks import each_when_free
from approvals.db.transactions import for_update, write_transaction
from approvals.domain.actors import COMMAND_LINE
from approvals.errors import Conflict
from approvals.lifecycle import withdraw
from approvals.models import Action, Agent, Run
from tests.harness.api import an_ask
from tests.harness.records import now, refused, story
from tests.harness.waits import at_once
from tests.integration.audit.history import actions_of, faults


def begin():
    return lifecycle.Withdrawal("billing-bot", actor=COMMAND_LINE)


def finish(withdrawal):
    list(withdrawal.steps())
    return withdrawal


def statuses(*subjects):
    return [now(one).status for one in subjects]


@contextmanager
def held_elsewhere(take):
    """Gives the function that lets go."""
    taken, released = threading.Event(), threading.Event()

    def hold():
        with write_transaction():
            take()
            taken.set()
            released.wait(20)
        connection.close()

    holder = threading.Thread(target=hold)
    holder.start()
    assert taken.wait(20)
    try:
        yield released.set
    finally:
        released.set()
        holder.join()


@pytest.mark.slow
def test_it_cancels_whatever_has_not_begun_and_says_what_it_left(cast, steps, clock):
    pending, approved, executing, unknown = cast.agent.park(), *(steps.approved() for _ in range(3))
    parked, (ready, _), (stalled, _) = cast.agent.park_run(), steps.ready(), steps.ready()
    (running, begun, unclaimed), (moved_on, left_behind) = steps.ready(an_ask(), an_ask()), steps.ready()
    run_claim_id = steps.claim(running)
    claim_id = steps.claim(begun, run_claim_id=run_claim_id)
    steps.report(moved_on, "completed", claim_id=steps.claim(moved_on))
    steps.claim(executing)
    steps.claim(unknown, lease_s=1)
    steps.claim(stalled, lease_s=1)
    clock.passes(2)
    others = cast.other_agent.park(), cast.other_agent.park_run()

    assert finish(begin()).cancelled == {"runs": 3, "actions": 6}

    assert statuses(pending, approved, unclaimed, *actions_of(parked)) == ["expired"] * 4
    assert statuses(parked, ready, stalled) == ["cancelled"] * 3
    assert story(parked) == ["parked", "cancelled"]  # never ready, not even for a moment
    assert statuses(executing, unknown, left_behind) == ["executing", "outcome_unknown", "approved"]
    assert statuses(*others) == ["pending", "parked"]
    assert withdraw.what_is_left("billing-bot") == [
        "Left: 1 run running, which may finish or park again.",
        "Left: 2 actions executing, which hitl cannot stop.",
        "Left: 1 action with an unknown outcome, for a reviewer.",
        "The agent is not paused, so it can ask again.",
    ]
    with refused(409):
        steps.claim(unclaimed, run_claim_id=run_claim_id)
    steps.report(begun, "executed", claim_id=claim_id)
    assert steps.report(running, "completed", claim_id=run_claim_id).status == "completed"
    assert faults() == []


def test_each_is_taken_as_it_stands_when_its_turn_comes(cast, steps):
    rejected, claimed, (resumed, unclaimed) = cast.agent.park(), steps.approved(), steps.ready()
    withdrawal = begin()
    cast.reviewer.reject(rejected)
    steps.claim(claimed)
    steps.claim(resumed)
    later = cast.agent.park()

    assert (finish(withdrawal).cancelled, withdrawal.remaining) == ({"actions": 1}, 0)
    assert statuses(rejected, claimed, resumed, unclaimed) == ["rejected", "executing", "running", "expired"]
    assert now(later).is_pending
    assert "Left: 1 action that came meanwhile" in " ".join(withdraw.what_is_left("billing-bot"))


def test_only_an_admin_withdraws_and_only_from_an_agent_that_exists(cast):
    with refused(403):
        lifecycle.Withdrawal(cast.agent.name, actor=cast.reviewer.actor)
    with refused(404, saying="no agent called “nobody”"):
        lifecycle.Withdrawal("nobody", actor=cast.admin.actor)


@pytest.mark.slow
def test_in_a_race_each_action_is_either_claimed_or_cancelled(cast, steps, monkeypatch):
    monkeypatch.setattr(withdraw, "_ACTIONS_AT_ONCE", 3)
    monkeypatch.setattr(withdraw, "_RUNS_AT_ONCE", 2)
    actions, runs = [cast.agent.park() for _ in range(15)], [cast.agent.park_run() for _ in range(6)]
    assert cast.reviewer
    claimed = []

    def approve_and_claim(subjects):
        for one in subjects:
            with suppress(Conflict):
                action = cast.reviewer.approve(one.actions.get() if isinstance(one, Run) else one)
                steps.claim(action, run_claim_id=steps.claim(one) if isinstance(one, Run) else None)
                claimed.append(action.id)
        connection.close()

    def cancel():
        withdrawal = finish(begin())
        connection.close()
        return withdrawal.cancelled["actions"]

    racers = [lambda: approve_and_claim(actions[::-1]), lambda: approve_and_claim(runs[::-1])]
    first, second, *_ = at_once([cancel, cancel, *racers])
    assert set(Action.objects.exclude(status="expired").values_list("id", flat=True)) == set(claimed)
    assert first + second + len(claimed) == 21
    assert set(statuses(*runs)) <= {"cancelled", "running"}
    assert faults() == []


@pytest.mark.postgres_only
def test_a_locked_action_holds_up_no_other_and_is_waited_for(cast):
    locked, free = cast.agent.park(), cast.agent.park()
    with held_elsewhere(lambda: for_update(Action.objects).get(id=locked.id)) as let_go:
        remaining_steps = begin().steps()
        assert (next(remaining_steps), statuses(locked, free)) == (1, ["pending", "expired"])
        threading.Timer(0.15, let_go).start()
        assert (list(remaining_steps), statuses(locked)) == ([1], ["expired"])


@pytest.mark.slow
@pytest.mark.postgres_only
@pytest.mark.parametrize("is_let_go", [True, False])
def test_an_agent_that_is_held_up_is_paused_last_if_at_all(cast, settings, is_let_go):
    names = [cast.agent.name, cast.other_agent.name]
    with held_elsewhere(lambda: named_locks.agent(names[0], shared=True)) as let_go:
        settings.HITL_DATABASE_TIMEOUT = 1
        paused = each_when_free(names, lambda name: pauses.pause(name, actor=COMMAND_LINE))
        assert next(paused) == (names[1], True)
        if is_let_go:
            threading.Timer(1, let_go).start()  # as late as a stopped server's lock is freed
        assert list(paused) == [(names[0], True)] * is_let_go
    assert Agent.objects.exclude(paused_at=None).count() == 1 + is_let_go
