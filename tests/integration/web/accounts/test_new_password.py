"""Whoever knew the old password keeps no Slack link, no code for one, and no device."""

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command

from approvals.config import slack
from approvals.domain.actors import COMMAND_LINE
from approvals.errors import Conflict, Invalid
from approvals.models import Device, Event, SlackLink
from approvals.web.accounts import invitations
from approvals.web.admin.base import url_of
from tests.harness.cast import PASSWORD
from tests.harness.push import Subscription
from tests.integration.audit.history import faults
from tests.integration.devices import add_device
from tests.integration.slack import linked
from tests.integration.web.accounts.support import NEW
from tests.integration.web.admin.pages import Visitor

SERVICE = "http://127.0.0.1:1"  # no engine runs here, so nothing is sent
TWICE = {"new_password1": NEW, "new_password2": NEW}


@pytest.fixture(params=["themselves", "a link", "an admin", "a command"])
def change_password(request, cast, client, monkeypatch):
    """The reviewer's. Gives the page that they see, if they see one."""

    def change():
        match request.param:
            case "themselves":
                client.force_login(cast.reviewer.user)
                return client.post("/password/", {"old_password": PASSWORD, **TWICE}, follow=True).text
            case "a link":
                link = invitations.invite(cast.reviewer.user, actor=COMMAND_LINE)
                return client.post(link, {"password": NEW}, follow=True).text
            case "an admin":
                Visitor(cast.admin).send(url_of(cast.reviewer.user, "password"), **TWICE)
            case "a command":
                monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
                call_command("changepassword", "reviewer")
        return None

    return change


def test_it_ends_their_link_and_devices_and_says_so(cast, change_password):
    for person in (cast.reviewer, cast.teammate):
        linked(person)
        add_device(person, Subscription(SERVICE))
    page = change_password()
    assert User.objects.get(username="reviewer").check_password(NEW)
    assert [one.user.username for one in (*SlackLink.objects.all(), *Device.objects.all())] == [
        "teammate"
    ] * 2
    assert Event.objects.get(type="user.slack_unlinked").content.fields["before"]["cause"] == "new_password"
    assert page is None or ("Slack link was removed" in page and "devices have stopped" in page)
    assert faults() == []


def test_neither_an_unused_code_nor_a_request_under_way_outlasts_it(cast, change_password):
    code = slack.new_code(cast.reviewer.user)
    assert "was removed" not in (change_password() or "")
    with pytest.raises(Invalid, match="That code is wrong"):
        slack.link(slack.SlackUser("T1", "U1"), "thief", code)
    with pytest.raises(Conflict, match="password has just changed"):
        slack.new_code(cast.reviewer.user)
    with pytest.raises(Conflict, match="password has just changed"):
        add_device(cast.reviewer, Subscription(SERVICE))
