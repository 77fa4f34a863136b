"""Whether enough active people can still decide an action, and what follows when they cannot."""

import pytest

from approvals import deciders
from approvals.deciders import Roster
from approvals.models import Action, Audience
from approvals.rules.errors import NotFound
from tests.harness.cast import set_policies

POLICIES = """
[[policy]]
name = "Two"
kind = "two"
approvals = 2
"""


@pytest.fixture(autouse=True)
def policies(cast):
    set_policies(POLICIES)


def deactivate(person):
    person.user.is_active = False
    person.user.save()


def test_an_action_is_stranded_while_its_teams_have_too_few_active_people(cast):
    one, two = cast.agent.park(), cast.agent.park(kind="two")
    assert (set(deciders.stranded()), deciders.shortfall(two)) == ({one, two}, 2)
    _ = cast.reviewer, cast.admin, cast.outsider
    assert (set(deciders.stranded()), deciders.shortfall(two)) == ({two}, 1)
    _ = cast.teammate
    assert (set(deciders.stranded()), deciders.shortfall(two)) == (set(), 0)
    deactivate(cast.teammate)
    assert set(deciders.stranded()) == {two}


def test_an_approval_already_given_counts_once(cast):
    by_leaver, by_stayer = cast.agent.park(kind="two"), cast.agent.park(kind="two")
    cast.teammate.approve(by_leaver)
    cast.reviewer.approve(by_stayer)
    deactivate(cast.teammate)
    assert set(deciders.stranded()) == {by_stayer}
    assert cast.reviewer.approve(by_leaver).status == "approved"


def test_a_proposed_change_counts_only_what_it_would_strand(cast):
    one, _already = cast.agent.park(), cast.agent.park(kind="two")
    cast.reviewer.approve(cast.agent.park())
    now, reviewer = Roster.read(), cast.reviewer.user
    assert list(deciders.newly_stranded(now.with_members("Reviewers", []))) == [one]
    assert list(deciders.newly_stranded(now.with_person(reviewer.pk, ["Finance"]))) == [one]
    assert list(deciders.newly_stranded(now.with_person(reviewer.pk, ["Reviewers", "Finance"]))) == []
    assert list(deciders.newly_stranded(now.with_members("Reviewers", [cast.lead.user]))) == []


def test_auditors_cannot_decide_what_an_earlier_version_routed_to_them(cast):
    action = cast.agent.park()
    Action.objects.update(audience=Audience.ensure(["Auditors"]))
    with pytest.raises(NotFound):
        cast.auditor.approve(action)
    assert list(deciders.stranded()) == [action]
