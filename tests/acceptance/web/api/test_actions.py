import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.api import an_ask
from tests.harness.waits import at_once


def history(api, action):
    return api.read(f"/actions/{action['id']}/history")["items"]


def test_an_agent_parks_waits_and_gets_the_edit(agent, reviewer, server):
    parked = agent.post("/actions", json=an_ask(context={"summary": "The parcel was lost."}))
    action = parked.json()
    assert (parked.status_code, action["status"], action["task_state"]) == (201, "pending", "input-required")
    assert action["inbox_url"] == f"{server.url}/actions/{action['id']}/"
    assert action["expires_at"] - action["created_at"] == 72 * 3600
    assert (action["teams"], action["policy"], action["on_timeout"]) == (["Reviewers"], None, "abandon")

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.action, action, wait=50)
        time.sleep(0.2)
        assert not waiting.done()
        reviewer.approve(action, edited={"payload.amount": 40}, comment="Use €40, not €400", channel="web")
        settled = waiting.result(timeout=10)

    decision = settled["decision"]
    assert settled["payload"] == decision["final_payload"] == {"order": 1042, "amount": 40}
    assert settled["original_payload"] == {"order": 1042, "amount": 249.5}
    assert decision["final_preview"] == settled["preview"] == action["preview"]
    assert decision["decided_by"] == {"type": "reviewer", "name": "reviewer"}
    assert (decision["channel"], decision["edited"]) == ("api", ["payload.amount"])
    assert decision["comment"] == "Use €40, not €400"
    assert '-  "amount": 249.5\n+  "amount": 40\n' in decision["diff"]

    done = agent.ok(f"/actions/{action['id']}/result", status="executed", detail="Sent", payload={"id": 7})
    assert (done["status"], done["result_detail"], done["result_payload"]) == ("executed", "Sent", {"id": 7})
    events = history(agent, action)
    assert [event["type"] for event in events] == ["action.created", "action.approved", "action.executed"]
    assert events[1]["data"]["comment"] == "Use €40, not €400"


def test_a_wait_that_runs_out_answers_with_the_pending_action(agent):
    action = agent.park()
    began = time.monotonic()
    assert agent.action(action, wait=0.3)["status"] == "pending"
    assert time.monotonic() - began >= 0.3


def test_a_deadline_wakes_the_waiter(agent):
    expired = agent.action(agent.park(expires_in=1), wait=30)
    assert (expired["status"], expired["closed_reason"], expired["task_state"]) == (
        "expired",
        "timeout",
        "failed",
    )
    assert expired["decision"] is None


def test_twenty_decisions_at_once_make_one_and_then_one_claim_wins(agent, server, cast):
    action = agent.park()
    people = [server.api(cast.reviewer), server.api(cast.teammate)]

    def decide(number):
        body = {"verdict": "approve", "comment": f"number {number}"}
        if number % 3:
            return people[number % 2].post(f"/actions/{action['id']}/decision", json=body).json()
        return people[number % 2].ok("/actions/bulk-decision", ids=[action["id"]], **body)["results"][0]

    answers = at_once(lambda number=number: decide(number) for number in range(20))
    winner = agent.action(action)["decision"]["decided_by"]["name"]
    losers = [answer["message"] for answer in answers if answer.get("error")]
    assert losers == [f"This action was already approved by {winner}."] * 19

    claims = at_once([lambda: agent.post(f"/actions/{action['id']}/claim").status_code] * 10)
    assert sorted(claims) == [200] + [409] * 9
    types = [event["type"] for event in history(agent, action)]
    assert types == ["action.created", "action.approved", "action.claimed"]


def test_parks_at_once_under_one_key_make_one_action(agent):
    answers = at_once([lambda: agent.post("/actions", json=an_ask(), headers={"Idempotency-Key": "k"})] * 10)
    assert sorted(answer.status_code for answer in answers) == [200] * 9 + [201]
    assert len({answer.json()["id"] for answer in answers}) == len(agent.read("/actions")["items"]) == 1


def test_revisions_at_once_under_one_key_make_one_action(agent):
    revision = an_ask(revises=agent.park()["id"], idempotency_key="k")
    answers = at_once([lambda: agent.post("/actions", json=revision).status_code] * 8)
    assert sorted(answers) == [200] * 7 + [201]


