"""A preview in its format, or as plain text where the format would cost or hide too much."""

from collections.abc import Mapping

from approvals.formats.exact_json import Json
from approvals.web.rendering import diffs, highlighting, markdown
from approvals.web.rendering.safe_renderer import SafeRenderer, TooComplex, note, tag

_MANY_LINES = 30
_MANY_CHARACTERS = 1500


def render(renderer: SafeRenderer, preview: Mapping[str, Json]) -> str:
    body, language = preview.get("body") or "", preview.get("language") or ""
    form = preview.get("format") or "plain"
    try:
        html = _formatted(renderer, form, body, language)
    except TooComplex:
        html = _as_plain_text(body, form, "it is too large or complex to format")
    except markdown.WouldHide:
        html = _as_plain_text(body, form, "Markdown would hide a part of it")

    facts = [renderer.line(language)] if language else []
    lines = body.count("\n") + (not body.endswith("\n"))
    end = ""
    if lines > _MANY_LINES or len(body) > _MANY_CHARACTERS:
        facts.append(f"{lines:,} line{'s' * (lines > 1)}, {len(body):,} characters")
        end = '<p class="r-end">End of preview</p>'
    caption = f'<p class="r-caption">{" · ".join(facts)}</p>' if facts else ""
    return f'<div class="r-preview">{caption}{html}{end}</div>'


def _formatted(renderer: SafeRenderer, form: str, body: str, language: str) -> str:
    if not body.strip(" \t\r\n"):
        return tag("only white space" if body else "empty")
    match form:
        case "markdown":
            return markdown.render(renderer, body)
        case "diff":
            return diffs.patch(renderer, body)
        case "code":
            spans = highlighting.colours([(language, body)]).get((language, body), [])
            return renderer.block(body, "r-code", spans)
    return renderer.block(body)


def _as_plain_text(body: str, form: str, reason: str) -> str:
    css = "r-block" if form == "markdown" else "r-code"
    return note(f"Shown as plain text, because {reason}.") + SafeRenderer().block(body, css)
