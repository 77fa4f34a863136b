"""A file as a response that a browser can neither run nor take for another type."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from approvals.formats.files import media_types
from approvals.models import File
from approvals.reads import files
from approvals.web.responses import PRIVATE_HEADERS

_IN_PLACE = {*media_types.IMAGES, media_types.PDF}
# The styles are those of the browser's own page around an image or a PDF.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'none'; frame-ancestors 'self'"
_HEADERS = {
    **PRIVATE_HEADERS,
    "X-Frame-Options": "SAMEORIGIN",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}


def response(file: File, *, in_place: bool = False) -> HttpResponse:
    """A download, unless it is wanted `in_place` and is a raster image or a PDF.

    It is not streamed, since a slow reader would then hold a thread.
    """
    is_passive = file.media_type in _IN_PLACE | {media_types.PLAIN, media_types.CSV, media_types.TSV}
    is_download = not (in_place and file.media_type in _IN_PLACE)
    is_pdf_in_place = in_place and file.media_type == media_types.PDF
    headers = {
        "Content-Type": file.media_type if is_passive else media_types.UNKNOWN,
        # A sandbox turns plug-ins off, and some browsers count their PDF viewer as one.
        "Content-Security-Policy": _POLICY if is_pdf_in_place else f"sandbox; {_POLICY}",
        "Content-Disposition": content_disposition_header(is_download, _saved_as(file.name)),
    }
    return HttpResponse(files.content(file), headers=_HEADERS | headers)


def _saved_as(name: str) -> str:
    """With no folder, and nothing invisible that could disguise its extension."""
    return "".join(one if one.isprintable() and one not in "/\\" else "_" for one in name)
