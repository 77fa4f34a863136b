"""A request's body, however it was encoded."""

import zlib

from approvals.rules import exact_json, limits
from approvals.rules.errors import Invalid, TooLarge
from approvals.rules.exact_json import Json


def read(body: bytes, content_encoding: str) -> dict[str, Json]:
    value = exact_json.parse(exact_json.decode(_unzipped(body, content_encoding)))
    if not isinstance(value, dict):
        raise Invalid(f"The body must be a JSON object, not {exact_json.type_name(value)}.")
    return value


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
