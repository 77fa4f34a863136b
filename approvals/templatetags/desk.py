"""Tags and filters for the desk's templates."""

from datetime import datetime

from django import template
from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.domain.states import PRIORITIES
from approvals.formats import exact_json
from approvals.formats.exact_json import Json
from approvals.formats.paths import MISSING
from approvals.lifecycle import never_ran
from approvals.models import Action
from approvals.web.review import stops, wording
from approvals.web.review.queue import QueueRow

register = template.Library()

register.filter("status_text", wording.status_text)
register.filter("verdict", wording.verdict)
register.filter("why_asked", wording.why_asked)
register.filter("policy_suspended_by", stops.policy_suspended_by)
register.filter("agents_reason", never_ran.agents_reason)
register.filter("marks_for", QueueRow.marks_for)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.filter
def moment(at: datetime, style: str = "at") -> SafeString:
    """`static/js/desk/clock.js` rewrites it, and keeps the styles `left`, `in` and `ago` ticking."""
    text = dateformat.format(timezone.localtime(at), "j M, H:i" if style != "at" else "j M Y, H:i T")
    return format_html('<time datetime="{}" data-style="{}">{}</time>', at.isoformat(), style, text)


@register.filter
def priority(action: Action) -> str:
    return PRIORITIES[action.priority]


@register.filter
def as_text(value: Json) -> str:
    """A value as one side of a diff."""
    return "" if value is MISSING else value if isinstance(value, str) else exact_json.pretty(value)


@register.filter
def is_brief(text: str) -> bool:
    """Short enough to compare at a glance, with no white space that only a diff would show."""
    return len(text) <= 40 and text == " ".join(text.split())
