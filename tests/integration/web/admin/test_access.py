"""Agents, keys, people and teams."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from django.db import connections
from django.utils import timezone

from approvals.errors import Unauthenticated
from approvals.models import Agent, Audience, Content, Event, Key
from approvals.security import access
from approvals.web.admin.base import url_of
from tests.harness.cast import Person, set_policies
from tests.harness.waits import at_once
from tests.integration.web.admin.pages import Visitor, last_event

NEW_KEY = "/admin/approvals/key/add/"


def all_that_is_kept():
    sessions = [session.get_decoded() for session in Session.objects.all()]
    return repr([sessions, *(list(model.objects.values()) for model in (Event, Content, Key, Agent))])


def test_an_agent_keeps_its_name_and_is_deactivated_not_deleted(admin, cast):
    key = cast.agent.key
    admin.send(url_of(cast.agent.agent), name="renamed", is_active=None)
    assert list(Agent.objects.values_list("name", "is_active")) == [("billing-bot", False)]
    assert [one["active"] for one in last_event().content.fields.values()] == [True, False]
    with pytest.raises(Unauthenticated):
        access.authenticate(f"Bearer {key}")
    assert admin.client.post(url_of(cast.agent.agent, "delete"), {"post": "yes"}).status_code == 403


def test_the_webhook_secret_is_shown_on_request_rotated_and_never_recorded(admin):
    admin.send("/admin/approvals/agent/add/", name="mail/eu?1")
    agent = Agent.objects.get()
    assert "whsec_" not in admin.open(url_of(agent)).html + admin.open(url_of(agent, "secret")).html
    assert agent.webhook_secret in admin.send(url_of(agent, "secret")).text
    assert last_event().type == "agent.secret_shown"
    form = admin.open(url_of(agent, "rotate")).fields
    page, reloaded = (admin.client.post(url_of(agent, "rotate"), form, follow=True) for _ in range(2))
    assert "not rotated again" in reloaded.text
    assert Agent.objects.get().previous_secret_seed == agent.secret_seed
    assert agent.webhook_secret != Agent.objects.get().webhook_secret
    assert Agent.objects.get().webhook_secret in page.text
    assert "whsec_" not in all_that_is_kept()


@pytest.mark.slow
def test_a_key_is_shown_once_works_and_is_kept_nowhere(admin, cast, caplog):
    form = admin.open(admin.open(url_of(cast.agent.agent)).links["Issue a key"])
    response = admin.client.post(NEW_KEY, form.fields | {"label": "production"})
    [token] = re.findall(r"hitl_[\w-]{43}", response.content.decode())
    assert "already issued" in admin.client.post(NEW_KEY, form.fields | {"label": "production"}).text
    assert "no-store" in response["Cache-Control"]
    assert access.authenticate(f"Bearer {token}").actor.name == "billing-bot"
    later = (
        admin.open(admin.open(url_of(cast.agent.agent)).links["Keys"]).html
        + admin.open(url_of(Key.objects.get())).html
    )
    assert "production" in later
    assert token not in later + all_that_is_kept() + caplog.text + str(response.cookies)
    assert Event.objects.filter(type__startswith="key.").get().actor_name == "admin"
    assert "Copy this key" in admin.send(NEW_KEY, agent=cast.agent.name, label="production").text


@pytest.mark.slow
def test_a_key_needs_one_owner_and_an_expiry_to_come(admin, cast):
    both = {"agent": cast.agent.name, "user": cast.reviewer.user.pk}
    assert "either an agent or a person" in admin.send(NEW_KEY).text
    assert "either an agent or a person" in admin.send(NEW_KEY, **both).text
    past = {"expires_at": "2020-01-01T00:00"}
    assert "That time has passed" in admin.send(NEW_KEY, agent=cast.agent.name, **past).text
    assert not Key.objects.exists()


@pytest.mark.slow
def test_a_persons_key_can_be_read_only_and_stays_so(admin, cast):
    assert "Only a person's key can be" in admin.send(NEW_KEY, agent=cast.agent.name, read_only="on").text
    assert "Copy this key" in admin.send(NEW_KEY, user=cast.auditor.user.pk, read_only="on").text
    assert "Read-only" in admin.open("/admin/approvals/key/").text
    admin.send(url_of(Key.objects.get()), label="collector", read_only="")
    assert list(Key.objects.values_list("label", "read_only")) == [("collector", True)]


def test_a_key_is_given_an_expiry_and_then_revoked_for_good(admin, cast):
    token, key = cast.reviewer.key, Key.objects.get()
    day = f"{timezone.now() + timedelta(days=2):%Y-%m-%d}"
    admin.send(url_of(key), expires_at=f"{day}T12:00")
    assert last_event().content.fields["after"]["expires_at"].startswith(day)
    assert "Revoked" in admin.send(url_of(key, "revoke")).text
    with pytest.raises(Unauthenticated):
        access.authenticate(f"Bearer {token}")
    assert "Revoked" in admin.open(url_of(key)).text
    assert admin.client.post(url_of(key), {"label": "back"}).status_code == 403


def test_a_new_person_joins_reviewers_and_is_invited_by_a_link_that_works(admin, client):
    assert "Invite by link" in admin.send("/admin/auth/user/add/", username="dana").text
    dana = User.objects.get(username="dana")
    assert last_event().content.fields["after"]["teams"] == ["Reviewers"]
    assert dana.is_active
    assert not dana.has_usable_password()
    [link] = re.findall(r"http\S+token=\S+", admin.send(url_of(dana, "invite")).text)
    assert client.get(link).status_code == 200
    assert last_event().type == "user.invited"
    assert link.partition("token=")[2] not in all_that_is_kept()
    assert "has this name already" in admin.send("/admin/auth/user/add/", username="Dana").text


@pytest.mark.slow
def test_a_change_of_teams_is_recorded_with_before_and_after(admin, cast):
    admin.send_anyway(url_of(cast.reviewer.user), groups=[cast.lead.user.groups.get().pk], username="other")
    event = last_event()
    assert [one["teams"] for one in event.content.fields.values()] == [["Reviewers"], ["Leads"]]
    assert (event.type, event.facts["name"]) == ("user.changed", "reviewer")
    assert "user.changed" in admin.open(url_of(cast.reviewer.user, "history")).text


@pytest.mark.slow
def test_a_form_left_open_does_not_give_back_what_was_taken_away_meanwhile(admin, cast):
    here = url_of(cast.reviewer.user)
    left_open = admin.open(here).fields
    admin.send_anyway(here, is_active=None)
    page = admin.client.post(here, left_open | {"first_name": "Ann"}, follow=True)
    assert "this person has changed since you opened it" in page.text
    assert not User.objects.get(username="reviewer").is_active


@pytest.mark.one_database
def test_a_password_is_checked_set_and_left_out_of_the_record(admin, cast):
    page, typed = url_of(cast.admin.user, "password"), "a long new passphrase"
    assert "too short" in admin.send(page, new_password1="abc", new_password2="abc").text
    assert "was set" in admin.send(page, new_password1=typed, new_password2=typed).text  # still signed in
    assert User.objects.get().check_password(typed)
    assert (last_event().type, last_event().content) == ("user.password_set", None)


@pytest.mark.slow
@pytest.mark.parametrize("unticked", ["is_superuser", "is_active"])
def test_the_last_active_admin_cannot_be_removed(admin, cast, unticked):
    assert "last active admin" in admin.send(url_of(cast.admin.user), **{unticked: None}).text
    assert admin.client.post(url_of(cast.admin.user, "delete"), {"post": "yes"}).status_code == 403
    admin.send(url_of(cast.reviewer.user), is_superuser="on")
    admin.send(url_of(cast.admin.user), **{unticked: None})
    assert User.objects.get(is_superuser=True, is_active=True) == cast.reviewer.user


def test_two_admins_who_step_down_at_once_leave_one(cast):
    def stepping_down(person):
        visitor = Visitor(person)

        def step_down():
            visitor.client.post(url_of(person.user), {"is_active": "on"})
            connections.close_all()

        return step_down

    at_once([stepping_down(cast.admin), stepping_down(Person("second", is_admin=True))])
    assert User.objects.filter(is_superuser=True).count() == 1


@pytest.mark.slow
def test_a_team_gets_members_and_keeps_its_name(admin, cast):
    admin.send("/admin/auth/group/add/", name="Support", members=[cast.reviewer.user.pk])
    team = Group.objects.get(name="Support")
    admin.send(url_of(team), name="Renamed", members=[cast.lead.user.pk])
    assert last_event().content.fields == {
        "before": {"members": ["reviewer"]},
        "after": {"members": ["lead"]},
    }
    assert cast.lead.actor.teams == {"Leads", "Support"}
    assert "of this name already" in admin.send("/admin/auth/group/add/", name="support").text


@pytest.mark.slow
def test_a_team_is_deleted_only_when_nothing_needs_it(admin, cast):
    def delete(name):
        team = Group.objects.get(name=name)
        return admin.send(url_of(team, "delete"), post="yes").text

    set_policies(
        '[[policy]]\nname = "P"\nteam = "First"\nescalate = [{ team = "Later", timeout = "1h" }]\n'
        '[[policy]]\nname = "Q"\nteam = "Unused"'
    )
    cast.agent.park()
    assert admin.client.post(url_of(cast.auditor.user.groups.get(), "delete")).status_code == 403
    assert "The policy “P”" in delete("Later")
    set_policies("policy = []")
    assert "were sent to it" in delete("First")
    assert "1 waiting action whose policy names it" in delete("Later")
    assert "deleted successfully" in delete("Unused")
    assert last_event().type == "team.deleted"
    assert set(Group.objects.values_list("name", flat=True)) == {"Reviewers", "Auditors", "First", "Later"}
    assert not Audience.objects.filter(key='["Unused"]').exists()
