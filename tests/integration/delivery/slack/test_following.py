"""A message follows its action, whatever happens to it and wherever."""

import json
import threading
import time
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from approvals import lifecycle
from approvals.delivery.transports.slack import schedule, transport
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.inputs import ActionClaim, ActionResult, Cancellation
from approvals.models import Action, SlackMessage
from tests.harness.cast import set_policies
from tests.harness.slack import LEADS, REVIEWERS
from tests.harness.waits import eventually
from tests.integration.slack import POLICIES, caught_up, give

pytestmark = pytest.mark.slow

DECIDING = ["Approve", "Edit and approve", "Reject", "Request changes", "Open in hitl"]
LINK = ["Open in hitl"]


def erase(cast, action):
    lifecycle.erase_content(Action, actor=cast.admin.actor, subject_id=action.id)


def test_from_the_ask_through_edits_and_execution_to_erasure(slack, cast):
    action = cast.agent.park(kind="two", target_url="https://shop.test/1042", undo="Charge again")
    message = slack.message(action)
    assert message.sent["text"] == "Approval needed: Refund order 1042"
    assert message.buttons == DECIDING
    assert message.boxes == {
        "Preview": "Refund 249.50 EUR for order 1042.",
        "Payload": '{\n  "order": 1042,\n  "amount": 249.5\n}',
        "Target": "https://shop.test/1042",
        "To undo it": "Charge again",
    }

    cast.reviewer.approve(action, edited={"payload.amount": 200})
    message.wait_for("Approved so far by reviewer. Approvals still missing: one from Reviewers.")
    assert '"amount": 200' in message.boxes["Payload"]
    assert '-  "amount": 249.5' in message.boxes["The above includes these edits by reviewer"]
    assert "the preview still says “249.50”" in message.boxes["Take care"]

    settled_at = cast.teammate.approve(action, revision=1).settled_at
    message.wait_for(f"Approved by reviewer and teammate, with edits, at {settled_at:%Y-%m-%d %H:%M} UTC.")
    assert message.buttons == LINK

    about = {"actor": cast.agent.actor, "action_id": action.id}
    lifecycle.claim_action(**about, claim=ActionClaim(claim_id="a claim of the agent's"))
    message.wait_for("The agent is carrying it out.")
    lifecycle.report_action(
        **about, result=ActionResult(status="executed", claim_id="a claim of the agent's")
    )
    message.wait_for("It was carried out.")
    eventually(lambda: SlackMessage.objects.get().state == "final")

    erase(cast, action)
    message.wait_for("Its content was erased.")
    assert "Approved by reviewer and teammate" in message.words
    assert not [
        word for word in ("Refund", "order", "shop.test", "Charge") if word in json.dumps(message.sent)
    ]
    assert len(slack.messages) == 1


@pytest.mark.postgres_only
def test_a_change_made_while_an_update_is_being_recorded_is_shown_too(slack, cast, monkeypatch):
    action = cast.agent.park()
    message, record = slack.message(action), transport._record_shown
    cast.reviewer.approve(action)
    message.wait_for("Approved by reviewer")
    about, claim = {"actor": cast.agent.actor, "action_id": action.id}, {"claim_id": "a claim of the agent's"}
    is_recording = threading.Event()

    def slowly(*arguments):
        record(*arguments)
        if "carrying it out" in message.words and not is_recording.is_set():
            is_recording.set()
            time.sleep(0.5)  # in which the next change is heard of

    monkeypatch.setattr(transport, "_record_shown", slowly)
    lifecycle.claim_action(**about, claim=ActionClaim(**claim))
    assert is_recording.wait(20)
    lifecycle.report_action(**about, result=ActionResult(status="executed", **claim))
    message.wait_for("It was carried out.")


def test_without_chat_it_holds_what_a_notification_does(slack, cast):
    action = cast.agent.park(
        kind="quiet", preview="secret", payload={"a": "secret"}, editable=[], undo="secret"
    )
    message = slack.message(action)
    assert (message.buttons, message.boxes) == (LINK, {})
    assert "Refund order 1042" in message.words
    cast.reviewer.reject(action, comment="secret", changes_requested=True)
    message.wait_for("Changes requested by reviewer at")
    assert "secret" not in json.dumps(slack.calls)


