"""A message as `static/js/service-worker.js` shows it."""

from collections.abc import Collection
from dataclasses import dataclass

from approvals.delivery.transports.messages import Message, Reason

# A push holds 3,993 bytes. In JSON, a character of a message takes four at most.
_BODY_CHARACTERS = 600
_TITLE_CHARACTERS = 200
_LINE_CHARACTERS = 100
_MAX_LISTED = 5


@dataclass(frozen=True)
class Contents:
    title: str  # never an agent's words
    body: str
    path: str  # what a tap opens, below the base URL
    count: int
    # A push replaces the last of its topic, on the device and while it waits at the push service.
    topic: str


WAITING, TIMED_OUT = "hitl-waiting", "hitl-timeout"
TEST = Contents("A test from hitl", "Notifications reach this device.", "", 1, "hitl-testing")


def of(message: Message, reasons: Collection[str]) -> Contents:
    # What is over must not replace what still needs somebody.
    topic = TIMED_OUT if set(reasons) == {Reason.DEFAULTED} else WAITING
    if message.is_digest:
        lines = [_cut(entry.title, _LINE_CHARACTERS) for entry in message.entries[:_MAX_LISTED]]
        lines += [f"and {more:,} more"] if (more := message.count - len(lines)) else []
        path = ""
    else:
        [entry] = message.entries
        facts = (_cut(f"{label}: {value}", _LINE_CHARACTERS) for label, value in entry.facts)
        lines = [_cut(entry.title, _TITLE_CHARACTERS), *facts]
        path = entry.link.removeprefix(message.queue_link)
    return Contents(message.heading, _cut("\n".join(lines), _BODY_CHARACTERS), path, message.count, topic)


def _cut(text: str, length: int) -> str:
    """Django's `Truncator` does not count combining characters, so it bounds nothing."""
    return text if len(text) <= length else f"{text[: length - 1]}…"
