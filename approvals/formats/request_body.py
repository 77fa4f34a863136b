"""A request's body as a JSON object, for /v1, MCP and A2A."""

import json
import re
import zlib
from contextlib import suppress
from typing import NoReturn

from approvals import limits
from approvals.errors import Invalid, TooLarge
from approvals.formats import exact_json
from approvals.formats.exact_json import Json, Verbatim
from approvals.formats.text import decode

# A body within both takes some tens of milliseconds at most, unless it holds a schema.
CHEAP_BYTES = 256 * 1024
_CHEAP_VALUES = 5000

_GZIP_MAGIC = b"\x1f\x8b"
_BEST_RATIO = 1032  # of deflate
_LIMIT = f"{limits.BODY_BYTES // limits.MIB} MiB"
_LARGE = 64 * 1024
_MEMBER = re.compile(r'[ \t\r\n]*([{,])[ \t\r\n]*"(\w+)"[ \t\r\n]*:[ \t\r\n]*')


def read(body: bytes, content_encoding: str) -> dict[str, Json]:
    text, checkpoint = _extract_checkpoint(decode(_unzipped(body, content_encoding)))
    value = exact_json.parse(text)
    if not isinstance(value, dict):
        raise Invalid(f"The body must be a JSON object, not {exact_json.type_name(value)}.")
    return value | {"checkpoint": checkpoint} if checkpoint else value


def weigh(body: bytes, content_encoding: str) -> tuple[int, bool]:
    """For a body of at most `CHEAP_BYTES`: how large it may be once unzipped, and whether it is costly."""
    if _is_zipped(body, content_encoding):
        with suppress(zlib.error):
            start = _unzipper().decompress(body, CHEAP_BYTES + 1)
            if len(start) > CHEAP_BYTES:
                return min(len(body) * _BEST_RATIO, limits.BODY_BYTES), True
            body = start
    size = len(body)
    return size, size > _CHEAP_VALUES and sum(map(body.count, b",[{")) > _CHEAP_VALUES


def too_large() -> TooLarge:
    return TooLarge(f"A request's body may be {_LIMIT} at most.")


def _extract_checkpoint(text: str) -> tuple[str, Verbatim | None]:
    """Takes a large checkpoint out as text, since its parsed form would be several times its size.

    Anything unusual is left in, for `exact_json.parse` to refuse with the cause and the place.
    """
    position, opening = 0, "{"
    with suppress(ValueError, RecursionError):
        while len(text) > _LARGE and (member := _MEMBER.match(text, position)) and member[1] == opening:
            nesting, position = _nesting_decoder.raw_decode(text, start := member.end())
            if member[2] == "checkpoint":
                is_large = _LARGE < position - start <= limits.CHECKPOINT_BYTES
                if not is_large or exact_json.is_too_deep([nesting]):
                    break
                return f"{text[:start]}null{text[position:]}", Verbatim(text[start:position])
            opening = ","
    return text, None


def _nested_values(pairs: list[tuple[str, Json]]) -> list[Json]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("duplicate key")
    return [value for _, value in pairs if type(value) is list]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


# Validates JSON, and keeps only enough of it to measure its depth.
_nesting_decoder = json.JSONDecoder(
    parse_float=len, parse_int=len, parse_constant=_refuse_constant, object_pairs_hook=_nested_values
)


def _is_zipped(body: bytes, encoding: str) -> bool:
    return encoding.strip().lower() not in {"", "identity"} or body.startswith(_GZIP_MAGIC)


def _unzipper() -> "zlib._Decompress":
    return zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)  # either header


def _unzipped(body: bytes, encoding: str) -> bytes:
    """Takes gzip and deflate, and gzip that is not declared. `gzip.decompress` has no bound on its output."""
    encoding = encoding.strip().lower()
    if encoding not in {"", "identity", "gzip", "x-gzip", "deflate"}:
        raise Invalid(f"Content-Encoding {encoding[:40]} is not supported; use gzip, or none.")
    if not _is_zipped(body, encoding):
        return body
    unzipper = _unzipper()
    try:
        unzipped = unzipper.decompress(body, limits.BODY_BYTES + 1)
    except zlib.error:
        raise Invalid("The body is not valid gzip.") from None
    if len(unzipped) > limits.BODY_BYTES:
        raise TooLarge(f"Once unzipped, a request's body may be {_LIMIT} at most.")
    if not unzipper.eof or unzipper.unused_data:
        raise Invalid("The gzip body is cut short, or has something after its end.")
    return unzipped
