import re

import httpx2

from approvals.models import Action
from tests.harness.receivers import Mailbox
from tests.harness.waits import eventually
from tests.integration.delivery.support import plain


def test_a_real_server_mails_an_ask_and_its_lapsed_claims_and_no_link_decides(start_server, cast):
    with Mailbox() as box:
        server = start_server(env={"HITL_EMAIL_URL": box.url, "HITL_EMAIL_FROM": "Gate <gate@example.com>"})
        agent, reviewer = server.api(cast.agent), server.api(cast.reviewer)
        ask = {
            "payload": {"amount": 1, "token": "sk-secret"},
            "preview": "private words",
            "idempotency_key": "k",
        }
        action = agent.park(**ask)
        agent.park(**ask)

        [mail] = box.wait_for()
        assert (mail["From"], mail.recipients) == ("Gate <gate@example.com>", ["reviewer@example.com"])
        assert mail["Subject"] == "Approval needed: Refund order 1042"
        deadline = Action.objects.get().expires_at.strftime("%Y-%m-%d %H:%M UTC")
        for part in mail.iter_parts():
            text = part.get_content()
            assert all(one in text for one in ("refund.issue", "billing-bot", deadline, action["inbox_url"]))
            assert "sk-secret" not in text
            assert "private words" not in text
        for link in re.findall(r"http://\S+", plain(mail)):
            for method in ("GET", "HEAD"):
                assert link.startswith(server.url)
                assert httpx2.request(method, link, trust_env=False, verify=False).status_code == 302
        assert agent.action(action)["status"] == "pending"

        reviewer.approve(action)
        agent.ok(f"/actions/{action['id']}/claim", lease_s=1)
        assert box.wait_for(2)[1]["Subject"] == "Needs attention (outcome unknown): Refund order 1042"

        run = agent.park_run(title="Nightly refunds")
        reviewer.approve(run["actions"][0])
        agent.ok(f"/runs/{run['id']}/resume", lease_s=1)
        stalled = "Needs attention (run stalled): Nightly refunds"
        [mail] = eventually(lambda: [one for one in box.messages if one["Subject"] == stalled])
        assert run["inbox_url"] in plain(mail)
