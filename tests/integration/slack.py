"""Fixtures that run hitl's Slack loops in the test's process, against the stand-in and at a quicker pace."""

import threading
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group

from approvals.config import slack as slack_config
from approvals.delivery import engine, outbox
from approvals.delivery.transports.slack import follower, schedule
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Action, Delivery, SlackMessage
from approvals.realtime import wakeups
from approvals.web.slack import listener
from tests.harness.cast import set_policies
from tests.harness.slack import REVIEWERS, WORKSPACE, Slack
from tests.harness.waits import eventually

POLICIES = """
[[policy]]
name = "Quiet"
kind = "quiet"

[[policy]]
name = "Two"
kind = "two"
chat = true
approvals = 2

[[policy]]
name = "Passkey"
kind = "passkey"
chat = true
confirm = "passkey"

[[policy]]
name = "Not your own"
kind = "excluded"
chat = true
requester = "excluded"

[[policy]]
name = "Your own first"
kind = "only"
chat = true
requester = "only"
also = [{ team = "Legal" }]
timeout = "1h"
escalate = [{ team = "Leads", timeout = "1h" }]

[[policy]]
name = "Large"
when = [{ path = "payload.amount", op = "gt", value = 1000000 }]
kind = "refund.large"

[[policy]]
name = "In chat"
chat = true
summary = "order {payload.order}"
"""


def give(team, conversation):
    slack_config.set_conversation(Group.objects.get_or_create(name=team)[0], conversation, actor=COMMAND_LINE)


def linked(person):
    """The id of their Slack user."""
    user = slack_config.SlackUser(WORKSPACE, f"U{person.name.upper()}")
    if not slack_config.linked_user(user):
        slack_config.link(user, person.name, slack_config.new_code(person.user))
    return user.id


def fresh(action):
    return Action.objects.get(id=action.id)


def caught_up():
    """Waits until nothing is left to send."""

    def is_idle():
        schedule.catch_up()
        unsent = SlackMessage.objects.filter(state__in=["waiting", "stale"])
        return not (unsent.exists() or Delivery.objects.filter(medium="slack", state="waiting").exists())

    eventually(is_idle)


@pytest.fixture
def stand_in(database, settings, monkeypatch):
    """With Reviewers in a conversation, and nothing of hitl's running."""
    for module, name, value in [
        (schedule, "POST_GAP", timedelta(seconds=0.03)),
        (schedule, "UPDATE_GAP", timedelta(seconds=0.03)),
        (outbox, "_RETRY_AFTER_S", [0.05] * 25),
        (engine, "_POLL_S", 0.05),
        (engine, "_GRACE_S", 0.1),
        (follower, "_GATHER_S", 0.01),
        (follower, "_POLL_S", 0.05),
        (listener, "_POLL_S", 0.02),
        (listener, "_RETRY_AFTER_S", [0.02]),
    ]:
        monkeypatch.setattr(module, name, value)
    with Slack(post_gap_s=0.02) as slack:
        for name, value in (slack.environment | {"HITL_SLACK_ENABLED": True}).items():
            setattr(settings, name, value)
        set_policies(POLICIES)
        give("Reviewers", REVIEWERS)
        yield slack
    assert slack.faults == []


@pytest.fixture
def start_slack(stand_in, caplog):
    """Each call starts what one more process would run, and gives the function that stops it."""
    with ExitStack() as stack:

        def start(loops=(engine.run, follower.run, listener.run)):
            stop = threading.Event()
            threads = [threading.Thread(target=loop, args=[stop]) for loop in loops]

            def end():
                stop.set()
                wakeups.publish([wakeups.Hint("deliveries")])
                for thread in threads:
                    thread.join()

            for thread in threads:
                thread.start()
            stack.callback(end)
            return end

        yield start
    assert [
        one.exc_text or one.message for one in caplog.get_records("call") if one.levelname == "ERROR"
    ] == []


@pytest.fixture
def slack(stand_in, start_slack):
    start_slack()
    return stand_in
