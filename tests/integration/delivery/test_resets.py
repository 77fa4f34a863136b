import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from approvals.delivery import notices
from approvals.models import Attempt, Content, Delivery, Event
from approvals.models.identities import Identity
from approvals.models.people import LinkSalts
from approvals.web.accounts import invitations
from approvals.web.admin.base import url_of
from tests.integration.delivery.outbox import ended
from tests.integration.web.accounts.pages import signed_in_as, words
from tests.integration.web.admin.pages import Visitor


@pytest.fixture(autouse=True)
def _same_host_as_the_links(settings):
    settings.HITL_BASE_URL = "http://testserver"


def ask_for_reset(address):
    return words(Client().post("/password/reset/", {"email": address}, headers={"Host": "localhost"}))


def link_in(message):
    return re.search(r"http://testserver/\S+", message.get_content())[0]


@pytest.mark.slow
def test_a_refused_reset_is_sent_later_and_its_link_is_kept_nowhere(
    engine, cast, mailbox, client, monkeypatch, caplog
):
    monkeypatch.setattr("approvals.delivery.outbox._RETRY_AFTER_S", [0])
    mailbox.refusals.append("451 Blocked: token=what-a-filter-quoted")
    user, admin = cast.reviewer.user, Visitor(cast.admin)
    answers = {ask_for_reset(address) for address in ("nobody@example.com", user.email.upper(), user.email)}

    assert len(answers) == 1
    here = url_of(ended())
    [message] = mailbox.messages
    assert message.recipients == [user.email]
    pages = admin.open(here).text + admin.open("/admin/approvals/delivery/").text
    assert "The mail server answered 451" in pages
    kept = [list(model.objects.values()) for model in (Delivery, Attempt, Event, Content, LinkSalts)]
    for secret in (link_in(message).rpartition("-")[2], "what-a-filter-quoted"):
        assert secret not in f"{kept}{pages}{caplog.text}"

    client.post(link_in(message), {"password": "a long and rare phrase"})
    assert signed_in_as(client) == user.username
    assert "They have signed in since" in admin.open(url_of(ended(), "resend")).text


def test_a_reset_ends_the_earlier_reset_but_not_an_invitation(engine, cast, mailbox, client, monkeypatch):
    monkeypatch.setattr("approvals.web.accounts.resets._BETWEEN_MAILS", timedelta(0))
    invitation = invitations.invite(cast.reviewer.user, actor=cast.admin.actor)
    for count in (1, 2):
        ask_for_reset(cast.reviewer.user.email)
        mailbox.wait_for(count)
    links = [invitation, *map(link_in, mailbox.messages)]
    assert [client.get(link).status_code for link in links] == [200, 404, 200]
    invitations.invite(cast.reviewer.user, actor=cast.admin.actor)
    assert client.get(links[-1]).status_code == 404


def test_a_waiting_reset_is_not_joined_to_a_digest(start_engine, cast, mailbox):
    ask_for_reset(cast.reviewer.user.email)
    cast.agent.park()
    notices.distribute()
    start_engine()
    subjects = sorted(message["Subject"] for message in mailbox.wait_for(2))
    assert subjects == ["Approval needed: Refund order 1042", "Choose a new password for hitl"]


@pytest.mark.parametrize("meanwhile", ["a new address", "a day"])
def test_a_reset_that_is_out_of_date_is_not_sent(start_engine, cast, mailbox, meanwhile):
    ask_for_reset(cast.reviewer.user.email)
    if meanwhile == "a day":
        Delivery.objects.update(created_at=timezone.now() - timedelta(hours=25))
    else:
        Visitor(cast.admin).send(url_of(cast.reviewer.user), email="new@example.com")
    start_engine()
    assert (ended().state, mailbox.messages) == ("dropped", [])


@pytest.mark.one_database
def test_no_reset_goes_to_someone_deactivated_or_from_single_sign_on(cast, settings):
    settings.HITL_EMAIL_ENABLED = True
    Identity.objects.create(user=cast.reviewer.user, issuer="https://id.example.com", subject="1")
    User.objects.filter(pk=cast.lead.user.pk).update(is_active=False)
    ask_for_reset(cast.reviewer.user.email)
    ask_for_reset(cast.lead.user.email)
    assert not Delivery.objects.exists()


@pytest.mark.one_database
def test_without_mail_the_reset_page_says_what_to_do(cast, settings):
    settings.HITL_EMAIL_ENABLED = False
    assert "ask an admin" in ask_for_reset(cast.reviewer.user.email)
    assert not Delivery.objects.exists()