def test_an_idempotency_key_through_an_actions_life(agent, reviewer, server, cast):
    action = agent.park(idempotency_key="k")
    assert server.api(cast.other_agent).park(idempotency_key="k")["id"] != action["id"]
    other = agent.post("/actions", json=an_ask(idempotency_key="k", payload={"amount": 1}))
    assert (other.status_code, other.json()["error"]) == (409, "idempotency_conflict")

    reviewer.approve(action)
    again = agent.park(idempotency_key="k", context={"summary": "new"}, expires_in=5)
    assert (again["id"], again["status"]) == (action["id"], "approved")

    agent.ok(f"/actions/{action['id']}/claim")
    used = agent.post("/actions", json=an_ask(idempotency_key="k")).json()
    assert (used["error"], used["action"]["id"], used["current_status"]) == (
        "already_used",
        action["id"],
        "executing",
    )


def test_without_a_key_two_requests_are_two_actions(agent):
    assert agent.park()["id"] != agent.park()["id"]


def test_the_list_is_newest_first_filtered_and_paged(agent, reviewer):
    actions = [agent.park(title=f"Order {number}", context={"summary": "why"}) for number in range(5)]
    mail = agent.park(kind="email.send", preview="Grüße, 100% ÉCLAIR")
    reviewer.reject(mail)

    first = agent.read("/actions", kind="refund.issue", limit=3)
    agent.park()
    second = agent.read("/actions", kind="refund.issue", limit=3, cursor=first["next_cursor"])
    assert [item["id"] for item in first["items"] + second["items"]] == [
        one["id"] for one in reversed(actions)
    ]
    assert (first["has_more"], second["has_more"], second["next_cursor"]) == (True, False, None)
    assert "context" not in first["items"][0]

    for query in ({"q": "% éclair"}, {"status": "REJECTED"}):
        [found] = agent.read("/actions", **query)["items"]
        assert (found["id"], found["decision"]["verdict"]) == (mail["id"], "reject")
    assert agent.read("/actions", since=int(time.time()) + 5)["items"] == []
    assert len(agent.read("/actions", since=actions[0]["created_at"], q="")["items"]) == 7


def test_bulk_reports_on_each_and_approves_no_question(agent, reviewer):
    plain, question, settled = agent.park(), agent.park(answer_schema={"type": "string"}), agent.park()
    reviewer.reject(settled)
    ids = [plain["id"], question["id"], settled["id"], "nonsense"]
    outcome = reviewer.ok("/actions/bulk-decision", ids=ids, decision="approve")
    assert [(one["ok"], one["error"]) for one in outcome["results"]] == [
        (True, None),
        (False, "unacceptable"),
        (False, "already_settled"),
        (False, "not_found"),
    ]
    assert (outcome["succeeded"], outcome["failed"]) == (1, 3)
    assert agent.action(plain)["decision"]["channel"] == "bulk"
    assert agent.action(question)["status"] == "pending"


def test_dispatched_actions_go_to_one_waiting_worker_each(agent, reviewer):
    actions = [agent.park(dispatch=True) for _ in range(4)]
    assert agent.post("/actions/claim").status_code == 204
    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(agent.ok, "/actions/claim?wait=30") for _ in actions]
        for action in actions:
            reviewer.approve(action)
        claimed = [worker.result() for worker in workers]
    assert sorted(one["id"] for one in claimed) == sorted(one["id"] for one in actions)
    again = agent.ok("/actions/claim", claim_id=claimed[0]["claim"]["id"])
    assert (again["id"], again["claim"]) == (claimed[0]["id"], claimed[0]["claim"])
    assert claimed[0]["claim"]["id"] not in agent.get(f"/actions/{again['id']}/history").text


def test_a_worker_that_hung_up_is_granted_nothing(agent, reviewer):
    action = agent.park(dispatch=True)
    with pytest.raises(Exception, match="timed out"):
        agent.post("/actions/claim?wait=30", timeout=0.3)
    agent.read("/me")  # the server has seen the hang-up by the time it answers this
    reviewer.approve(action)
    assert agent.ok("/actions/claim")["id"] == action["id"]


def test_a_comment_decides_nothing(agent, reviewer):
    action = agent.park()
    said = reviewer.post(f"/actions/{action['id']}/comments", json={"body": "approve"})
    assert (said.status_code, said.json()["data"]["body"]) == (201, "approve")
    assert agent.action(action)["status"] == "pending"
