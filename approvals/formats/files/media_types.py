"""A file's type, from its bytes alone, and whether its name claims another."""

import mimetypes
import re
from functools import cache

from approvals.formats.files import tables, texts

UNKNOWN = "application/octet-stream"
PDF = "application/pdf"
HTML, SVG = "text/html", "image/svg+xml"
PLAIN, XML, CSV, TSV = "text/plain", "text/xml", "text/csv", "text/tab-separated-values"

TEXTS = {PLAIN, XML, CSV, TSV}
# Those that every browser draws, and Pillow's names for them.
IMAGES = {f"image/{name.lower()}": name for name in ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP")}

_OFFICE = "application/vnd.openxmlformats-officedocument"
# The extensions of the types that bytes always reveal.
_REVEALED = {
    **{f".{name.lower()}": media_type for media_type, name in IMAGES.items()},
    ".jpg": "image/jpeg",
    ".pdf": PDF,
    ".htm": HTML,
    ".html": HTML,
    ".svg": SVG,
    ".zip": "application/zip",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".exe": "application/vnd.microsoft.portable-executable",
}
# After any declarations and comments. Nothing here backtracks.
_FIRST_TAG = re.compile(
    r"(?>\s*<!--.*?-->|\s*<[?!](?!--|doctype html)[^>]*>|\s*\]>)*+\s*<(?:\w+:)?(!?\w+)", re.I | re.S
)
# The tags by which a browser takes a file for HTML, and a few more that fetch or run something.
_HTML_TAGS = re.compile(
    "!doctype|html|head|body|script|iframe|h[1-6]|div|font|table|a|style|title|b|br|p|meta|link|img|form",
    re.I,
)


def of(data: bytes) -> str:
    if text := texts.read(data):
        return _of_text(text)
    found = texts.detect(data)
    return UNKNOWN if found.encoding else found.media_type or UNKNOWN


def extension(name: str) -> str:
    """Windows ignores the dots and spaces at the end of a name."""
    _, dot, ending = name.rstrip(". ").rpartition(".")
    return f".{ending.lower()}" if dot else ""


def is_misnamed(name: str, media_type: str) -> bool:
    """False where the bytes cannot tell, as between two kinds of text."""
    ending = extension(name)
    if ending in _REVEALED:
        return _REVEALED[ending] != media_type
    if media_type in TEXTS or not (claimed := _by_extension().get(ending)):
        return False
    return claimed.startswith("text/") or media_type in {*IMAGES, PDF, HTML, SVG, _REVEALED[".exe"]}


def _of_text(text: texts.Text) -> str:
    if tag := _FIRST_TAG.match(text.characters):
        return SVG if tag[1].lower() == "svg" else HTML if _HTML_TAGS.fullmatch(tag[1]) else XML
    separator = tables.evident_separator(text)
    return PLAIN if not separator else TSV if separator == "\t" else CSV


@cache
def _by_extension() -> dict[str, str]:
    """Python's own list, and not this machine's."""
    return mimetypes.MimeTypes().types_map[True]
