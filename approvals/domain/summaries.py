"""A payload or a proposal as plain words: for the queue's row, and for search."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from approvals.domain.asks import Ask
from approvals.domain.edits import Proposal
from approvals.formats import exact_json
from approvals.formats.exact_json import Json

_VALUES = 4
_CHARACTERS = 300


def summary(payload: Json) -> str:
    """Its first plain values on one line, such as `order: A-1 · amount: 400`."""
    named = (f"{name}: {text}" if name else text for name, text in islice(_plain_values(payload), _VALUES))
    whole = " · ".join(named)
    # A line break is shown, since in a command it starts another.
    line = " ↵ ".join(whole[:_CHARACTERS].splitlines()) + "…" * (len(whole) > _CHARACTERS)
    return exact_json.storable(line)


def search_text(ask: Ask, final: Proposal | None = None, *, summarized: str = "") -> str:
    """What finds an action. An edit's has the ask's too, so that a search reads one row for each action."""
    texts = [ask.title, ask.preview.body, summarized or summary(ask.payload)]
    if final:
        texts += [final.preview["body"], *(text for _, text in _plain_values(final.payload))]
    return "\n".join(dict.fromkeys(texts))


def _plain_values(payload: Json) -> Iterator[tuple[str, str]]:
    """Each text, number and boolean with the key above it, outermost first."""
    waiting = deque([("", payload)])
    while waiting:
        name, value = waiting.popleft()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, item) for item in value)
        elif value is not None and value != "":
            yield name, value if isinstance(value, str) else exact_json.dumps(value)
