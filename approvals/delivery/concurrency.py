"""How many attempts a process has open to each receiver, so that one that hangs holds up no other."""

from collections import Counter
from typing import NamedTuple

from django.db.models import Q

from approvals.delivery.transports.registry import TRANSPORTS
from approvals.models import Delivery

_PER_ENDPOINT = 8
_CROWDED = 256  # from here on, only a receiver with nothing open gets another
_FULL = 768
# Devices are many, and one push service that hangs stalls them all at once. So they are counted apart.
_MOST_PUSHES = 512

PUSH = Delivery.Medium.PUSH


class Destination(NamedTuple):
    medium: str
    receiver: str  # a host and port, the mail server, or a channel
    endpoint: str  # a path of that host, or a person


class Limiter:
    """Counts the open attempts, and admits more while they are within the limits."""

    def __init__(self, open_to: list[Destination]) -> None:
        self._receivers = Counter((one.medium, one.receiver) for one in open_to)
        self._endpoints = Counter(one.endpoint for one in open_to)
        self._pushes = sum(one.medium == PUSH for one in open_to)
        self._total = len(open_to) - self._pushes

    @property
    def is_full(self) -> bool:
        return self._total >= _FULL

    def admit(self, destination: Destination) -> bool:
        medium, receiver, endpoint = destination
        if self.is_full or self._is_busy(medium, receiver) or self._endpoints[endpoint] >= _PER_ENDPOINT:
            return False
        if medium != PUSH:
            self._total += 1
        elif self._pushes < _MOST_PUSHES:
            self._pushes += 1
        else:
            return False
        self._receivers[medium, receiver] += 1
        self._endpoints[endpoint] += 1
        return True

    def blocked(self) -> Q:
        """The deliveries that `admit` would refuse."""
        receivers = [receiver for medium, receiver in self._receivers if self._is_busy(medium, receiver)]
        endpoints = [one for one, count in self._endpoints.items() if count >= _PER_ENDPOINT]
        pushes = Q(medium=PUSH) if self._pushes >= _MOST_PUSHES else Q()
        return Q(receiver__in=receivers) | Q(endpoint__in=endpoints) | pushes

    def _is_busy(self, medium: str, receiver: str) -> bool:
        limit = 1 if self._total >= _CROWDED else TRANSPORTS[medium].max_open
        return self._receivers[medium, receiver] >= limit
