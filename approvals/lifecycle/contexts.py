"""Storing each context of a run once, however many of its parks and actions carry it."""

import hashlib
from collections.abc import Sequence

from approvals.models import Action, Content, Run

_WORTH_SHARING = 1000  # characters; a shorter one is cheaper to copy than to fetch


def store_once(run: Run, actions: Sequence[Action]) -> None:
    """Call on a park's unsaved asks. Nothing is shared beyond a run, since a run is erased as a whole."""
    asks = [subject.ask for subject in (run, *actions)]
    keyed = [(_key(run, ask), ask) for ask in asks if len(ask.context_text or "") >= _WORTH_SHARING]
    holders = {}
    if keyed and run.park > 1:
        stored = Content.objects.filter(context_key__in={key for key, _ in keyed})
        holders = dict(stored.values_list("context_key", "id"))
    for key, ask in keyed:
        ask.store_context_in(holders.setdefault(key, ask.id), key)


def _key(run: Run, ask: Content) -> str:
    return hashlib.sha256(f"{run.id}\n{ask.context_text}".encode()).hexdigest()
