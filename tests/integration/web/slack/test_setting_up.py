"""Linking a person, giving a team a conversation, and the state of the connection."""

import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group
from django.db.models import F
from django.utils import timezone

from approvals.config import apply, config_file
from approvals.config.snapshots import Snapshot
from approvals.config.teams import conversation_of
from approvals.delivery.transports.slack import status
from approvals.domain.actors import COMMAND_LINE
from approvals.errors import Invalid
from approvals.models import Event, SlackLink, SlackLinkCode, SlackListener
from approvals.web.slack import listener
from tests.harness.slack import APP_TOKEN, BOT_TOKEN, LEADS, REVIEWERS, UNINVITED
from tests.harness.waits import eventually
from tests.integration.audit.history import faults
from tests.integration.slack import linked
from tests.integration.web.admin.pages import Visitor, last_event

pytestmark = pytest.mark.slow

PAGE = "/admin/slack/"


def command_shown_to(visitor):
    return re.search(r"/hitl (link [\w-]+)", visitor.send("/slack/").text)[1]


def test_a_code_links_once_and_not_for_long(slack, cast):
    reviewer = Visitor(cast.reviewer)
    assert "get a code at" in slack.command("UDANA", "")
    replaced, expired = command_shown_to(reviewer), command_shown_to(reviewer)
    assert "That code is wrong" in slack.command("UDANA", replaced)
    SlackLinkCode.objects.update(expires_at=F("expires_at") - timedelta(minutes=10, seconds=1))
    assert "That code is wrong" in slack.command("UDANA", expired)

    command = command_shown_to(reviewer)
    assert "You now decide in Slack as reviewer" in slack.command("UDANA", f" `{command.lower()}` ")
    event = last_event()
    assert (event.type, event.actor_name, event.channel) == ("user.slack_linked", "reviewer", "slack")
    assert "What @udana decides in Slack counts as decided by you" in reviewer.open("/slack/").text
    assert "reviewer already" in slack.command("UDANA", command_shown_to(Visitor(cast.teammate)))

    assert "The link was removed" in reviewer.send("/slack/").text
    assert last_event().type == "user.slack_unlinked"
    assert "That code is wrong" in slack.command("UOTHER", command)
    assert not SlackLink.objects.exists()
    assert faults() == []


def test_an_admin_gives_a_team_a_conversation_and_removes_a_link(stand_in, cast):
    admin, team = Visitor(cast.admin), cast.lead.user.groups.get()

    def save(typed):
        return admin.go_on(PAGE, admin.open(PAGE), team=team.pk, conversation=typed)

    for typed, cause in [("#leads", "must be a conversation's id"), (UNINVITED, "send /invite @hitl")]:
        refused = save(typed)
        assert cause in refused.text
        assert f'value="{typed}"' in refused.html
        assert conversation_of(team) == ""
    assert "Slack accepted the test" in save(f" https://acme.slack.com/archives/{LEADS} ").text
    assert [one.channel for one in stand_in.messages] == [LEADS]
    assert (last_event().type, last_event().content.fields["after"]["slack"]) == ("team.changed", LEADS)
    save("")
    assert conversation_of(team) == ""

    linked(cast.reviewer)
    assert "reviewer is @reviewer (UREVIEWER in T00000001)" in admin.open(PAGE).text
    admin.client.post(PAGE, {"unlink": cast.reviewer.user.pk})
    assert (last_event().type, last_event().actor_name) == ("user.slack_unlinked", "admin")
    assert not SlackLink.objects.exists()


def test_the_configuration_file_keeps_and_sets_a_conversation(stand_in):
    def applied(text):
        apply.apply(config_file.read(text.encode()), actor=COMMAND_LINE, environment={}, service_name=str)
        return conversation_of(Group.objects.get(name="Reviewers"))

    exported, events = Snapshot.read().as_toml(), Event.objects.count()
    assert applied(exported) == applied('[[team]]\nname = "Reviewers"') == REVIEWERS
    assert Event.objects.count() == events
    assert applied('[[team]]\nname = "Reviewers"\nslack = ""') == ""
    assert applied(exported) == REVIEWERS
    for team, typed, cause in [
        ("Reviewers", "#refunds", "conversation's id"),
        ("Auditors", LEADS, "only read"),
    ]:
        with pytest.raises(Invalid, match=f"{team}.*slack: .*{cause}"):
            applied(f'[[team]]\nname = "{team}"\nslack = "{typed}"')


def test_the_admin_says_why_it_is_not_connected_and_it_comes_back_by_itself(stand_in, start_slack, cast):
    slack, admin = stand_in, Visitor(cast.admin)
    slack.tokens.clear()
    stop = start_slack([listener.run])
    for token, name in [(BOT_TOKEN, "HITL_SLACK_BOT_TOKEN"), (APP_TOKEN, "HITL_SLACK_APP_TOKEN")]:
        eventually(lambda name=name: name in status.read().errors[0])
        assert (
            f"not connected. Slack answered invalid_auth: the token is not valid ({name})"
            in admin.open("/admin/").text
        )
        slack.tokens.add(token)
    for lose in (slack.drop_sockets, slack.ask_to_reconnect, lambda: None):
        assert "get a code" in slack.command("UDANA", "")
        lose()
    eventually(lambda: "Connected in 1 process." in admin.open(PAGE).text)
    stop()
    assert "No running worker" in admin.open(PAGE).text


def test_a_process_that_died_stops_counting_as_connected(database):
    status.report(uuid4(), "")
    assert status.read().connected == 1
    SlackListener.objects.update(at=timezone.now() - timedelta(seconds=31))
    assert status.read().connected == 0
