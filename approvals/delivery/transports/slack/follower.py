"""The loop that keeps Slack in step with the actions.

It compares, so no transition has to tell it anything. Parking and deciding cost nothing more, and a change
by a process without the tokens, such as `hitl audit erase`, reaches Slack all the same.
"""

import threading
import time
from collections import deque
from uuid import UUID

from django.db import connection

from approvals.db.transactions import background_pass
from approvals.delivery.transports.slack import schedule
from approvals.realtime import wakeups

_POLL_S = 1.0
_PENDING_S = 5.0  # a wake-up is only a hint
_EVERYTHING_S = 600.0  # seldom, since what is settled but still open grows with the record
_GATHER_S = 0.1  # so that a busy server makes few passes
_MOST_HINTS = 500


def run(stop: threading.Event) -> None:
    topics: deque[str] = deque(maxlen=_MOST_HINTS)
    woken = threading.Event()

    def hear(hint: wakeups.Hint) -> None:
        topics.append(hint.topic)
        woken.set()

    everything_at = pending_at = 0.0
    with wakeups.Subscription(hear, "action"):
        while not stop.is_set():
            woken.clear()
            heard, now = {topics.popleft() for _ in range(len(topics))}, time.monotonic()
            with background_pass("slack"):
                due_at, everything_at = everything_at, 0.0  # a pass that fails loses what it heard
                if wakeups.EVERYTHING.topic in heard or now >= due_at:
                    schedule.catch_up()
                    due_at = now + _EVERYTHING_S
                else:
                    schedule.catch_up([UUID(topic.partition(":")[2]) for topic in heard])
                everything_at = due_at
                if now >= pending_at:
                    pending_at = now + _PENDING_S
                    schedule.catch_up(settled_too=False)
            if not stop.wait(_GATHER_S):
                woken.wait(_POLL_S)
    connection.close()
