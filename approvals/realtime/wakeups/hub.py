"""The subscribers of this process."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

logger = logging.getLogger(__name__)


class Hint(NamedTuple):
    topic: str
    audience: str | None = None  # an `Audience` key


EVERYTHING = Hint("*")  # hints may have been missed, so every subscriber should read again

_lock = threading.Lock()
_subscribers: dict[str, set["Subscription"]] = {}


class Subscription:
    """Calls `wake` on the publisher's thread, so it must only set a flag or schedule a callback."""

    def __init__(self, wake: Callable[[Hint], object], *topics: str) -> None:
        self.wake = wake
        self._topics: set[str] | None = set()
        self.add(*topics)

    def add(self, *topics: str) -> None:
        with _lock:
            if self._topics is None:  # closed by another thread
                return
            self._topics.update(topics)
            for topic in topics:
                _subscribers.setdefault(topic, set()).add(self)

    def close(self) -> None:
        with _lock:
            for topic in self._topics or ():
                _subscribers[topic].discard(self)
                if not _subscribers[topic]:
                    del _subscribers[topic]
            self._topics = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def deliver(hints: Iterable[Hint]) -> None:
    for hint in hints:
        with _lock:
            own = (hint.topic, hint.topic.partition(":")[0], EVERYTHING.topic)
            topics = _subscribers if hint == EVERYTHING else own
            woken = {one for topic in topics for one in _subscribers.get(topic, ())}
        for subscription in woken:
            try:
                subscription.wake(hint)
            except Exception:
                # The change is already committed, and its sender must not be told otherwise.
                logger.exception("A subscriber failed on %s", hint.topic)
