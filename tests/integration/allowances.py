"""A suspension and a standing approval, for the tests of whatever shows them."""

from tests.harness.cast import set_policies

POLICIES = """
policy = [
  { name = "Small", kind = "small", decide = "approve", spot_check = 1 },
  { name = "By two", kind = "two", decide = "approve", spot_check = 1, approvals = 2 },
  { name = "Alike", kind = "alike", standing = { longest = "1h" } },
  { name = "Once", kind = "once", decide = "approve", limit = { per = "1d", count = 1 } },
]
"""


def suspend(cast, **fields):
    """The spot check whose rejection suspended "Small"."""
    set_policies(POLICIES)
    return cast.reviewer.reject(cast.agent.park(kind="small", **fields))


def grant(cast, session="chat-1", ask=None, **terms):
    """The action whose approval gave it."""
    set_policies(POLICIES)
    action = cast.agent.park(**(ask or {}) | {"kind": "alike", "session": session})
    return cast.reviewer.approve(action, standing={"for_s": 600, "uses": 5} | terms)


def covered(cast, session="chat-1"):
    return cast.agent.park(kind="alike", session=session)
