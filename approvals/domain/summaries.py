"""A payload or a proposal as plain words: for the queue's row, and for search."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from approvals.domain.asks import Ask
from approvals.domain.edits import Proposal
from approvals.formats import exact_json, paths, templates
from approvals.formats.exact_json import Json

_VALUES = 4
_CHARACTERS = 300
_IN_A_TEMPLATE = 60  # characters of each value, so that a long one cannot push the others out of sight


def summary(payload: Json, template: str | None = None) -> str:
    """A policy's template filled in, or else the first plain values, such as `order: A-1 · amount: 400`."""
    if template:
        return "".join(text + _filled(payload, path) for text, path in templates.parts(template))
    return _line(" · ".join(islice(_named_values(payload), _VALUES)), _CHARACTERS)


def search_text(ask: Ask, final: Proposal | None = None, *, summarized: str = "") -> str:
    """What finds an action. An edit's has the ask's too, so that a search reads one row for each action."""
    texts = [ask.title, ask.preview.body, summarized or summary(ask.payload), ask.requested_by]
    texts += [one["name"] for one in ask.attachments or ()]
    if final:
        texts += [final.preview["body"], *(text for _, text in _plain_values(final.payload))]
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _filled(payload: Json, path: str | None) -> str:
    if path is None:
        return ""
    if (value := paths.lookup(payload, paths.split(path)[1:])) is paths.MISSING:
        return "(missing)"
    return _line(", ".join(islice(_named_values(value), _IN_A_TEMPLATE)), _IN_A_TEMPLATE) or "(empty)"


def _line(whole: str, longest: int) -> str:
    # A line break is shown, since in a command it starts another.
    return exact_json.storable(" ↵ ".join(whole[:longest].splitlines()) + "…" * (len(whole) > longest))


def _named_values(value: Json) -> Iterator[str]:
    return (f"{name}: {text}" if name else text for name, text in _plain_values(value))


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
