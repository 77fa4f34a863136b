"""The start of a file as text."""

import codecs
from typing import NamedTuple

READ_BYTES = 256 * 1024

WINDOWS = "cp1252"
# The other old code pages are left out. In a short file they cannot be told from this one: £ becomes Ł.
# So is UTF-16 with no byte-order mark, for which a short binary file can pass.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", WINDOWS]


class Detected(NamedTuple):
    media_type: str | None
    encoding: str | None  # None unless it is text


class Text(NamedTuple):
    characters: str
    encoding: str
    is_whole: bool


def detect(data: bytes) -> Detected:
    import chardet

    found = chardet.detect(
        data, max_bytes=READ_BYTES, compat_names=False, include_encodings=_ENCODINGS, no_match_encoding=None
    )
    return Detected(found["mime_type"], found["encoding"])


def read(data: bytes) -> Text | None:
    """None if it is not text. No character is ever replaced or dropped."""
    if not (encoding := detect(data).encoding):
        return None
    is_whole = len(data) <= READ_BYTES
    try:
        characters = codecs.getincrementaldecoder(encoding)().decode(data[:READ_BYTES], final=is_whole)
    except UnicodeError:
        return None
    return Text(characters, encoding, is_whole)
