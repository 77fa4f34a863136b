"""All that an approver must read, as Slack can show it; or else why it cannot."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from django.utils.text import get_text_list

from approvals.audit import reviews
from approvals.delivery.transports.slack import blocks
from approvals.domain.edits import Proposal
from approvals.domain.mismatches import mismatch
from approvals.formats import characters, exact_json, marks, paths
from approvals.formats.exact_json import Json
from approvals.formats.schemas import outline
from approvals.models import Action

_LONGEST_IN_ALL = 9000  # Slack has been seen to refuse blocks of about 13,000 characters
_LONGEST_STORED = 50_000  # of an ask with its schemas; anything longer is not worth parsing to find out
_TOO_MANY_DEFAULTS = blocks.LONGEST_TEXT // 10  # each takes over ten characters, so these are too long
_TOO_LONG = "it is too long"
_ODD_SPACE = re.compile(f"[{characters.ODD_SPACES}]")


class Content(NamedTuple):
    """It has `parts` or a `why_not`, which completes "Slack cannot show this, because …"."""

    parts: list[tuple[str, str]]
    why_not: str = ""

    @property
    def blocks(self) -> list[blocks.Block]:
        return [blocks.verbatim(heading, text) for heading, text in self.parts]


def of(action: Action) -> Content:
    if any(one and len(one.body or "") > _LONGEST_STORED for one in (action.ask, action.changes)):
        return Content([], _TOO_LONG)
    if action.attachments:
        return Content([], "it has files")
    ask, current = action.asked, action.current
    defaults = dict(islice(_defaults(current.payload, ask.payload_schema), _TOO_MANY_DEFAULTS))
    parts = [(heading, text) for heading, text in _parts(action, defaults) if text is not None]
    lengths = [blocks.length(text) for _, text in parts]
    if max(lengths) > blocks.LONGEST_TEXT or sum(lengths) > _LONGEST_IN_ALL:
        return Content([], _TOO_LONG)
    # The values as well as their JSON, in which a control character is an escape that is easily missed.
    values = [action.title, action.kind, current.payload, current.answer, defaults]
    if concerns := marks.concerns([values, parts]):
        return Content([], f"it has {get_text_list(list(concerns), 'and')}")
    if current.preview.get("format") in {"code", "diff"} and _ODD_SPACE.search(current.preview["body"]):
        return Content([], "its code has spaces that are not ordinary ones")
    return Content(parts)


def _parts(action: Action, defaults: dict[str, Json]) -> Iterator[tuple[str, str | None]]:
    ask, current = action.asked, action.current
    yield "Preview", current.preview["body"]
    yield "Payload", None if current.payload is None else _json(current.payload)
    yield "Left out of the payload, so by default", _json(defaults) if defaults else None
    if action.changes and current.edited:
        editors = get_text_list(list(reviews.editors(action)), "and")
        yield f"The above includes these edits by {editors}", action.changes.fields["diff"]
        yield "Take care", mismatch(Proposal.of(ask), current)
    if action.is_question and (action.revision or current.answer is not None):
        yield "Chosen", current.choice["title"] if current.choice else None
        yield "Proposed answer" if action.is_pending else "Answer", _json(current.answer)
    yield "Requested by, says the agent", action.requested_by
    yield "Target", ask.target_url
    yield "To undo it", ask.undo or None


def _json(value: Json) -> str:
    """The desk marks an odd space, since a shell does not split words at one. Here it is an escape."""
    return _ODD_SPACE.sub(lambda space: f"\\u{ord(space[0]):04x}", exact_json.pretty(value))


def _defaults(payload: Json, root: Json) -> Iterator[tuple[str, Json]]:
    """A tool applies these, so they are part of what runs. Each part of the schema is resolved only once."""
    known: dict[int, tuple[outline.Schema, dict[str, Json]]] = {}
    waiting: deque[tuple[paths.Path, Json, Json]] = deque([(("payload",), payload, root)])
    while waiting:
        path, value, node = waiting.popleft()
        if not (node and isinstance(value, (dict, list))):
            continue
        if id(node) not in known:
            known[id(node)] = (schema := outline.resolve(node, root)), outline.defaults(schema, root, {})
        schema, defaults = known[id(node)]
        if isinstance(value, dict):
            yield from ((paths.join([*path, key]), one) for key, one in defaults.items() if key not in value)
        members = value.items() if isinstance(value, dict) else enumerate(value)
        waiting += (((*path, str(key)), item, outline.member(schema, key)) for key, item in members)
