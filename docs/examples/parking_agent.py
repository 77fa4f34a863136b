"""With no argument, parks a run, prints its id and exits. Given that id later, carries the run on."""

import os
import sys

import httpx2

api = httpx2.Client(
    base_url=f"{os.environ['HITL_URL']}/v1",
    headers={"Authorization": f"Bearer {os.environ['HITL_API_KEY']}"},
)


def post(path, **body):
    return api.post(path, json=body).raise_for_status().json()


def park():
    ask = {
        "kind": "post.publish",
        "title": "Publish the release note",
        "preview": "Version 2 is out.",
        "editable": ["preview.body"],
    }
    print(post("/runs", workflow="release", checkpoint={"channel": "#news"}, actions=[ask])["id"])


def carry_on(path):
    status = api.get(path).raise_for_status().json()["status"]
    checkpoint = api.get(f"{path}/checkpoint").raise_for_status().json()["checkpoint"]
    if status != "ready":
        sys.exit(f"Nothing to do for {checkpoint['channel']}: the run is {status}.")

    run = post(f"{path}/resume")  # only one process gets past this line
    [action] = run["actions"]
    if action["status"] == "approved":
        claim = post(f"/actions/{action['id']}/claim", run_claim_id=run["claim"]["id"])["claim"]
        print(f"Posted to {run['checkpoint']['channel']}:", action["decision"]["final_preview"]["body"])
        post(f"/actions/{action['id']}/result", claim_id=claim["id"], status="executed")
    post(f"{path}/result", claim_id=run["claim"]["id"], status="completed")


if len(sys.argv) > 1:
    carry_on(f"/runs/{sys.argv[1]}")
else:
    park()
