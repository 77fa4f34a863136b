"""A policy's limit, by count and by total."""

from fractions import Fraction
from random import Random

import pytest

from approvals.config import policies, policy_states
from approvals.db import named_locks
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Policy
from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.records import now, refused, shown
from tests.integration.audit.history import actions_of, faults


def limit(terms, more="", name="Small"):
    set_policies(f'[[policy]]\nname = "{name}"\ndecide = "approve"\nlimit = {{ {terms} }}\n{more}')


def outcome(action):
    return action.review_reason or action.status


def pay(agent, amount, **fields):
    return outcome(agent.park(payload={"amount": amount}, editable=None, **fields))


def rename(old, new):
    Policy.objects.filter(name=old).update(name=new)
    policies.publish(Policy.objects.get(name=new), actor=COMMAND_LINE)


def test_each_agent_has_its_own_window_which_ends_now(cast, clock):
    limit('per = "1h", count = 2')
    assert pay(cast.agent, 1) == "approved"
    clock.passes(1800)
    assert [pay(cast.agent, 1), pay(cast.agent, 1), pay(cast.other_agent, 1)] == [
        "approved",
        "limit",
        "approved",
    ]
    clock.passes(1799)
    assert pay(cast.agent, 1) == "limit"
    clock.passes(1)
    assert [pay(cast.agent, 1), pay(cast.agent, 1)] == ["approved", "limit"]
    assert faults() == []


def test_sums_are_exact(cast):
    limit('per = "1d", total = 0.3, of = "payload.amount"')
    assert [pay(cast.agent, one) for one in (0.1, 0.2, 1e-40, 0)] == [
        "approved",
        "approved",
        "limit",
        "approved",
    ]


@pytest.mark.parametrize("amount", [None, -1, "5", True, [5], {"eur": 5}, 1e-200, 1e200])
def test_an_amount_that_cannot_be_added_goes_to_people(cast, amount):
    limit('per = "1d", total = 100, of = "payload.amount"')
    assert pay(cast.agent, amount) == "limit"


def test_a_star_adds_up_a_list(cast):
    limit('per = "1d", total = 10, of = "payload.amount.*.eur"')
    lists = [[{"eur": 4}, {"eur": 5}], [{"eur": 5}, {"eur": -5}], [{"eur": 1}, {}], {"eur": 1}, [{"eur": 2}]]
    assert [pay(cast.agent, one) for one in lists] == ["approved", *["limit"] * 4]


def test_the_actions_of_one_run_count_against_each_other_and_a_repeat_counts_once(cast):
    limit('per = "1d", count = 3')
    assert [pay(cast.agent, 1, idempotency_key="k") for _ in range(3)] == ["approved"] * 3
    run = cast.agent.park_run(*[an_ask()] * 3)
    assert list(map(outcome, actions_of(run))) == ["approved", "approved", "limit"]
    assert faults() == []


def test_waiting_does_not_get_round_a_limit(cast, clock):
    limit('per = "1d", count = 1', 'timeout = "1m"\non_timeout = "apply_recommendation"')
    assert cast.reviewer.key
    _, over = (cast.agent.park(recommendation={"verdict": "approve"}) for _ in range(2))
    assert shown(over)["on_timeout"] == "abandon"
    clock.passes(61)
    assert now(over).status == "expired"


def test_the_window_outlasts_edits_renames_and_removal(cast):
    terms = 'per = "1d", count = 1'
    limit(terms)
    assert pay(cast.agent, 1) == "approved"
    for edit in (
        lambda: limit('per = "2d", count = 1'),
        lambda: rename("Small", "Tiny"),
        lambda: (set_policies(""), limit(terms, name="Tiny")),
        lambda: (set_policies('[[policy]]\nname = "Tiny"'), limit(terms, name="Tiny")),
    ):
        edit()
        assert pay(cast.agent, 1) == "limit"


def test_a_park_that_waited_for_its_turn_obeys_an_edit_made_meanwhile(cast, monkeypatch):
    limit('per = "1d", count = 5')
    assert pay(cast.agent, 1) == "approved"
    monkeypatch.setattr(named_locks, "turn_of_agent", lambda agent: limit('per = "1d", count = 1'))
    assert pay(cast.agent, 1) == "limit"


def test_an_edit_cannot_take_an_action_beyond_the_limit_of_another_teams_policy(cast):
    above_300 = 'when = [{ path = "payload.amount", op = "gt", value = 300 }]\nteam = "Finance"'
    limit('per = "1d", total = 500, of = "payload.amount"', above_300)
    action = cast.agent.park()
    with refused(422, "stricter_policy", saying="Finance"):
        cast.reviewer.approve(action, edited={"payload.amount": 501})
    assert cast.reviewer.approve(action, edited={"payload.amount": 500}).status == "approved"


def test_a_rename_cannot_discard_what_a_removed_policy_left(cast):
    limit('per = "1d", count = 1')
    pay(cast.agent, 1)
    limit('per = "1d", count = 1', name="Other")
    with refused(409, saying="still count against its limit"):
        rename("Other", "Small")
    with refused(404):
        policy_states.resume("Unheard of", actor=COMMAND_LINE)


@pytest.mark.slow
def test_it_approves_exactly_what_a_recount_of_the_window_allows(cast, clock):
    random, approved, moment, seen = Random(1), [], 0, set()
    for step in range(150):
        if step % 30 == 0:
            per, count, total = random.choice([20, 60]), random.randint(2, 6), random.choice([5, 12])
            limit(f'per = "{per}s", count = {count}, total = {total}, of = "payload.amount"')
        clock.passes(gap := random.choice([0, 0, 1, 5, 20]), swept=False)
        moment, cents = moment + gap, random.randint(0, 400)
        window = [Fraction(cents, 100), *(amount for at, amount in approved if at > moment - per)]
        fits = len(window) <= count and sum(window) <= total
        assert pay(cast.agent, cents / 100) == ("approved" if fits else "limit"), step
        approved += [(moment, window[0])] * fits
        seen.add(fits)
    assert seen == {True, False}
