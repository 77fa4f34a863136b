"""Whether enough active people can still decide an action, and what follows when they cannot."""

from contextlib import suppress

import pytest
from django.contrib.auth.models import Group
from django.http import HttpRequest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from approvals import lifecycle
from approvals.audit.append import record_configuration
from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from approvals.errors import NotFound, Refusal
from approvals.models import Action, Audience
from approvals.reads import documents
from approvals.security import deciders
from approvals.security.deciders import Roster
from approvals.web.accounts import passwords
from tests.harness.cast import PASSWORD, Person, set_policies
from tests.harness.records import now, refused, shown, story

POLICIES = """
[[policy]]
name = "Two"
kind = "two"
approvals = 2
timeout = "1m"
on_timeout = "apply_recommendation"

[[policy]]
name = "Up"
kind = "up"
timeout = "1m"
escalate = [{ team = "Leads", timeout = "1m" }]
on_timeout = "apply_recommendation"

[[policy]]
name = "One"
timeout = "1m"
on_timeout = "apply_recommendation"
"""
YES = {"verdict": "approve"}


@pytest.fixture(autouse=True)
def policies(cast):
    set_policies(POLICIES)


def change(person, *, teams=None, active=True):
    """As the admin does it."""
    user, before = person.user, people.describe_user(person.user)
    user.is_active = active
    user.save()
    if teams is not None:
        user.groups.set(Group.objects.filter(name__in=teams))
    after = people.describe_user(user)
    record_configuration("user.changed", actor=COMMAND_LINE, name=user.username, before=before, after=after)


def deactivate(person):
    change(person, active=False)


def reroute(cast, action, team):
    return lifecycle.reroute_action(
        actor=cast.admin.actor, action_id=action.id, team=Group.objects.get(name=team)
    )


def test_an_action_is_stranded_while_its_teams_have_too_few_active_people(cast):
    one, two = cast.agent.park(), cast.agent.park(kind="two")
    assert (set(deciders.stranded()), deciders.shortfall(two)) == ({one, two}, 2)
    _ = cast.reviewer, cast.admin, cast.outsider
    assert (set(deciders.stranded()), deciders.shortfall(two)) == ({two}, 1)
    _ = cast.teammate
    assert (set(deciders.stranded()), deciders.shortfall(two)) == (set(), 0)
    deactivate(cast.teammate)
    assert set(deciders.stranded()) == {two}


def test_an_approval_counts_once_and_not_after_its_giver_has_left(cast):
    by_leaver, by_stayer = cast.agent.park(kind="two"), cast.agent.park(kind="two")
    cast.teammate.approve(by_leaver)
    cast.reviewer.approve(by_stayer)
    deactivate(cast.teammate)
    assert set(deciders.stranded()) == {by_stayer, by_leaver}
    assert cast.reviewer.approve(by_leaver).status == "pending"


def test_a_change_is_charged_only_with_what_it_strands(cast):
    one, _already = cast.agent.park(), cast.agent.park(kind="two")
    cast.reviewer.approve(cast.agent.park())
    before = Roster.read()
    change(cast.reviewer, teams=["Reviewers", "Leads"])
    assert list(deciders.newly_stranded(Roster.read(), before=before)) == []
    change(cast.reviewer, teams=["Leads"])
    assert list(deciders.newly_stranded(Roster.read(), before=before)) == [one]


def test_listing_the_stranded_and_their_deadlines_takes_no_query_for_each_team(
    cast, django_assert_num_queries
):
    terms = 'approvals = 2, on_timeout = "apply_recommendation"'
    teams = [f"T{number}" for number in range(5)]
    tables = (f"{{ name = {one!r}, kind = {one!r}, team = {one!r}, {terms} }}" for one in teams)
    set_policies(f"policy = [{', '.join(tables)}]")
    alone = Person("alone", *teams)
    actions = [alone.approve(cast.agent.park(kind=team, recommendation=YES)) for team in teams]
    with django_assert_num_queries(4):
        assert deciders.stranded().count() == 5
    with django_assert_num_queries(1):
        assert {one["on_timeout"] for one in documents.actions(actions, context=False)} == {"abandon"}


def test_auditors_cannot_decide_what_an_earlier_version_routed_to_them(cast):
    action = cast.agent.park()
    Action.objects.update(audience=Audience.ensure(["Auditors"]))
    with pytest.raises(NotFound):
        cast.auditor.approve(action)
    assert list(deciders.stranded()) == [action]


def test_nothing_can_be_rerouted_to_auditors(cast):
    with refused(400, saying="can only read"):
        reroute(cast, cast.agent.park(), "Auditors")


def test_a_reroute_to_the_same_team_says_so_and_keeps_its_approvals(cast):
    action = cast.reviewer.approve(cast.agent.park(kind="two"))
    with refused(409, "unchanged", saying="Nothing changed"):
        reroute(cast, action, "Reviewers")
    assert (now(action).approvers, story(action)) == (["reviewer"], ["created", "approval_given"])