def test_a_requesters_own_stays_out_until_it_escalates_and_then_times_out(slack, cast, time_machine):
    give("Leads", LEADS)
    time_machine.move_to(timezone.now())
    give("Legal", LEADS)  # which is asked from the start
    action = cast.agent.park(kind="only", requested_by=cast.reviewer.name)
    caught_up()
    assert slack.messages == []

    for words, offered in [("Escalated to Leads.", DECIDING), ("Timed out at", LINK)]:
        time_machine.shift(timedelta(minutes=61))
        lifecycle.sweep_due()
        for channel in (REVIEWERS, LEADS):
            assert slack.message(action, channel).wait_for(words).buttons == offered
        caught_up()  # or the leap in time would end a delivery's lease


def test_it_leaves_a_conversation_that_is_no_longer_its_teams(slack, cast):
    give("Leads", LEADS)
    rerouted, staying = cast.agent.park(), cast.agent.park()
    left = slack.message(rerouted)
    lifecycle.reroute_action(
        actor=cast.admin.actor, action_id=rerouted.id, team=Group.objects.get(name="Leads")
    )
    assert slack.message(rerouted, LEADS).buttons == DECIDING
    assert "Refund" not in json.dumps(left.wait_for("no longer shown here").sent)

    caught_up()
    give("Reviewers", LEADS)
    caught_up()
    assert (slack.message(staying).buttons, slack.message(staying).boxes) == (LINK, {})
    assert slack.message(staying, LEADS).buttons == DECIDING


def test_what_a_process_without_tokens_cancels_and_retention_erases_is_caught_up(
    stand_in, start_slack, cast, settings, time_machine
):
    time_machine.move_to(timezone.now())
    stop = start_slack()
    message = stand_in.message(action := cast.agent.park())
    caught_up()
    stop()
    lifecycle.cancel_action(actor=cast.agent.actor, action_id=action.id, cancellation=Cancellation())
    stop = start_slack()
    assert message.wait_for("Cancelled at").buttons == LINK
    caught_up()
    stop()

    settings.HITL_RETENTION_DAYS = 1
    time_machine.shift(timedelta(days=2))
    lifecycle.apply_retention()
    start_slack()
    assert message.wait_for("Its content was erased.").boxes == {}


def test_a_post_that_is_under_way_during_an_erasure_is_cleared(slack, cast):
    reviewer, admin = cast.reviewer, cast.admin.actor

    def meanwhile():
        action = reviewer.reject(Action.objects.get())
        lifecycle.erase_content(Action, actor=admin, subject_id=action.id)

    slack.next_call("chat.postMessage", meanwhile)
    assert slack.message(cast.agent.park()).wait_for("Its content was erased.").buttons == LINK


def test_a_spot_check_and_a_restore_are_said_and_what_a_policy_decides_is_not_posted(slack, cast):
    approving = '[[policy]]\nname = "{0}"\nkind = "{0}"\nchat = true\ndecide = "approve"\n'
    set_policies(approving.format("auto") + approving.format("checked") + "spot_check = 0.5\n" + POLICIES)
    cast.agent.park(kind="auto")
    message = slack.message(cast.agent.park(kind="checked"))
    assert "it is a spot check" in message.words
    lifecycle.take_over_backup(actor=COMMAND_LINE, backup_made_at="", source_stopped=False)
    assert message.wait_for("restored from a backup").buttons == DECIDING
    assert len(slack.messages) == 1


@pytest.mark.parametrize("method", ["chat.postMessage", "chat.update"])
def test_what_is_under_way_when_its_team_leaves_is_emptied_until_it_returns(slack, cast, method):
    slack.next_call(method, lambda: give("Reviewers", ""))
    message = slack.message(action := cast.agent.park(kind="two"))
    if method == "chat.update":
        caught_up()
        cast.reviewer.approve(action)
    eventually(lambda: schedule.catch_up() or "no longer shown here" in message.words)
    assert (message.buttons, message.boxes) == (LINK, {})
    caught_up()
    give("Reviewers", REVIEWERS)
    caught_up()
    assert (message.buttons, len(slack.messages)) == (DECIDING, 1)


def test_the_frequent_pass_leaves_out_what_is_settled_but_for_its_erasure(stand_in, start_slack, cast):
    """Approvals that are never claimed stay open, and grow with the record."""
    stop, action = start_slack(), cast.agent.park()
    caught_up()
    cast.reviewer.approve(action)
    caught_up()
    stop()
    lifecycle.cancel_action(actor=cast.agent.actor, action_id=action.id, cancellation=Cancellation())
    schedule.catch_up(settled_too=False)
    assert SlackMessage.objects.get().state == "settled"
    erase(cast, action)
    schedule.catch_up(settled_too=False)
    assert SlackMessage.objects.get().state == "stale"
