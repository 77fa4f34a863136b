"""An action's files, for the desk and the admin's history: to download, to open, and to show in place."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals.domain.actors import Actor
from approvals.formats.files import images, media_types, texts
from approvals.models import File
from approvals.reads import files
from approvals.web import downloads
from approvals.web.rendering import files as rendering
from approvals.web.review.desk import signed_in


@require_safe
@signed_in
def content(request: HttpRequest, actor: Actor, file_id: UUID, in_place: bool = False) -> HttpResponse:
    return downloads.response(files.get(actor, file_id), in_place=in_place)


@require_safe
@signed_in
def preview(request: HttpRequest, actor: Actor, file_id: UUID) -> HttpResponse:
    """`static/js/files.js` asks for it once the file is about to be scrolled into view."""
    file = files.get(actor, file_id)
    return render(request, "files/preview.html", {"file": file, **_shown(file)})


def _shown(file: File) -> dict[str, Any]:
    if file.media_type in media_types.IMAGES:
        return _image(file)
    if file.media_type in media_types.TEXTS and (text := texts.read(files.content(file))):
        return {"html": rendering.as_table(text) if _is_table(file) else rendering.as_text(text)}
    return {}


def _image(file: File) -> dict[str, Any]:
    try:
        return {"image": images.checked_size(files.content(file), file.media_type)}
    except images.TooManyPixels:
        millions = images.MOST_PIXELS // 10**6
        return {"problem": f"This image has over {millions} million pixels, so it is not shown."}
    except images.Damaged:
        return {"problem": "This image is damaged or cut short, so it is not shown."}


def _is_table(file: File) -> bool:
    """The name only chooses between two safe ways to show text. A log may have a comma on every line."""
    if (extension := media_types.extension(file.name)) in {".csv", ".tsv"}:
        return True
    says_nothing = extension in {"", ".txt"} or media_types.is_misnamed(file.name, file.media_type)
    return says_nothing and file.media_type in {media_types.CSV, media_types.TSV}
