"""Trust is earned, is checked, and takes itself back."""

import pytest

from approvals.config import policy_states
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Notice, PolicyState
from tests.harness.cast import set_policies
from tests.harness.records import now, refused
from tests.integration.audit.history import faults
from tests.integration.lifecycle.test_limits import outcome, rename

RARELY = 1e-15


def checking(share=RARELY, first=2, more="", name="Small"):
    terms = f"spot_check = {share}\nspot_check_first = {first}"
    set_policies(f'[[policy]]\nname = "{name}"\ndecide = "approve"\ntimeout = "1m"\n{terms}\n{more}')


def earn(cast, times=2):
    for _ in range(times):
        action = cast.agent.park()
        assert outcome(action) == "spot_check"
        cast.reviewer.approve(action)


def test_each_agent_earns_trust_for_itself(cast):
    checking()
    earn(cast)
    assert [outcome(cast.agent.park()), outcome(cast.other_agent.park())] == ["approved", "spot_check"]
    assert faults() == []


@pytest.mark.slow
def test_about_the_share_is_checked(cast):
    checking(share=0.5, first=1)
    earn(cast, 1)
    assert 25 < [outcome(cast.agent.park()) for _ in range(120)].count("spot_check") < 95


@pytest.mark.parametrize("how", ["withdrawn", "revised", "abandon", "reject", "policy changed"])
def test_trust_starts_again(cast, steps, clock, how):
    more = 'on_timeout = "reject"' * (how == "reject")
    checking(more=more)
    waiting = cast.agent.park()
    earn(cast)
    checking(more=more)  # the same file again is no change
    assert outcome(cast.agent.park()) == "approved"
    if how == "withdrawn":
        steps.cancel(waiting)
    elif how == "revised":
        assert outcome(cast.agent.park(revises=str(waiting.id))) == "spot_check"
    elif how == "policy changed":
        checking(more='kind = "refund.*"')
        cast.reviewer.approve(waiting)  # under the old version, so it earns nothing
    else:
        clock.passes(61)
    earn(cast)
    assert outcome(cast.agent.park()) == "approved"


DISAGREEMENTS = {
    "rejected": lambda person, action: person.reject(action),
    "changes requested": lambda person, action: person.reject(action, changes_requested=True, comment="Less"),
    "edited": lambda person, action: person.approve(action, edited={"payload.amount": 1}),
}


@pytest.mark.parametrize("approvals", [1, 2])
@pytest.mark.parametrize("disagree", DISAGREEMENTS.values(), ids=DISAGREEMENTS)
def test_a_person_who_disagrees_suspends_the_policy_for_every_agent(cast, disagree, approvals):
    checking(more=f"approvals = {approvals}")
    action = cast.agent.park()
    disagree(cast.reviewer, action)
    assert PolicyState.objects.get().suspended_by == action
    assert Notice.objects.filter(reason="suspended").get().action == action
    assert outcome(cast.other_agent.park()) == "suspended"
    assert faults() == []


def test_only_an_admin_lifts_a_suspension_and_trust_is_then_earned_anew(cast):
    checking()
    doubtful = cast.agent.park()
    earn(cast)
    cast.reviewer.reject(doubtful)
    for edit in (
        checking,
        lambda: set_policies('[[policy]]\nname = "Small"\ndecide = "approve"'),
        lambda: (set_policies(""), checking()),
        lambda: rename("Small", "Tiny"),
    ):
        edit()
        assert outcome(cast.agent.park()) == "suspended"
    with refused(403):
        policy_states.resume("Tiny", actor=cast.reviewer.actor)
    assert [policy_states.resume("Tiny", actor=COMMAND_LINE) for _ in range(2)] == [True, False]
    earn(cast)
    assert outcome(cast.agent.park()) == "approved"


def test_a_refused_edit_suspends_nothing(cast):
    checking()
    action = cast.agent.park()
    with refused(422):
        cast.reviewer.approve(action, edited={"payload.order": 1})
    assert (now(action).status, PolicyState.objects.get().suspended_at) == ("pending", None)