def test_a_timeout_does_not_approve_what_was_sent_to_an_empty_team(cast, clock):
    _ = cast.reviewer
    kept, sent, refusable = [cast.agent.park(recommendation=one) for one in (YES, YES, {"verdict": "reject"})]
    for action in (sent, refusable):
        reroute(cast, action, "Leads")
    foretold = [shown(one)["on_timeout"] for one in (kept, sent, refusable)]
    assert foretold == ["apply_recommendation", "abandon", "apply_recommendation"]
    clock.passes(60)
    assert [now(one).status for one in (kept, sent, refusable)] == ["approved", "expired", "rejected"]
    assert shown(sent)["on_timeout"] == "abandon"


@pytest.mark.parametrize("is_in_time", [True, False])
@pytest.mark.parametrize("way_in", ["password", "key"])
def test_someone_invited_counts_only_once_they_have_a_way_in(cast, clock, way_in, is_in_time):
    invited, action = people.add_user("invited", actor=COMMAND_LINE), cast.agent.park(recommendation=YES)
    people.revoke_key(people.issue_key(invited, actor=COMMAND_LINE)[0], actor=COMMAND_LINE)
    people.issue_key(invited, actor=COMMAND_LINE, expires_at=action.created_at)
    assert (list(deciders.stranded()), shown(action)["on_timeout"]) == ([action], "abandon")
    clock.passes(30 if is_in_time else 61, swept=False)
    if way_in == "key":
        people.issue_key(invited, actor=COMMAND_LINE)
    else:
        passwords.replace(HttpRequest(), invited, PASSWORD, event_type="user.password_set")
    assert list(deciders.stranded()) == []
    clock.passes(60)
    assert now(action).status == ("approved" if is_in_time else "expired")


def test_someone_who_signs_in_without_a_password_counts(cast, client):
    action = cast.agent.park()
    through_provider = people.add_user("guest", actor=COMMAND_LINE)
    client.force_login(through_provider, backend="django.contrib.auth.backends.ModelBackend")
    assert deciders.shortfall(action) == 0


@pytest.mark.parametrize("how", ["created", "reactivated", "put in the team"])
def test_someone_who_joins_after_the_deadline_and_before_the_sweep_could_not_have_decided(cast, clock, how):
    deactivate(cast.reviewer)
    action, outsider = cast.agent.park(recommendation=YES), cast.outsider.user
    clock.passes(61, swept=False)
    if how == "created":
        _ = cast.teammate
    elif how == "reactivated":
        change(cast.reviewer)
    else:
        Group.objects.get(name="Reviewers").user_set.add(outsider)
        members = {"before": {"members": ["reviewer"]}, "after": {"members": ["outsider", "reviewer"]}}
        record_configuration("team.changed", actor=COMMAND_LINE, name="Reviewers", **members)
    clock.passes(0)
    assert (now(action).status, now(action).closed_reason) == ("expired", "timeout")


@pytest.mark.slow
def test_in_any_order_the_stranded_are_listed_and_no_timeout_approves_one(cast, clock):
    everyone, teams = [cast.reviewer, cast.teammate, cast.lead], ["Reviewers", "Leads", "Auditors"]
    somebody, some_teams = st.sampled_from(everyone), st.sets(st.sampled_from(teams), max_size=2)
    reached = set()

    class Teams(RuleBasedStateMachine):
        """The model is who is in which team, and whether they were enough when the deadline passed."""

        @initialize(kind=st.sampled_from(["one", "two", "up"]), places=st.tuples(*[some_teams] * 3))
        def park(self, kind, places):
            self.places, self.enough_at_deadline = {}, None
            for person, place in zip(everyone, places, strict=True):
                self.move(person, place, active=True)
            self.action = cast.agent.park(kind=kind, recommendation=YES)

        def has_enough(self, action):
            able = {name for name, place in self.places.items() if place & {*action.teams} - {"Auditors"}}
            return len(able | {*action.approvers}) >= action.rule.approvals

        @rule(person=somebody, place=some_teams, active=st.sampled_from([True, True, False]))
        def move(self, person, place, active):
            change(person, teams=place, active=active)
            self.places[person.name] = place if active else set()

        @rule(team=st.sampled_from(teams))
        def send(self, team):
            with suppress(Refusal):
                reroute(cast, self.action, team)

        @rule(person=somebody)
        def approve(self, person):
            with suppress(Refusal):
                person.approve(self.action)
                assert self.places[person.name] & {*now(self.action).teams} - {"Auditors"}

        @rule(swept=st.booleans())
        def wait(self, swept):
            action = now(self.action)
            if action.is_pending and not action.escalates_at and self.enough_at_deadline is None:
                self.enough_at_deadline = self.has_enough(action)
            clock.passes(61, swept=swept or bool(action.escalates_at))

        def teardown(self):
            if hasattr(self, "action"):
                for _ in ("escalation", "deadline"):
                    self.wait(swept=True)
                self.the_list_and_the_timeout_agree_with_the_model()

        @invariant()
        def the_list_and_the_timeout_agree_with_the_model(self):
            action = now(self.action)
            is_stranded = action.is_pending and not self.has_enough(action)
            assert deciders.stranded().filter(id=action.id).exists() == is_stranded
            if action.decided_by_type == "policy":
                assert self.enough_at_deadline
            reached.add((action.status, action.decided_by_type, is_stranded))

    run_state_machine_as_test(Teams, settings=settings(max_examples=40, stateful_step_count=8))
    assert reached >= {("pending", None, True), ("approved", "policy", False), ("expired", None, False)}
