"""A change makes every open desk fetch its rows at once, so people with equal rights share one query."""

import math
import threading
from dataclasses import dataclass, field, replace
from functools import lru_cache
from time import monotonic

from approvals.domain.actors import Actor
from approvals.web.review.queue import Listing, Selection


@dataclass
class _CachedListing:
    listing: Listing | None = None
    begun_at: float = -math.inf
    lock: threading.Lock = field(default_factory=threading.Lock)


def listing(actor: Actor, selection: Selection, *, asked_at: float) -> Listing:
    """Never stale: a cached listing serves only the requests that arrived before its query began."""
    reader = actor if selection.view == "mine" else replace(actor, name="", user_id=None)
    cached = _cached(reader, selection)
    with cached.lock:
        if not cached.listing or cached.begun_at <= asked_at:
            begun_at = monotonic()
            cached.listing, cached.begun_at = Listing(reader, selection).read(), begun_at
        return cached.listing.shown_to(actor)


@lru_cache(maxsize=64)
def _cached(reader: Actor, selection: Selection) -> _CachedListing:
    return _CachedListing()
