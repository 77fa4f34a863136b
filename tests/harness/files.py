"""Sample files, made when wanted."""

import zipfile
from io import BytesIO
from random import Random

from PIL import Image


def image(kind="PNG", size=(60, 40), **options):
    """Noise, so that half of the file is half of the picture."""
    picture = Image.frombytes("RGB", size, Random(1).randbytes(size[0] * size[1] * 3))
    picture.save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()


def bomb(side=9000):
    """Ten kilobytes that a browser would make 324 MB of."""
    Image.new("1", (side, side)).save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()


def archive(*names):
    with zipfile.ZipFile(buffer := BytesIO(), "w") as file:
        for name in names:
            file.writestr(name, "content")
    return buffer.getvalue()


def pdf(catalog="", page="", extra="null"):
    """One blue page, with further entries in those two dictionaries. `5 0 R` refers to `extra`."""
    drawing = "0 0 1 rg 0 0 600 400 re f"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 400] /Contents 4 0 R {page} >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        extra,
    ]
    text, index = "%PDF-1.7\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{one}\nendobj\n"
    return f"{text}{index}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n".encode()
