"""Slack's pace and its failures. The stand-in fails any test in which a call comes too soon."""

import pytest

from approvals import lifecycle
from approvals.delivery import engine
from approvals.delivery.transports.slack import follower, schedule
from approvals.models import Action, Attempt, SlackConversation
from tests.harness.slack import REVIEWERS, UNINVITED
from tests.harness.waits import eventually
from tests.integration.slack import caught_up, give
from tests.integration.web.admin.pages import Visitor

pytestmark = pytest.mark.slow


def test_a_429_holds_its_lane_for_as_long_as_it_asks_and_not_the_other(slack, cast):
    first = slack.message(action := cast.agent.park())
    slack.next_call("chat.postMessage", 1)
    later = [cast.agent.park() for _ in range(2)]
    eventually(Attempt.objects.filter(summary__contains="a wait of 1 s").exists)
    cast.reviewer.approve(action)
    first.wait_for("Approved by reviewer")
    assert [slack.message(one) for one in later] == slack.messages[1:]
    assert SlackConversation.objects.get().last_error == ""


def test_a_burst_is_bounded_counted_urgent_first_and_posted_once_by_two_processes(
    stand_in, start_slack, cast, monkeypatch
):
    monkeypatch.setattr(schedule, "MOST_WAITING", 5)
    burst = [cast.agent.park() for _ in range(12)]
    schedule.catch_up()
    assert "is 5 messages behind" in Visitor(cast.admin).open("/admin/").text
    urgent = cast.agent.park(priority="urgent")
    cast.reviewer.reject(burst[0])
    schedule.catch_up()
    for _ in range(2):
        start_slack([engine.run, follower.run])
    caught_up()

    digest, *posted = stand_in.messages
    assert "See the queue for 7 more actions." in digest.words
    assert posted == [stand_in.message(one) for one in [urgent, *burst[1:5]]]


def test_updates_go_on_during_a_burst_and_many_changes_make_one(stand_in, start_slack, cast):
    stop = start_slack([engine.run, follower.run])
    first = stand_in.message(action := cast.agent.park(kind="two"))
    caught_up()
    stop()
    for _ in range(10):
        cast.agent.park()
    cast.reviewer.approve(action)
    cast.teammate.approve(action)
    start_slack([engine.run, follower.run])
    caught_up()
    methods = [method for method, _ in stand_in.calls]
    assert methods.count("chat.update") == 1
    assert methods.index("chat.update") < 6
    assert "Approved by reviewer and teammate" in first.words


def test_an_update_goes_before_the_clearing_of_what_was_erased(stand_in, start_slack, cast):
    stop = start_slack([engine.run, follower.run])
    erased, decided = cast.agent.park(), cast.agent.park()
    caught_up()
    stop()
    for action in (erased, decided):
        cast.reviewer.reject(action)
    lifecycle.erase_content(Action, actor=cast.admin.actor, subject_id=erased.id)
    start_slack([engine.run, follower.run])
    caught_up()
    updated = [given["ts"] for method, given in stand_in.calls if method == "chat.update"]
    assert updated == [stand_in.message(one).ts for one in (decided, erased)]


def test_a_failing_conversation_is_named_and_recovers(slack, cast):
    give("Reviewers", UNINVITED)
    action = cast.agent.park()
    eventually(lambda: SlackConversation.objects.get(id=UNINVITED).last_error)
    assert "not_in_channel: the app has not been invited" in Visitor(cast.admin).open("/admin/").text
    slack.conversations.add(UNINVITED)
    slack.message(action, UNINVITED)
    eventually(lambda: not SlackConversation.objects.get(id=UNINVITED).last_error)


def test_no_one_message_holds_up_the_others(slack, cast):
    slack.next_call("chat.postMessage", "msg_blocks_too_long")
    refused, deleted, last = (cast.agent.park() for _ in range(3))
    assert slack.message(refused).buttons == ["Open in hitl"]
    assert "because Slack refused it" in slack.message(refused).words

    message = slack.message(last)
    slack.messages.remove(slack.message(deleted))
    for action in (deleted, last):
        cast.reviewer.reject(action)
    message.wait_for("Rejected by reviewer")
    caught_up()


def test_a_conversation_that_is_gone_is_given_up_once_no_team_has_it(slack, cast):
    slack.message(action := cast.agent.park())
    slack.conversations.remove(REVIEWERS)
    cast.reviewer.reject(action)
    eventually(lambda: Attempt.objects.filter(summary__contains="channel_not_found").count() > 1)
    give("Reviewers", "")
    caught_up()
