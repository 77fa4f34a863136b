"""Links that show where they lead."""

import re
from html import escape

from django.utils.encoding import iri_to_uri

from approvals import limits
from approvals.formats import characters
from approvals.web.rendering.safe_renderer import SafeRenderer, Span, tag

# Narrower than what browsers take, so that they cannot find another host in it than we do.
_ADDRESS = re.compile(
    r"https?://(?:[^\s/\\?#@]*+@)?(?P<host>[\w.-]++|\[[0-9a-f:.]++\])(?::[0-9]{1,5})?(?:[/?#][^\s\\]*+)?",
    re.IGNORECASE,
)


def render(renderer: SafeRenderer, url: str, label: str | None) -> str:
    if not label or label == url:
        return anchor(url, address(renderer, url, url, "r-address"))
    return f"{anchor(url, renderer.line(label))} {address(renderer, url, url)}"


def anchor(url: str, inner: str) -> str:
    if not (target := _target(url)):
        return inner
    match, host = target
    href = iri_to_uri(url[: match.start("host")] + host + url[match.end("host") :])
    return f'<a class="r-link" href="{escape(href)}" target="_blank" rel="noopener noreferrer">{inner}</a>'


def address(renderer: SafeRenderer, url: str, written: str, css: str = "r-address r-quiet") -> str:
    """`url` as its author wrote it, with the host picked out, or named if the writing obscures it."""
    spans, remark = [], ""
    if target := _target(url):
        match, host = target
        start = written.find(url)
        if start >= 0:
            spans = [Span(start + match.start("host"), start + match.end("host"), "r-host")]
        if start not in (0, 1, 2) or host != match["host"].lower():
            remark = " " + tag(f"goes to {host}")
    return f'<span class="{css}">{renderer.inline(written, spans)}</span>{remark}'


def _target(url: str) -> tuple[re.Match[str], str] | None:
    match = _ADDRESS.fullmatch(url) if len(url) <= limits.URL_CHARACTERS else None
    if not match or len(match["host"]) > 253 or any(characters.hidden_runs(url)):
        return None
    try:
        host = match["host"].lower().encode("idna").decode()
    except UnicodeError:
        return None
    # Normalising can turn a letter into punctuation, which would move the end of the host.
    return (match, host) if re.fullmatch(r"[\w.-]+|\[.+\]", host) else None
