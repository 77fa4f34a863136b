"""An agent for the tests to run in processes of its own. Its side effects are lines in the file $LEDGER."""

import os
import sys
import time
from pathlib import Path

from hitl_client import Ask, Client, Workflow

STATE = {
    "z": "first",
    "a": [0.1, 1e-7, 2**70, -0.0, True, None],
    "text": "  café \r\n \0 \ud83d 🙂 ",
    "hitl_client_format": "the user's own key",
}

client = Client(lease_s=int(os.environ.get("LEASE_S", "120")))


def record(line):
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(f"{line}\n")


def payout(to, amount=400, **payload):
    return Ask(
        "pay", f"Pay {to}", payload={"to": to, "amount": amount, **payload}, editable=["payload.amount"]
    )


def pay(decision):
    record(f"{decision.payload['to']} {decision.payload['amount']}")
    while "hold_until" in decision.payload and not Path(decision.payload["hold_until"]).exists():
        time.sleep(0.05)
    return f"receipt for {decision.payload['to']}"


def carry_on(run):
    receipts = [run.execute(action, pay) for action in run.actions if action.approved]
    return {"state": ascii(run.state), "receipts": receipts}


payouts = Workflow("payouts", carry_on, client=client)
v3_without_migrations = Workflow("payouts", carry_on, version=3)
v3 = Workflow("payouts", carry_on, version=3)
v3.migration(2, 3)(lambda state: {"people": [state["person"]]})
v3.migration(1, 2)(lambda state: {"person": state["name"]})

if __name__ == "__main__":
    payouts.park(STATE, payout("ann"))
    print("parked", flush=True)
    time.sleep(float(sys.argv[1]))
