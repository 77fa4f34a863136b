"""A request's body, however it was encoded."""

import json
import re
import zlib
from contextlib import suppress
from typing import NoReturn

from approvals import limits
from approvals.errors import Invalid, TooLarge
from approvals.formats import exact_json
from approvals.formats.exact_json import Json, Verbatim

_LARGE = 64 * 1024
_MEMBER = re.compile(r'[ \t\r\n]*([{,])[ \t\r\n]*"(\w+)"[ \t\r\n]*:[ \t\r\n]*')


def read(body: bytes, content_encoding: str) -> dict[str, Json]:
    text, checkpoint = _lift_checkpoint(exact_json.decode(_unzipped(body, content_encoding)))
    value = exact_json.parse(text)
    if not isinstance(value, dict):
        raise Invalid(f"The body must be a JSON object, not {exact_json.type_name(value)}.")
    return value | {"checkpoint": checkpoint} if checkpoint else value


def _lift_checkpoint(text: str) -> tuple[str, Verbatim | None]:
    """Takes a large checkpoint out as text, since its parsed form would be several times its size.

    Anything unusual is left in, for `exact_json.parse` to refuse with the cause and the place.
    """
    position, opening = 0, "{"
    with suppress(ValueError, RecursionError):
        while len(text) > _LARGE and (member := _MEMBER.match(text, position)) and member[1] == opening:
            outline, position = _outliner.raw_decode(text, start := member.end())
            if member[2] == "checkpoint":
                if not _LARGE < position - start <= limits.CHECKPOINT_BYTES or exact_json.is_too_deep(
                    [outline]
                ):
                    break
                return f"{text[:start]}null{text[position:]}", Verbatim(text[start:position])
            opening = ","
    return text, None


def _containers(pairs: list[tuple[str, Json]]) -> list[Json]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("duplicate key")
    return [value for _, value in pairs if type(value) is list]


def _no_constant(name: str) -> NoReturn:
    raise ValueError(name)


# Checks JSON, keeping little but its nesting.
_outliner = json.JSONDecoder(
    parse_float=len, parse_int=len, parse_constant=_no_constant, object_pairs_hook=_containers
)


def _unzipped(body: bytes, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in {"", "identity"} and not body.startswith(b"\x1f\x8b"):
        return body
    if encoding not in {"", "identity", "gzip", "x-gzip", "deflate"}:
        raise Invalid(f"Content-Encoding {encoding[:40]} is not supported; use gzip, or none.")
    unzipper = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)  # either header
    try:
        unzipped = unzipper.decompress(body, limits.BODY_BYTES + 1)
    except zlib.error:
        raise Invalid("The body is not valid gzip.") from None
    if len(unzipped) > limits.BODY_BYTES:
        raise TooLarge(
            f"Once unzipped, a request's body may be {limits.BODY_BYTES // limits.MIB} MiB at most."
        )
    if not unzipper.eof or unzipper.unused_data:
        raise Invalid("The gzip body is cut short, or has something after its end.")
    return unzipped
