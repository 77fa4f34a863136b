"""Buttons and modals, through the real slack-sdk."""

import pytest
from django.contrib.auth.models import Group
from django.db import OperationalError

from approvals import lifecycle
from approvals.config import pauses
from approvals.delivery.transports.slack.message import Shown
from approvals.domain.actors import COMMAND_LINE
from approvals.formats import exact_json
from approvals.models import Event
from approvals.reads import documents
from tests.harness.slack import boxes
from tests.harness.waits import at_once, eventually
from tests.integration.audit.history import faults
from tests.integration.operations.backup.copying import lose_and_restore
from tests.integration.slack import caught_up, fresh, linked

pytestmark = pytest.mark.slow


def happened(action):
    return [
        one.removeprefix("action.")
        for one in Event.objects.filter(chain=action.id).order_by("position").values_list("type", flat=True)
    ]


def test_a_click_is_committed_before_it_is_acknowledged_and_once_by_two_processes(
    stand_in, start_slack, cast
):
    slack, user = stand_in, linked(cast.reviewer)
    start_slack(), start_slack()
    eventually(lambda: len(slack.sockets) == 2)
    message = slack.message(action := cast.agent.park())
    assert message.sent.items() >= {"unfurl_links": False, "unfurl_media": False, "mrkdwn": False}.items()
    click = slack.a_click(user, message, "Approve")
    at_once([lambda: slack.send(click)] * 4)

    decision = documents.action(fresh(action))["decision"]
    assert (decision["verdict"], decision["channel"]) == ("approve", "slack")
    assert decision["decided_by"] == {"type": "reviewer", "name": "reviewer"}
    assert happened(action) == ["created", "approved"]
    assert message.wait_for("Approved by reviewer at").buttons == ["Open in hitl"]
    assert faults() == []


def test_a_repeat_neither_recasts_a_lapsed_vote_nor_outlasts_a_refusal_or_a_restart(
    stand_in, start_slack, cast
):
    slack, user, team = stand_in, linked(cast.reviewer), Group.objects.get(name="Reviewers")
    stop = start_slack()
    twice, paused = cast.agent.park(kind="two"), cast.other_agent.park()
    lapsing = slack.click(user, slack.message(twice), "Approve")
    assert slack.told(user) == "Your approval counts: it has 1 of 2 so far."
    cast.reviewer.user.groups.remove(team)
    cast.reviewer.user.groups.add(team)
    pauses.pause("other-bot", actor=COMMAND_LINE)
    refused = slack.click(user, slack.message(paused), "Approve")
    assert "is paused" in slack.told(user)
    pauses.resume("other-bot", actor=COMMAND_LINE)

    stop()
    eventually(lambda: not slack.sockets)
    start_slack()
    slack.send(lapsing), slack.send(refused)
    assert (fresh(twice).votes, fresh(paused).status) == ([], "pending")
    for action in (twice, paused):
        slack.click(user, slack.message(action), "Approve")
    assert (fresh(twice).approvers, fresh(paused).status) == (["reviewer"], "approved")


def test_what_cannot_be_committed_is_not_acknowledged_and_its_retry_decides(slack, cast, monkeypatch):
    user, message, tried = linked(cast.reviewer), slack.message(action := cast.agent.park()), []

    def outage(**arguments):
        tried.append(True)
        raise OperationalError("database is locked")

    with monkeypatch.context() as patched:
        patched.setattr(lifecycle, "decide_action", outage)
        acknowledgements = slack.send(click := slack.a_click(user, message, "Approve"), wait=False)
        eventually(lambda: tried)
    slack.send(click)
    assert (fresh(action).status, acknowledgements.empty()) == ("approved", True)


def test_a_click_mends_a_message_that_was_never_recorded(slack, cast):
    slack.next_call("chat.postMessage", lambda: True)
    action = cast.agent.park()
    eventually(lambda: len(slack.messages) == 2)
    orphan, recorded = slack.messages
    cast.reviewer.reject(action)
    recorded.wait_for("Rejected by reviewer")
    assert "Approve" in orphan.buttons
    slack.click("USTRANGER", orphan, "Approve")
    assert orphan.wait_for("Rejected by reviewer").buttons == ["Open in hitl"]


