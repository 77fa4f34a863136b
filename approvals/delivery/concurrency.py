"""How many attempts a process has open to each receiver, so that one that hangs holds up no other."""

import hashlib
from collections import Counter
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from django.db.models import Q

_PER_ENDPOINT = 8
_PER_HOST = 32
_PER_MAIL_SERVER = 2
_CROWDED = 256  # from here on, only a receiver with nothing open gets another
_FULL = 768


class Lane(NamedTuple):
    receiver: str  # a host and port, the mail server, or a channel
    endpoint: str  # a path of that host, or a person

    @classmethod
    def of_url(cls, url: str) -> Self:
        """Holds no path, query or password, any of which may be a secret."""
        try:
            parts = urlsplit(url)
        except ValueError:
            return cls("nowhere", "nowhere")
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
        return cls(origin, hashlib.sha256(f"{origin}{parts.path}".encode()).hexdigest()[:32])

    @classmethod
    def of_user(cls, user_id: int) -> Self:
        return cls("email", f"user:{user_id}")

    @classmethod
    def of_channel(cls, channel_id: int) -> Self:
        return cls(f"channel:{channel_id}", f"channel:{channel_id}")


class Traffic:
    """The attempts that are open."""

    def __init__(self, lanes: list[Lane]) -> None:
        self._receivers = Counter(lane.receiver for lane in lanes)
        self._endpoints = Counter(lane.endpoint for lane in lanes)
        self._total = len(lanes)

    @property
    def is_full(self) -> bool:
        return self._total >= _FULL

    def admit(self, lane: Lane) -> bool:
        if self.is_full or self._is_busy(lane.receiver) or self._endpoints[lane.endpoint] >= _PER_ENDPOINT:
            return False
        self._receivers[lane.receiver] += 1
        self._endpoints[lane.endpoint] += 1
        self._total += 1
        return True

    def blocked(self) -> Q:
        """The deliveries that `admit` would refuse."""
        receivers = [one for one in self._receivers if self._is_busy(one)]
        endpoints = [one for one, count in self._endpoints.items() if count >= _PER_ENDPOINT]
        return Q(receiver__in=receivers) | Q(endpoint__in=endpoints)

    def _is_busy(self, receiver: str) -> bool:
        if self._total >= _CROWDED or receiver.startswith("channel:"):
            return self._receivers[receiver] >= 1
        return self._receivers[receiver] >= (_PER_MAIL_SERVER if receiver == "email" else _PER_HOST)
