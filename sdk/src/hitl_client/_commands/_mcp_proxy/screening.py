"""Which messages must wait for a person. It matches as leniently as any server might."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase

from hitl_client._commands._stdio import INVALID_REQUEST, Message, Unreadable, is_request

_CALL = "tools/call"
_ORDINARY_NAME = re.compile(r"[A-Za-z0-9_./:-]+")


def held_as(message: Message, patterns: Sequence[str]) -> str | None:
    """The tool's name as policies should see it, or None if the message may pass."""
    if _letters(message.get("method", "")) != _letters(_CALL):
        return None
    request_id = message["id"] if is_request(message) else None
    if (name := _tool_named_by(message)) is None:
        raise Unreadable(
            request_id, INVALID_REQUEST, "A tools/call needs one name, and arguments in an object."
        )
    if not (held := match(name, patterns)):
        return None
    if request_id is None:
        raise Unreadable(None, INVALID_REQUEST, "A call to this tool needs approval, so it must have an id.")
    return held


def match(name: str, patterns: Sequence[str]) -> str | None:
    is_ordinary = _ORDINARY_NAME.fullmatch(name)
    if is_ordinary and any(fnmatchcase(name, pattern) for pattern in patterns):
        return name
    folded = re.sub(r"[^\w/:]", "", _folded(name)) or "_"
    # There is no telling what a server makes of an odd name, so one is held whatever it looks like.
    if not is_ordinary or any(fnmatchcase(folded, _folded_pattern(pattern)) for pattern in patterns):
        return folded
    return None


def _tool_named_by(message: Message) -> str | None:
    params = message.get("params")
    if message["method"] != _CALL or not isinstance(params, dict):
        return None
    if any(_letters(key) in {"name", "arguments"} and key != _letters(key) for key in params):
        return None
    name, arguments = params.get("name"), params.get("arguments")
    return name if isinstance(name, str) and isinstance(arguments, dict | None) else None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("-", "_").replace(".", "_")


def _folded_pattern(pattern: str) -> str:
    # Inside brackets a dash is a range.
    return "".join(
        part.casefold() if part.startswith("[") else _folded(part) for part in re.split(r"(\[.+?\])", pattern)
    )


def _letters(text: str) -> str:
    return re.sub(r"[^a-z]", "", _folded(text.partition("\0")[0]))
