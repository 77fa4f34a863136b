"""Whether an image is fit to give to a browser, found without drawing it at full size."""

import warnings
from io import BytesIO
from typing import NamedTuple

from approvals.formats.files import media_types

MOST_PIXELS = 64_000_000  # a browser takes four bytes for each, however small the file
_MOST_DECODED = 16_000_000
# These two bound the time that a hostile file can take.
_MOST_READS = 100_000
_MOST_SCANS, _START_OF_SCAN = 100, b"\xff\xda"  # of a JPEG
_TURNED = {5, 6, 7, 8}  # values of Exif's orientation
_ORIENTATION = 0x0112


class Size(NamedTuple):
    width: int
    height: int


class TooManyPixels(Exception):
    pass


class Damaged(Exception):
    """A browser would draw what it could, and not say that the rest is missing."""


class _Source(BytesIO):
    """Pillow steps through junk, or millions of empty chunks, a few bytes at a time."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > _MOST_READS:
            raise Damaged
        return super().read(size)


def checked_size(data: bytes, media_type: str) -> Size:
    """As it is shown, which for a photograph may be turned."""
    from PIL import Image

    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit here is lower
    try:
        with Image.open(_Source(data), formats=[media_types.IMAGES[media_type]]) as image:
            size = Size(*image.size)
            if size.width * size.height > MOST_PIXELS:
                raise TooManyPixels
            if image.format == "PNG":
                image.verify()
            elif image.format not in {"WEBP", "AVIF"}:  # opening those has read them to the end
                if not image.info.get("progressive"):  # which takes as much memory at any scale
                    image.draft(None, (1, 1))
                scans = data.count(_START_OF_SCAN) if media_type == "image/jpeg" else 1
                if image.width * image.height <= _MOST_DECODED and scans <= _MOST_SCANS:
                    image.load()
                if image.getexif().get(_ORIENTATION) in _TURNED:
                    return Size(size.height, size.width)
            return size
    except (TooManyPixels, Image.DecompressionBombError):
        raise TooManyPixels from None
    except Exception as error:  # Pillow's readers raise many kinds
        raise Damaged from error
