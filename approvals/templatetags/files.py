"""An action's files, from its ask alone."""

from typing import Any

from django import template

from approvals.formats.files import media_types
from approvals.models import Action

register = template.Library()


@register.inclusion_tag("files/list.html")
def attachments(action: Action) -> dict[str, Any]:
    return {"files": [one | _how_shown(one["name"], one["media_type"]) for one in action.attachments]}


def _how_shown(name: str, media_type: str) -> dict[str, Any]:
    return {
        "is_pdf": media_type == media_types.PDF,
        "has_preview": media_type in media_types.IMAGES or media_type in media_types.TEXTS,
        "false_extension": media_types.is_misnamed(name, media_type) and media_types.extension(name),
    }
