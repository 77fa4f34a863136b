"""Whether an image is fit to give to a browser, found without drawing it at full size."""

import math
import time
import warnings
from io import BytesIO
from typing import NamedTuple

from approvals.formats.files import media_types

MOST_PIXELS = 64_000_000  # a browser takes four bytes for each, however small the file
_MOST_DECODED = 16_000_000
# These three bound the time that a hostile file can take.
_CPU_SECONDS_TO_OPEN = 1.0  # each kilobyte of a PNG's header can unpack to a megabyte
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
    deadline = math.inf

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > _MOST_READS or time.thread_time() > self.deadline:
            raise Damaged
        return super().read(size)


def checked_size(data: bytes, media_type: str) -> Size:
    """As it is shown, which for a photograph may be turned."""
    from PIL import Image

    # Pillow warns past this, and refuses past twice as many, before it sets memory aside for a GIF.
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)
    source = _Source(data)
    source.deadline = time.thread_time() + _CPU_SECONDS_TO_OPEN
    try:
        with Image.open(source, formats=[media_types.IMAGES[media_type]]) as image:
            source.deadline = math.inf
            size = Size(*image.size)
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
    except Image.DecompressionBombError:
        raise TooManyPixels from None
    except Exception as error:  # Pillow's readers raise many kinds
        raise Damaged from error
