"""Asks, blocks in one wait, sends what was approved, and reports. Needs HITL_URL and HITL_API_KEY."""

import os
import sys

import httpx2

api = httpx2.Client(
    base_url=f"{os.environ['HITL_URL']}/v1",
    headers={"Authorization": f"Bearer {os.environ['HITL_API_KEY']}"},
    timeout=310,
)
ask = {
    "kind": "email.send",
    "title": "Reply to ticket 880",
    "preview": "Your refund of 400 EUR is on its way.",
    "editable": ["preview.body"],
    "expires_in": 290,  # so that one wait is sure to end with an answer
}
path = f"/actions/{api.post('/actions', json=ask).raise_for_status().json()['id']}"

action = api.get(path, params={"wait": 300}).raise_for_status().json()
if action["status"] != "approved":
    sys.exit(f"Not sent: the action is {action['status']}.")

print("Sent:", action["decision"]["final_preview"]["body"])
api.post(f"{path}/result", json={"status": "executed"}).raise_for_status()
