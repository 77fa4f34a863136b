"""Three agents whose work repeats, and so shows the ways of asking less."""

from collections.abc import Callable
from pathlib import Path

from hitl.demo.agents import Document, SampleAgent

POLICIES = b"""
[[policy]]
name = "Restarts"
kind = "service.restart"
standing = { longest = "8h", vary = ["payload.instance", "preview.body"] }

[[policy]]
name = "Small credits"
kind = "credit.issue"
when = [{ path = "payload.amount", op = "lte", value = 25 }]
decide = "approve"
limit = { per = "1d", count = 50, total = 500, of = "payload.amount" }
spot_check = 0.1
spot_check_first = 3
"""


def ask_restart(round_: int, service: str = "checkout") -> Document:
    instance = round_ + 1
    return {
        "kind": "service.restart",
        "title": f"Restart {service}, instance {instance}",
        "preview": f"Instance {instance} of {service} is short of memory. The others can take its load.",
        "payload": {"service": service, "instance": f"{service}-{instance}"},
        "session": "incident-311",
        "context": {"summary": "A leak fills the instances one by one, so more restarts will follow."},
    }


def _ask_credit(round_: int) -> Document:
    order = 960 + round_
    return {
        "kind": "credit.issue",
        "title": f"Credit for the late delivery of order {order}",
        "preview": "The parcel came three days late. Offer a credit on the next order.",
        "payload": {"order": order, "amount": 10 + 5 * (round_ % 3), "currency": "EUR"},
        "editable": ["payload.amount"],
    }


def _ask_upgrade(round_: int) -> Document:
    order = 1200 + round_
    return {
        "kind": "shipping.upgrade",
        "title": f"Send order {order} by express",
        "preview": "The order was packed late, and would miss its promised date.",
        "payload": {"order": order, "carrier": ("post", "courier")[round_ % 2], "cost": 6 + round_ % 7},
    }


def _write_to(log: str) -> Callable[[Document, Path], str]:
    def act(decision: Document, workspace: Path) -> str:
        line = ", ".join(f"{name} {value}" for name, value in decision["final_payload"].items())
        with (workspace / log).open("a") as file:
            print(line, file=file)
        return f"Wrote “{line}” to {log}."

    return act


RESTARTS = SampleAgent("operations-agent", ask_restart, _write_to("restarts.log"))
CREDITS = SampleAgent("loyalty-agent", _ask_credit, _write_to("credits.log"))
UPGRADES = SampleAgent("shipping-agent", _ask_upgrade, _write_to("upgrades.log"))
AGENTS = [RESTARTS, CREDITS, UPGRADES]
