"""One change makes every open desk ask for its rows at once. People who see the same share one reading."""

import math
import threading
from dataclasses import dataclass, field, replace
from functools import lru_cache
from time import monotonic

from approvals.domain.actors import Actor
from approvals.web.review.queue import Listing, Selection


@dataclass
class _Latest:
    listing: Listing | None = None
    begun_at: float = -math.inf
    lock: threading.Lock = field(default_factory=threading.Lock)


def listing(actor: Actor, selection: Selection, *, asked_at: float) -> Listing:
    """Never older than the request: a reading answers only those that had arrived before it began."""
    reader = actor if selection.view == "mine" else replace(actor, name="", user_id=None)
    latest = _latest(reader, selection)
    with latest.lock:
        if not latest.listing or latest.begun_at <= asked_at:
            begun_at = monotonic()
            latest.listing, latest.begun_at = Listing(reader, selection).read(), begun_at
        return latest.listing.shown_to(actor)


@lru_cache(maxsize=64)
def _latest(reader: Actor, selection: Selection) -> _Latest:
    return _Latest()
