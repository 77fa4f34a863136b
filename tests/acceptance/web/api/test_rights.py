import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx2
import pytest
from django.utils import timezone

from approvals.config import people
from approvals.domain.actors import COMMAND_LINE
from tests.harness.api import an_ask


def test_only_a_member_of_a_routed_team_decides(agent, server, cast):
    action = agent.park()
    for who, status, in_bulk in [
        (None, 401, None),
        ("hitl_wrong", 401, None),
        (cast.agent, 403, None),
        (cast.other_agent, 404, None),
        (cast.outsider, 404, "not_found"),
        (cast.admin, 403, "forbidden"),
    ]:
        api = server.api(who)
        assert (
            api.post(f"/actions/{action['id']}/decision", json={"verdict": "approve"}).status_code == status
        )
        bulk = api.post("/actions/bulk-decision", json={"ids": [action["id"]], "verdict": "approve"})
        assert bulk.json()["results"][0]["error"] == in_bulk if in_bulk else bulk.status_code in {401, 403}
    assert server.api(cast.admin).action(action)["status"] == "pending"
    assert (
        server.api(cast.outsider).read("/actions")["items"]
        == server.api(cast.other_agent).read("/actions")["items"]
        == []
    )


def test_a_person_never_parks_or_claims(agent, reviewer):
    action = reviewer.approve(agent.park(dispatch=True))
    assert reviewer.post("/actions", json=an_ask()).status_code == 403
    assert (
        reviewer.post(f"/actions/{action['id']}/claim").status_code
        == reviewer.post("/actions/claim").status_code
        == 403
    )


def test_me_says_whose_key_it_is(agent, reviewer):
    assert reviewer.read("/me") == {"type": "reviewer", "name": "reviewer"}
    assert agent.read("/me")["webhook_secret"].startswith("whsec_")


def test_a_key_that_expires_ends_its_wait(agent, server, cast):
    action = agent.park()
    key, token = people.issue_key(
        cast.agent.agent, actor=COMMAND_LINE, expires_at=timezone.now() + timedelta(seconds=2)
    )
    began = time.monotonic()
    answer = server.api(token).get(f"/actions/{action['id']}?wait=50")
    assert (answer.status_code, answer.json()["message"]) == (401, "This key has expired.")
    assert time.monotonic() - began < 20
    key.refresh_from_db()
    assert key.last_used_at


@pytest.mark.postgres_only  # where a change made by another process is heard
@pytest.mark.parametrize(("loss", "status"), [("key", 401), ("account", 401), ("team", 404)])
def test_a_loss_of_rights_ends_an_open_wait(agent, reviewer, cast, loss, status):
    action, user = agent.park(), cast.reviewer.user
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(reviewer.get, f"/actions/{action['id']}?wait=50")
        time.sleep(0.3)
        if loss == "key":
            people.revoke_key(user.keys.get(), actor=COMMAND_LINE)
        elif loss == "team":
            user.groups.get().user_set.remove(user)
        else:
            user.is_active = False
            user.save()
        assert waiting.result(timeout=5).status_code == status


@pytest.mark.one_database
def test_health_and_the_reference_need_no_key(server):
    assert httpx2.get(f"{server.url}/healthz").json() == {"status": "ok"}
    assert httpx2.get(f"{server.url}/readyz").json() == {"status": "ready"}
    assert "/v1/actions/{id}/decision" in server.api().read("/openapi.json")["paths"]
