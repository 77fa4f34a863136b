"""Markdown as HTML, checked against its source: only layout may be missing from the page."""

import re
from html import escape

from markdown_it.token import Token

from approvals.web.rendering import highlighting, links, markdown_parser
from approvals.web.rendering.safe_renderer import SafeRenderer, TooComplex, note, tag

_LAYOUT = str.maketrans("", "", " \t\n#>*=-_|:`~[]")
_BEFORE_BOLD = re.compile(r"""[\s("'*_~]|[^\x00-\x7f]|$""")
_LONGEST_COLUMN_LABEL = 30
_CLASSES = {"text-align:center": "r-centre", "text-align:right": "r-right"}


class WouldHide(Exception):
    """The HTML would lack some of the source's text."""


def render(renderer: SafeRenderer, source: str) -> str:
    source = source.replace("\r\n", "\n")
    writer = _MarkdownWriter(renderer, markdown_parser.parse(renderer, source))
    html = writer.html()
    if "".join(writer.shown).translate(_LAYOUT) != source.translate(_LAYOUT):
        raise WouldHide
    return f'<div class="r-markdown">{html}</div>'


class _MarkdownWriter:
    def __init__(self, renderer: SafeRenderer, tokens: list[Token]) -> None:
        self.renderer = renderer
        self.tokens = tokens
        self.shown: list[str] = []
        self.remark = ""
        try:
            self.colours = highlighting.colours([_snippet(one) for one in tokens if one.type == "fence"])
        except TooComplex:
            self.colours = {}
            self.remark = note("Code is not coloured, because it is too large or complex.")

    def html(self) -> str:
        return self.remark + "".join(map(self._block, self.tokens))

    def _show(self, text: str) -> str:
        self.shown.append(text)
        return self.renderer.inline(text)

    def _block(self, token: Token) -> str:
        match token.type:
            case "inline":
                return self._inline(token.children or [])
            case "fence" | "code_block":
                caption = f'<p class="r-caption">{self._show(token.info)}</p>' if token.info.strip() else ""
                language, code = snippet = _snippet(token)
                self.shown.append(code)
                spans = self.colours.get(snippet, []) if language else []
                return caption + self.renderer.block(code, "r-code", spans)
            case "list_item_open":
                # As written: a browser would renumber, and a bullet would turn + and - into one sign.
                marker = self._show(token.info + token.markup).replace("*", "•")
                return f'<li><span class="r-bullet">{marker}</span><div>'
            case "list_item_close":
                return "</div></li>"
            case "heading_open":  # no part of the page's own outline, which an agent could imitate
                return f'<p class="r-heading r-{token.tag}" dir="auto">'
            case "heading_close":
                return "</p>"
            case "th_open" | "td_open":
                return _cell(token)
            case "paragraph_open" | "bullet_list_open" | "ordered_list_open":
                return f'<{token.tag} dir="auto">'
        return f"</{token.tag}>" if token.nesting < 0 else f"<{token.tag}>"

    def _inline(self, tokens: list[Token]) -> str:
        html: list[str] = []
        closings: list[str] = []
        label_start, previous = 0, ""
        for token in tokens:
            match token.type:
                case "text":
                    html.append(self._show(token.content))
                case "softbreak" | "hardbreak":
                    html.append("<br>")
                case "code_inline":
                    html.append(f"<code>{self._show(token.content)}</code>")
                case "link_open":
                    label_start = len(html)
                case "link_close":
                    html[label_start:] = [self._link("".join(html[label_start:]), **token.meta)]
                case _ if token.nesting > 0:
                    # 2*3*4, __init__ and src/**/a/** need their signs; only plain **bold** drops them.
                    is_bold = token.markup == "**" and _BEFORE_BOLD.match(previous[-1:])
                    sign = "" if is_bold else f'<span class="r-quiet">{token.markup}</span>'
                    html.append(f"{sign}<{token.tag}>")
                    closings.append(f"</{token.tag}>{sign}")
                case _:
                    html.append(closings.pop())
            previous = token.content
        return "".join(html)

    def _link(self, label: str, *, url: str, written: str, is_image: bool) -> str:
        self.shown.append(written)
        address = links.address(self.renderer, url, written)
        if is_image:
            return f"[{label}]{address} {tag('image, not loaded')}"
        anchor = links.anchor(url, label) if label.strip() else label
        return f"[{label}]{address}" if anchor == label else f"{anchor} {address}"


def _cell(token: Token) -> str:
    attributes = ' dir="auto"'
    if css := _CLASSES.get(str(token.attrs.get("style"))):
        attributes += f' class="{css}"'
    if "column" in token.meta:  # the stylesheet labels the cell with it; the header is shown in full
        name = "".join(filter(str.isprintable, token.meta["column"][:_LONGEST_COLUMN_LABEL]))
        attributes += f' data-column="{escape(name.strip("*`"))}"'
    return f"<{token.tag}{attributes}>"


def _snippet(token: Token) -> highlighting.Snippet:
    return token.info.strip().partition(" ")[0], token.content.removesuffix("\n")
