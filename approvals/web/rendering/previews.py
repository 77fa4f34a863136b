"""A preview in its format, or as plain text where the format would cost or hide too much."""

from collections.abc import Mapping

from approvals.formats.exact_json import Json
from approvals.web.rendering import diffs, highlighting, markdown
from approvals.web.rendering.safe_renderer import Painter, TooMuch, note, tag

_MANY_LINES = 30
_MANY_CHARACTERS = 1500


def render(painter: Painter, preview: Mapping[str, Json]) -> str:
    body, language = preview.get("body") or "", preview.get("language") or ""
    form = preview.get("format") or "plain"
    try:
        html = _formatted(painter, form, body, language)
    except TooMuch:
        html = _plainly(body, form, "it is too large or complex to format")
    except markdown.WouldHide:
        html = _plainly(body, form, "Markdown would hide a part of it")

    facts = [painter.line(language)] if language else []
    lines = body.count("\n") + (not body.endswith("\n"))
    end = ""
    if lines > _MANY_LINES or len(body) > _MANY_CHARACTERS:
        facts.append(f"{lines:,} line{'s' * (lines > 1)}, {len(body):,} characters")
        end = '<p class="r-end">End of preview</p>'
    caption = f'<p class="r-caption">{" · ".join(facts)}</p>' if facts else ""
    return f'<div class="r-preview">{caption}{html}{end}</div>'


def _formatted(painter: Painter, form: str, body: str, language: str) -> str:
    if not body.strip(" \t\r\n"):
        return tag("only white space" if body else "empty")
    match form:
        case "markdown":
            return markdown.render(painter, body)
        case "diff":
            return diffs.patch(painter, body)
        case "code":
            spans = highlighting.colours([(language, body)]).get((language, body), [])
            return painter.block(body, "r-code", spans)
    return painter.block(body)


def _plainly(body: str, form: str, reason: str) -> str:
    css = "r-block" if form == "markdown" else "r-code"
    return note(f"Shown as plain text, because {reason}.") + Painter().block(body, css)
