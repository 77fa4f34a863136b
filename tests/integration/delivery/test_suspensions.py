"""Telling admins that a policy has suspended itself, and what other messages say of allowances."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from approvals import lifecycle
from approvals.config import pauses, policy_states
from approvals.delivery import notices
from approvals.delivery.transports.base import NotNeeded
from approvals.delivery.transports.registry import TRANSPORTS
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Delivery, Policy, Preference
from approvals.web.admin.base import url_of
from tests.harness.api import an_ask
from tests.harness.cast import Person, set_policies
from tests.harness.waits import eventually
from tests.integration.allowances import POLICIES, covered, grant, suspend
from tests.integration.audit.history import Moves
from tests.integration.delivery.support import plain


@pytest.fixture
def _mail_is_on(settings):
    settings.HITL_EMAIL_ENABLED = True


def message_to(person):
    notices.distribute()
    return TRANSPORTS["email"].compose(Delivery.objects.get(user=person.user))


@pytest.mark.slow
def test_active_admins_and_the_teams_channels_are_told(start_engine, cast, mailbox, receiver, add_channel):
    Preference.objects.create(user=cast.admin.user, muted=["new", "reminder"])  # as an older release left it
    Preference.objects.create(user=Person("deaf", is_admin=True).user, muted=["suspended"])
    User.objects.filter(id=Person("gone", is_admin=True).user.id).update(is_active=False)
    ours, theirs = receiver(), receiver()
    add_channel(ours)
    add_channel(theirs, "Leads")
    action = suspend(cast, title="Refund\n@everyone")
    start_engine()
    [mail] = mailbox.wait_for()
    eventually(lambda: not Delivery.objects.filter(state="waiting").exists())

    assert [one.recipients for one in mailbox.messages] == [["admin@example.com"]]
    assert mail["Subject"] == "Policy suspended: Small"
    policy_url = url_of(Policy.objects.get(name="Small"))
    for part in (plain(mail), mail.get_body(["html"]).get_content()):
        assert all(one in part for one in ("reviewer rejected a spot check", action.page_path, policy_url))
    [chat] = (one.json["message"] for one in ours.requests)
    assert ("Refund @\u200beveryone" in chat, action.page_path in chat, theirs.requests) == (True, True, [])


@pytest.mark.usefixtures("_mail_is_on")
def test_it_goes_at_once_leads_a_digest_and_is_pushed_out_by_nothing(cast, monkeypatch):
    monkeypatch.setattr(notices, "_MAX_MENTIONS", 4)
    boss = Person("boss", "Reviewers", is_admin=True)
    set_policies(POLICIES)
    checked = cast.agent.park(kind="two", priority="low")
    notices.distribute()
    Delivery.objects.update(due_at=timezone.now() + timedelta(minutes=1))
    cast.reviewer.approve(checked, edited={"payload.amount": 1})
    assert message_to(boss).heading == "Approvals: 1 policy suspended, 1 new"
    assert Delivery.objects.get(user=boss.user).due_at <= timezone.now()

    cast.agent.park_run(*[an_ask(priority="urgent")] * 5)
    cast.teammate.reject(checked)
    first, *others = message_to(boss).entries
    assert (first.title, first.facts[0], len(others)) == (
        "By two",
        ("Why", "reviewer edited a spot check"),
        3,
    )


@pytest.mark.usefixtures("_mail_is_on")
def test_nothing_is_sent_once_it_has_been_lifted(cast):
    suspend(cast)
    assert message_to(cast.admin).heading == "Policy suspended"
    policy_states.resume("Small", actor=COMMAND_LINE)
    with pytest.raises(NotNeeded):
        message_to(cast.admin)


@pytest.mark.slow
@pytest.mark.usefixtures("_mail_is_on")
def test_a_message_names_a_giver_a_review_reason_and_a_held_deadline(cast, time_machine):
    grant(cast)
    Moves(cast).claim(covered(cast), lease_s=1)
    checked = cast.agent.park(kind="small")
    pauses.pause(cast.agent.name, actor=COMMAND_LINE)
    time_machine.move_to(checked.expires_at)
    lifecycle.sweep_due()
    assert {fact for entry in message_to(cast.reviewer).entries for fact in entry.facts} >= {
        ("Approved", "under the standing approval of reviewer"),
        ("Asked because", "it is a spot check"),
        ("Deadline", "held while the agent is paused"),
    }


@pytest.mark.one_database
def test_only_admins_are_offered_it_and_others_do_not_turn_it_off_unawares(client, cast):
    for person, muted in [(cast.reviewer, False), (cast.admin, True)]:
        client.force_login(person.user)
        assert ("A policy was suspended" in client.get("/notifications/").text) == muted
        client.post("/notifications/", {"wanted": ["new"]})
        assert ("suspended" in Preference.objects.get(user=person.user).muted) == muted
