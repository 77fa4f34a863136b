"""One workflow for each way of parking. Each asks to refund 400 on orders A-1 and B-2, and prints refunds.

Stored runs resume on these definitions, so their names, tools and state must not change.
"""

import runpy

from hitl_client import Workflow, gate
from tests import ROOT

NAMES = ["plain", "langgraph", "openai_agents", "pydantic_ai"]
PROMPT = "Refund orders A-1 and B-2."
STATE = {"ratio": 0.1, "large": 10**30, "text": " café \r\n \0 🙂 "}


@gate(kind="refund.issue", title="Refund order {order}", editable=["amount"])
def refund(order: str, amount: int) -> str:
    print(f"Refunded {amount} on {order}")
    return f"receipt-{order}"


def refund_approved(run):
    assert run.state == STATE
    return " ".join(run.execute(action, refund) for action in run.actions if action.approved)


def example(module, name):
    """A fresh copy, since a scripted model can use up its replies."""
    return runpy.run_path(str(ROOT / f"sdk/examples/adapters/{module}.py"))[name]


def build(client):
    from hitl_client.adapters import langgraph, openai_agents, pydantic_ai  # slow to import

    return {
        name: kind(name, target, client=client)
        for name, kind, target in [
            ("plain", Workflow, refund_approved),
            ("langgraph", langgraph.DurableGraph, example("langgraph_agent", "graph")),
            ("openai_agents", openai_agents.DurableAgent, example("openai_agent", "agent")),
            ("pydantic_ai", pydantic_ai.DurableAgent, example("pydantic_agent", "agent")),
        ]
    }


def park_each(client):
    flows = build(client)
    flows["plain"].park(STATE, refund.ask("A-1", 400), refund.ask("B-2", 400))
    flows["langgraph"].invoke({"messages": [("user", PROMPT)]})
    flows["openai_agents"].run_sync(PROMPT)
    flows["pydantic_ai"].run_sync(PROMPT)
