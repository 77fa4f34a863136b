"""Bytes as text."""

import json

from approvals.errors import Invalid


def decode(data: bytes) -> str:
    """Reads UTF-8, and the UTF-16 or UTF-32 that Windows tools write, with or without a byte-order mark."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        name = encoding.removesuffix("-sig").upper()
        raise Invalid(f"Byte {error.start} is not {name} text.", code="invalid_json") from None


def printable(text: str) -> str:
    """One line that is safe on a terminal: whatever would not show is written as its escape."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
