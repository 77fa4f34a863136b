"""A message as chat text, in which an agent's words cannot mention anyone or disguise a link.

Apprise escapes for some services and not for others, and for Discord it even turns `@everyone` into a ping.
So what any service could act on is broken here first, in a way that reads the same in all of them.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from django.utils.text import Truncator

from approvals.delivery.transports.messages import Message, MessageEntry

# A zero-width space goes after each of these: @name, [text](url), scheme://, www.
_TRIGGERS = re.compile(r"@|\](?=[(\[:])|:(?=//)|\bwww(?=\.)|&(?=#?\w+;)", re.IGNORECASE)
_TAG = re.compile(r"<(?=\S)")  # <!channel>, <@user>, <url|text>, <b>
_EMPHASIS = re.compile(r"[\\*_~`|\[\]]")


def _neutralized(text: str) -> str:
    return _TAG.sub("\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", _TRIGGERS.sub("\\g<0>\u200b", text))


def _escaped(text: str) -> str:
    return _EMPHASIS.sub(r"\\\g<0>", _neutralized(text))


class Dialect(NamedTuple):
    quote: Callable[[str], str]
    link: str
    line_end: str


TEXT = Dialect(_neutralized, "{}", "\n")
ESCAPED = Dialect(_escaped, "{}", "\n")
MARKDOWN = Dialect(_escaped, "[{0}]({0})", "\n\n")


def render(message: Message, dialect: Dialect, fits: Callable[[str], bool]) -> str:
    """The fullest form that fits, or else the shortest. Each ends with a link."""
    for draft in _drafts(message, dialect):
        if fits(draft):
            break
    return draft


def _drafts(message: Message, dialect: Dialect) -> Iterator[str]:
    if not message.is_digest:
        entry = message.entries[0]
        for length in (500, 150, 50):
            yield dialect.line_end.join(_lines(entry, dialect, length))
        yield dialect.line_end.join([_title(entry, dialect, 40), dialect.link.format(entry.link)])
        return
    listed = [
        f"{entry.heading}: " + dialect.line_end.join(_lines(entry, dialect, 150)) for entry in message.entries
    ]
    for count in range(len(listed), -1, -1):
        unlisted = message.count - count
        lead = f"And {unlisted:,} more" if count and unlisted else "The queue"
        yield "\n\n".join([*listed[:count], f"{lead}: {dialect.link.format(message.queue_link)}"])


def _lines(entry: MessageEntry, dialect: Dialect, title_length: int) -> list[str]:
    facts = " · ".join(f"{label}: {dialect.quote(value)}" for label, value in entry.facts)
    lines = [_title(entry, dialect, title_length), facts, dialect.link.format(entry.link)]
    return [line for line in lines if line]


def _title(entry: MessageEntry, dialect: Dialect, length: int) -> str:
    # The quotation mark also keeps it from the start of a line, where # > - and / mean something.
    return f"“{dialect.quote(Truncator(entry.title).chars(length))}”"
