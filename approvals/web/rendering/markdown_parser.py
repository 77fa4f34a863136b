"""Markdown without the parts that make text vanish: HTML, entities, references, images and escapes."""

import string
from itertools import cycle

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from approvals.web.rendering.safe_renderer import SafeRenderer, TooComplex

_LONGEST = 200_000
_MOST_TOKENS = 30_000
_MOST_COLUMNS = 8
_COLUMNS_ON_A_PHONE = 3
_DEEPEST = 16  # the parser drops what lies below its twentieth level


def parse(renderer: SafeRenderer, source: str) -> list[Token]:
    if len(source) > _LONGEST:
        raise TooComplex
    tokens = _parser.parse(source, {"renderer": renderer})
    if sum(1 + len(token.children or ()) for token in tokens) > _MOST_TOKENS:
        raise TooComplex
    return tokens


def _within_budget(state: StateBlock | StateInline, *_: object) -> bool:
    state.env["renderer"].check_time()
    if len(state.tokens) > _MOST_TOKENS or (isinstance(state, StateBlock) and state.level > _DEEPEST):
        raise TooComplex
    return False


def _escape(state: StateInline, silent: bool) -> bool:
    r"""A backslash escapes the next character, and is still shown: `\\server` is not `\server`."""
    pair = state.src[state.pos : min(state.pos + 2, state.posMax)]
    if len(pair) < 2 or pair[0] != "\\" or pair[1] not in string.punctuation:
        return False
    if not silent:
        state.pending += pair
    state.pos += 2
    return True


def _code_span(state: StateInline, silent: bool) -> bool:
    """Keeps the line breaks that Markdown turns into spaces."""
    start, count = state.pos, len(state.tokens)
    found = rules_inline.backtick(state, silent)
    if len(state.tokens) > count and "\n" in (written := state.src[start : state.pos]):
        state.tokens[-1].content = written.strip("`")
    return found


def _link(state: StateInline, silent: bool) -> bool:
    """Keeps the address and title as they were written."""
    start, count = state.pos, len(state.tokens)
    if not rules_inline.link(state, silent):
        return False
    if not silent:
        opening = next(token for token in state.tokens[count:] if token.type == "link_open")
        label_end = state.md.helpers.parseLinkLabel(state, start, True)
        state.tokens[-1].meta = {
            "url": opening.attrs["href"],
            "written": state.src[label_end + 1 : state.pos],
            "is_image": state.src.endswith("!", 0, start),
        }
    return True


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A table stays as written if it cannot fit a page, or has cells that Markdown would drop as surplus."""
    first = len(state.tokens)
    found = rules_block.table(state, start, end, silent)
    if silent or not found:
        return found
    widths = [_width(getLine(state, line)) for line in range(start, state.line)]
    if max(widths) > min(widths[0], _MOST_COLUMNS):
        del state.tokens[first:]
        state.push("code_block", "code", 0).content = state.getLines(
            start, state.line, state.blkIndent, False
        )
        return True

    tokens = state.tokens[first:]
    cells = [token for token in tokens if token.type == "inline"]
    for cell in cells:
        cell.content = cell.content.replace("|", r"\|")
    if widths[0] > _COLUMNS_ON_A_PHONE:
        names = cycle(cell.content for cell in cells[: widths[0]])
        for token in tokens:
            if token.type == "td_open":
                token.meta["column"] = next(names)
    return True


def _width(row: str) -> int:
    cells = escapedSplit(row.strip(" \t"))
    return len(cells) - (cells[0] == "") - (cells[-1] == "")


class _MarkdownParser(MarkdownIt):
    """Leaves addresses alone: `links` decides which of them may be followed."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url


_parser = _MarkdownParser("commonmark", {"html": False}).enable(["table", "strikethrough"])
_parser.disable(["autolink", "entity", "html_block", "html_inline", "image", "normalize", "reference"])
_parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
_parser.block.ruler.before("table", "budget", _within_budget, {"alt": ["paragraph", "blockquote", "list"]})
_parser.inline.ruler.at("escape", _escape)
_parser.inline.ruler.at("backticks", _code_span)
_parser.inline.ruler.at("link", _link)
_parser.inline.ruler.before("text", "budget", _within_budget)
