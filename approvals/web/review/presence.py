"""Who else has a page open. Nothing is stored: sockets tell each other through wake-up hints."""

import secrets
import time

from approvals.models import Subject
from approvals.realtime import wakeups
from approvals.realtime.wakeups import Hint

_EXPIRES_AFTER_S = 150  # a background tab's heartbeat may come only once a minute


class Presence:
    """One socket's view of who else has an action or a run open."""

    def __init__(self, subject: Subject, name: str) -> None:
        self.subject_id = str(subject.id)
        self.subject_topic = subject.topic
        self.topic = f"presence-{subject.id}"
        self._name = name
        self._socket = secrets.token_hex(8)
        self._others: dict[str, tuple[str, float]] = {}

    @property
    def others(self) -> list[str]:
        since = time.monotonic() - _EXPIRES_AFTER_S
        return sorted({name for name, seen_at in self._others.values() if seen_at > since} - {self._name})

    def announce(self, state: str) -> None:
        """`came`, `stays` or `left`. On PostgreSQL this needs a connection."""
        wakeups.publish([Hint(f"{self.topic}:{state}:{self._socket}:{self._name}")])

    def receive(self, hint: Hint) -> bool:
        """True if it is from a socket that has just come, and so does not know of this one."""
        topic, state, socket, name = hint.topic.split(":", 3)
        if topic != self.topic or socket == self._socket:
            return False
        if state == "left":
            self._others.pop(socket, None)
        else:
            self._others[socket] = (name, time.monotonic())
        return state == "came"
