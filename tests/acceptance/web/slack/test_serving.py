"""`hitl serve` with Slack's tokens, at Slack's own pace. On PostgreSQL it has two processes."""

import os
import subprocess
import sys

from django.db import connection

from approvals.delivery.transports.slack import status
from approvals.models import Event
from tests.harness.cast import set_policies
from tests.harness.processes import hitl
from tests.harness.slack import REVIEWERS, Slack
from tests.harness.waits import at_once, eventually
from tests.integration.slack import POLICIES, give, linked


def test_from_a_park_to_a_click_and_on_to_erasure(start_server, cast):
    processes = 2 if connection.vendor == "postgresql" else 1
    set_policies(POLICIES)
    give("Reviewers", REVIEWERS)
    user = linked(cast.reviewer)
    with Slack() as slack:
        slack.next_call("auth.test", "invalid_auth")
        server = start_server("--processes", processes, env=slack.environment)
        agent = server.api(cast.agent)
        approved, rejected = agent.park(), agent.park()
        eventually(lambda: len(slack.sockets) == status.read().connected == processes)

        click = slack.a_click(user, slack.message(approved), "Approve")
        at_once([lambda: slack.send(click)] * 4)
        assert agent.action(approved)["decision"]["channel"] == "slack"
        assert Event.objects.filter(type="action.approved").count() == 1

        slack.drop_sockets()
        message = slack.message(rejected)
        assert slack.submit(user, slack.open_modal(user, message, "Reject"), {"Comment": "No"}) is None
        assert agent.action(rejected)["decision"]["comment"] == "No"
        hitl("audit", "erase", rejected["id"])  # which has no tokens
        message.wait_for("Its content was erased.")
        assert slack.message(approved).wait_for("Approved by reviewer").buttons == ["Open in hitl"]

        assert server.stop() == 0
        assert (len(slack.messages), slack.faults, status.read().connected) == (2, [], 0)
    assert "Slack is not connected. Slack answered invalid_auth" in server.output
    assert "Traceback" not in server.output, server.output


def test_without_tokens_the_library_is_not_loaded():
    script = "import sys, django; django.setup(); import hitl.urls, approvals.worker; print(*sys.modules)"
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "hitl.settings"}
    loaded = subprocess.check_output([sys.executable, "-c", script], env=env, text=True).split()
    assert "approvals.worker" in loaded
    assert not {"slack_sdk", "approvals.web.slack"} & set(loaded)
