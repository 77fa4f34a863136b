from concurrent.futures import ThreadPoolExecutor

from tests.harness.api import an_ask
from tests.harness.cast import set_policies
from tests.harness.waits import at_once


def test_a_run_parks_resumes_parks_again_and_completes(agent, reviewer):
    run = agent.park_run(an_ask(title="One"), an_ask(title="Two"), version=1, context={"summary": "Why"})
    path = f"/runs/{run['id']}"
    assert (run["status"], run["task_state"], "checkpoint" in run) == ("parked", "input-required", False)
    assert [action["title"] for action in run["actions"]] == ["One", "Two"]
    assert agent.read(f"{path}/checkpoint") == {"version": 1, "checkpoint": {"step": 1}}
    assert reviewer.get(f"{path}/checkpoint").status_code == 403

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.run, run, wait=30)
        reviewer.approve(run["actions"][0])
        reviewer.reject(run["actions"][1])
        assert [action["status"] for action in waiting.result()["actions"]] == ["approved", "rejected"]

    mismatch = agent.post(f"{path}/resume", json={"version": 2}).json()
    assert (mismatch["parked_version"], mismatch["requested_version"], mismatch["current_status"]) == (
        1,
        2,
        "ready",
    )
    assert agent.post("/runs/resume", json={"workflow": "refunds", "version": 2}).status_code == 204
    resumed = agent.ok("/runs/resume", workflow="refunds", version=2, migrates_from=[1])
    claim_id = resumed["claim"]["id"]
    assert (resumed["status"], resumed["checkpoint"]) == ("running", {"step": 1})
    assert (
        agent.ok(f"{path}/renew", claim_id=claim_id, lease_s=900)["expires_at"]
        > resumed["claim"]["expires_at"]
    )

    parked = agent.ok(
        f"{path}/park", claim_id=claim_id, version=2, checkpoint=[2], actions=[an_ask(title="Three")]
    )
    reviewer.approve(parked["actions"][0])
    resumed = agent.ok(f"{path}/resume", version=2)
    assert (resumed["checkpoint"], [action["title"] for action in resumed["actions"]]) == ([2], ["Three"])
    done = agent.ok(f"{path}/result", claim_id=resumed["claim"]["id"], status="completed", detail="All done")
    assert (done["task_state"], done["result_detail"]) == ("completed", "All done")

    assert [event["type"] for event in agent.read(f"{path}/history")["items"]] == [
        *(
            "run.parked",
            "action.created",
            "action.created",
            "action.approved",
            "action.rejected",
            "run.ready",
        ),
        *("run.running", "run.parked", "action.never_ran", "action.created", "action.approved"),
        *("run.ready", "run.running", "run.completed", "action.never_ran"),
    ]
    assert [one["id"] for one in agent.read("/runs", status="completed", version=2)["items"]] == [run["id"]]
    assert len(agent.read("/actions", run_id=run["id"])["items"]) == 3


def test_last_decisions_at_once_make_a_run_ready_once_and_one_worker_gets_it(agent, reviewer):
    run = agent.park_run(*[an_ask()] * 8)
    at_once(lambda action=action: reviewer.approve(action) for action in run["actions"])
    calls = [
        lambda: agent.post(f"/runs/{run['id']}/resume").status_code,
        lambda: agent.post("/runs/resume", json={"workflow": "refunds"}).status_code,
    ]
    assert at_once(calls * 5).count(200) == 1
    types = [event["type"] for event in agent.read(f"/runs/{run['id']}/history")["items"]]
    assert (types.count("run.ready"), types.count("run.running")) == (1, 1)


def test_a_cancellation_racing_a_resume_leaves_one_winner(agent, reviewer):
    for _ in range(5):
        run = agent.park_run()
        reviewer.approve(run["actions"][0])
        answers = at_once(
            lambda verb=verb, run=run: agent.post(f"/runs/{run['id']}/{verb}")
            for verb in ("cancel", "resume")
        )
        assert sorted(answer.status_code for answer in answers) == [200, 409]


def test_a_run_shows_each_team_only_its_own_actions(agent, reviewer, server, cast):
    set_policies('[[policy]]\nname = "Wires"\nkind = "wire"\nteam = "Leads"')
    run = agent.park_run(an_ask(), an_ask(kind="wire", title="For the leads"))
    assert run["teams"] == ["Leads", "Reviewers"]
    assert [action["kind"] for action in reviewer.run(run)["actions"]] == ["refund.issue"]
    assert "For the leads" not in reviewer.get(f"/runs/{run['id']}/history").text
    assert server.api(cast.outsider).get(f"/runs/{run['id']}").status_code == 404


def test_a_retry_that_overlaps_its_original_gets_the_same_answer(agent, reviewer):
    claiming = {"claim_id": "one-id-for-every-retry"}
    action = reviewer.approve(agent.park(dispatch=True))
    assert {one["id"] for one in at_once([lambda: agent.ok("/actions/claim", **claiming)] * 6)} == {
        action["id"]
    }

    revision = an_ask(revises=agent.park()["id"])
    [run_id] = {run["id"] for run in at_once([lambda: agent.park_run(revision, idempotency_key="k")] * 6)}
    reviewer.approve(agent.read(f"/runs/{run_id}")["actions"][0])
    resuming = {"workflow": "refunds", "claim_id": "another-id-for-every-retry"}
    assert {run["id"] for run in at_once([lambda: agent.ok("/runs/resume", **resuming)] * 6)} == {run_id}


def test_an_agent_learns_its_policys_name_but_not_its_conditions(agent):
    set_policies(
        '[[policy]]\nname = "Small"\nwhen = [{ path = "payload.amount", op = "lt", value = 987654 }]'
    )
    history = agent.get(f"/runs/{agent.park_run()['id']}/history")
    assert (history.json()["items"][1]["data"]["policy"], ":987654" in history.text) == ("Small", False)
