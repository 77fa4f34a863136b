"""An agent's untrusted text as HTML, for `static/css/rendering.css`.

What is shown is what will run: nothing in the source is invisible, nothing is live and nothing is fetched.
Whatever would take too long to lay out is shown as plain text, with a note that says so.
"""

import html
import re
from collections.abc import Mapping

from django.utils.safestring import SafeString

from approvals.formats.exact_json import Json
from approvals.formats.marks import concerns
from approvals.web.rendering import diffs, links, previews, transcripts, values
from approvals.web.rendering.safe_renderer import SafeRenderer

__all__ = ["block", "concerns", "diff", "fields", "link", "plain", "preview", "text", "transcript"]


def text(value: str) -> SafeString:
    """One line, such as a title, whose direction does not affect the text around it."""
    return SafeString(SafeRenderer().line(value))


def plain(value: str) -> str:
    """`text` without elements, for where none can go: an option, a tab's title. It still needs escaping."""
    marked = re.sub(r'<span class="r-mark"[^>]*>([^<]*)</span>', r"[\1]", text(value))
    return html.unescape(re.sub("<[^>]*>", "", marked))


def block(value: str) -> SafeString:
    """Any number of lines, with their white space."""
    return SafeString(SafeRenderer().block(value))


def preview(preview: Mapping[str, Json]) -> SafeString:
    """An action's `{format, body, language?}`."""
    return SafeString(previews.render(SafeRenderer(), preview))


def diff(before: str, after: str) -> SafeString:
    return SafeString(diffs.comparison(SafeRenderer(), before, after))


def fields(value: Json, schema: Json = None, root: Json = None) -> SafeString:
    """Any JSON as labelled fields, with the titles and defaults of `schema`, which may be part of `root`."""
    return SafeString(values.render(SafeRenderer(), value, schema, root))


def transcript(messages: list[Json]) -> SafeString:
    return SafeString(transcripts.render(SafeRenderer(), messages))


def link(url: str, label: str | None = None) -> SafeString:
    """A link that shows where it leads. Anything but a plain http(s) address stays text."""
    return SafeString(links.render(SafeRenderer(), url, label))