def test_a_message_from_after_the_restored_backup_loses_its_buttons(slack, cast):
    message = slack.message(action := cast.agent.park())
    caught_up()
    unknown = f"{action.ask_id} 0 {action.ask_id}"
    slack.click(linked(cast.reviewer), message, "Approve", value=unknown)
    assert "Approve" in message.buttons, "this message is on record, and about another action"
    action.slack_messages.update(ts="another")
    slack.click(linked(cast.reviewer), message, "Approve", value=unknown)
    assert message.wait_for("no record of this action").buttons == ["Open hitl"]


def test_links_conversations_and_messages_survive_a_backup(stand_in, start_slack, cast, tmp_path):
    slack, user, stop = stand_in, linked(cast.reviewer), start_slack()
    message = slack.message(action := cast.agent.park(kind="two"))
    slack.click(user, message, "Approve")
    caught_up()
    stop()
    eventually(lambda: not slack.sockets)
    lose_and_restore(tmp_path / "backup.hitl")

    start_slack()
    message.wait_for("restored from a backup")
    slack.click(user, message, "Approve")
    slack.click(linked(cast.teammate), message, "Approve")
    message.wait_for("Approved by reviewer and teammate")
    assert (happened(action), faults()) == (["created", "approval_given", "restored", "approved"], [])


def test_rejecting_and_requesting_changes_take_a_comment(slack, cast):
    user, rejected, returned = linked(cast.reviewer), cast.agent.park(), cast.agent.park(kind="passkey")
    assert slack.submit(user, slack.open_modal(user, slack.message(rejected), "Reject")) is None
    view = slack.open_modal(user, slack.message(returned), "Request changes")
    assert slack.submit(user, view, {"What should change": "Half,\nplease"}) is None
    decisions = [documents.action(fresh(one))["decision"] for one in (rejected, returned)]
    assert [(one["verdict"], one["changes_requested"], one["comment"]) for one in decisions] == [
        ("reject", False, None),
        ("reject", True, "Half,\nplease"),
    ]


def test_an_edit_is_exact_leaves_the_rest_alone_and_shows_its_errors(slack, cast):
    payload = {
        "amount": 5,
        "big": 2**70,
        "note": " a\r\nb\t",
        "text": "one\r\ntwo\r\n",
        "now": False,
        "to": "eu",
    }
    payload |= {"party": "🎉 &lt;", "nothing": None}
    schema = {"properties": {"amount": {"maximum": 100}, "to": {"enum": ["eu", "us"]}}}
    action = cast.agent.park(
        preview="Hi\r\n", payload=payload, payload_schema=schema, editable=["preview.body", "payload"]
    )
    user = linked(cast.reviewer)
    view = slack.open_modal(user, slack.message(action), "Edit and approve")
    assert boxes(view["blocks"]) == slack.message(action).boxes

    assert slack.submit(user, view, {"payload.amount": "1,5"}) == {
        "payload.amount": "Enter a number, such as 12 or 12.5."
    }
    assert "100" in slack.submit(user, view, {"payload.amount": "101"})["payload.amount"]
    assert fresh(action).is_pending
    typed = {"payload.amount": "12.10000000000000000010", "payload.text": "one\n2", "payload.now": "true"}
    assert slack.submit(user, view, typed | {"payload.to": '"us"', "Comment": "Less"}) is None

    final = fresh(action).current
    changed = {
        "amount": exact_json.Number(typed["payload.amount"]),
        "text": "one\r\n2\r\n",
        "now": True,
        "to": "us",
    }
    assert exact_json.dumps(final.payload) == exact_json.dumps(payload | changed)
    assert (final.preview["body"], sorted(final.edited)) == (
        "Hi\r\n",
        sorted(f"payload.{one}" for one in changed),
    )


