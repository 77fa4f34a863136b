"""Hints that something changed. They carry ids, never content: whoever wakes reads the database again.

Subscribe, then read, then wait. The topics:

    action:ID, run:ID       it changed; the hint's audience says who may see it
    work:AGENT              that agent has something to claim or resume
    access:user:ID          what that person may do has changed; likewise access:agent:NAME
    deliveries              the outbox has something to send
    seals                   more events were sealed, and so are in the event feed

Subscribing to the part before the first colon (`action`) receives every topic of that kind; to `*`, all.
"""

from approvals.realtime.wakeups.hub import EVERYTHING, Hint, Subscription
from approvals.realtime.wakeups.listener import can_listen, listen
from approvals.realtime.wakeups.relay import announce, keep_sending, publish

__all__ = [
    "EVERYTHING",
    "Hint",
    "Subscription",
    "announce",
    "can_listen",
    "keep_sending",
    "listen",
    "publish",
]
