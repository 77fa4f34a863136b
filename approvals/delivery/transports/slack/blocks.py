"""Slack's blocks. An agent's words go in rich text, in which Slack parses nothing."""

import re
from collections.abc import Iterable

from approvals.formats import marks
from approvals.formats.exact_json import Json

Block = dict[str, Json]

LONGEST_TEXT = 3000
LONGEST_LABEL = 75

_REWRITTEN_IN_PLAIN_TEXT = re.compile(r"&(?:amp|lt|gt);|://|\bwww\.|[\r\n]", re.IGNORECASE)


def length(text: str) -> int:
    """In UTF-16 units, which is the most that Slack could count."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def plain(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}


def fits_a_label(text: str) -> bool:
    """Whether an agent's words can go where only `plain` can, and read there as they were written."""
    is_safe = not (_REWRITTEN_IN_PLAIN_TEXT.search(text) or marks.concerns(text))
    return bool(text.strip()) and length(text) <= LONGEST_LABEL and is_safe


def paragraph(text: str, *, bold: bool = False) -> Block:
    return _rich(_section([_text(text, bold=bold)]))


def facts(pairs: Iterable[tuple[str, str]]) -> Block:
    lines = ([_text(f"{label}: ", bold=True), _text(value or " ")] for label, value in pairs)
    return _rich(*map(_section, lines))


def verbatim(heading: str, text: str) -> Block:
    """In a box of its own, so that nothing in it can pass for our words."""
    if not text:
        return facts([(heading, "empty")])
    box = {"type": "rich_text_preformatted", "elements": [_text(text)]}
    return _rich(_section([_text(heading, bold=True)]), box)


def button(label: str, action_id: str, value: str, **options: str) -> Block:
    return {"type": "button", "text": plain(label), "action_id": action_id, "value": value, **options}


def _rich(*elements: Block) -> Block:
    return {"type": "rich_text", "elements": list(elements)}


def _section(elements: list[Block]) -> Block:
    return {"type": "rich_text_section", "elements": elements}


def _text(text: str, *, bold: bool = False) -> Block:
    return {"type": "text", "text": text, **({"style": {"bold": True}} if bold else {})}