def test_an_edit_cannot_bring_an_action_under_a_policy_that_is_not_decided_in_slack(slack, cast):
    user, action = linked(cast.reviewer), cast.agent.park(kind="refund.large")
    view = slack.open_modal(user, slack.message(action), "Edit and approve")
    assert "is not decided in Slack" in slack.submit(user, view, {"payload.amount": "2000000"})["comment"]
    assert fresh(action).is_pending


def test_answers(slack, cast):
    user, teammate = linked(cast.reviewer), linked(cast.teammate)
    form = {
        "city": {"type": "string", "minLength": 2},
        "days": {"type": "integer", "default": 3},
        "why": {"type": "string"},
    }
    drafts = {"type": "string", "oneOf": [{"title": one, "default": one} for one in ("Yes", "No")]}
    schemas = [{"properties": form, "required": ["city"]}, {"type": "boolean"}, drafts]
    several, yes_or_no, choosing = (
        cast.agent.park(kind=kind, answer_schema=schema, editable=[])
        for kind, schema in zip(["two", "ask", "ask"], schemas, strict=True)
    )
    assert slack.message(choosing).buttons == ["Reject", "Request changes", "Open in hitl"]
    assert slack.message(yes_or_no).buttons[0] == "Answer"
    slack.submit(user, slack.open_modal(user, slack.message(yes_or_no), "Answer"), {"answer": "false"})
    assert (fresh(yes_or_no).status, fresh(yes_or_no).current.answer) == ("approved", False)

    view = slack.open_modal(user, message := slack.message(several), "Answer")
    assert list(slack.submit(user, view, {"answer.city": "X"})) == ["answer.city"]
    assert slack.submit(user, view, {"answer.city": "Oslo"}) is None
    assert '"city": "Oslo"' in message.wait_for("Approved so far").boxes["Proposed answer"]
    slack.click(teammate, message, "Approve")
    assert (fresh(several).status, fresh(several).current.answer) == ("approved", {"city": "Oslo", "days": 3})


@pytest.mark.parametrize("trigger", [{}, {"trigger_id": "the same"}])
def test_a_form_that_is_put_right_decides_whatever_its_trigger(slack, cast, trigger):
    """Slack's reference does not promise a submission a trigger, let alone a new one."""
    user, action = linked(cast.reviewer), cast.agent.park()
    view = slack.open_modal(user, slack.message(action), "Edit and approve")
    for typed, status in [("1,5", "pending"), ("1.5", "approved")]:
        submission = slack.a_submission(user, view, {"payload.amount": typed})
        del submission["trigger_id"]
        slack.send(submission | trigger)
        assert fresh(action).status == status


def test_a_second_approver_is_shown_the_choice_and_approves_that(slack, cast):
    drafts = {"oneOf": [{"type": "string", "title": one, "default": "Hello"} for one in ("Formal", "Warm")]}
    message = slack.message(action := cast.agent.park(kind="two", answer_schema=drafts))
    assert "Approve" not in message.buttons
    cast.reviewer.approve(action, choice=1, answer="Hello, Ines")
    shown = message.wait_for("Approved so far").boxes
    assert (shown["Chosen"], shown["Proposed answer"]) == ("Warm", '"Hello, Ines"')
    slack.click(linked(cast.teammate), message, "Approve")
    decision = documents.action(fresh(action))["decision"]
    assert (decision["choice"], decision["channel"]) == ({"index": 1, "title": "Warm"}, "slack")
    assert fresh(action).current.answer == "Hello, Ines"


def test_an_action_with_a_file_has_only_a_link_and_no_click_approves_it(slack, cast):
    plain, action = cast.agent.park(), cast.agent.park(attachments=[cast.agent.upload()])
    assert slack.message(action).wait_for("because it has files").buttons == ["Open in hitl"]
    user = linked(cast.reviewer)
    slack.click(user, slack.message(plain), "Approve", value=str(Shown.of(fresh(action))))
    assert "cannot be done in Slack" in slack.told(user)
    assert fresh(action).is_pending
    assert "invoice" not in str(slack.calls)
