"""A bash line as the commands that it runs, if it is plain enough to be sure of them.

tree-sitter-bash parses the line, and any node that is not listed here makes it unreadable. That grammar reads
some lines otherwise than bash, and reports no error: it can run two lines together, or hang an argument on a
redirection. So its leaves are grouped by the bytes between them, and each must be what bash takes it for.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from approvals.formats.findings import quoted

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LONGEST_LINE = 10_000
# On a line that does not parse, the time and memory taken grow with the square of the number of these.
MOST_MARKS = 400
_MARKS = "|()[]{}<>$`"
_READ_BYTES = 256
_MOST_READS = 1000


class Unreadable(ValueError):
    """Its message is what the text has, such as `a variable: “$HOME”`."""

    def __init__(self, what: str, part: str = "") -> None:
        super().__init__(f"{what}: {quoted(part)}" if part else what)


@dataclass(frozen=True)
class Word:
    text: str  # unquoted
    # With a wildcard or a ~, bash may put in its place any words that begin with one of these.
    stems: tuple[str, ...] = ()


Command = tuple[Word, ...]


class _Kind(Enum):
    WORD = auto()
    OPERATOR = auto()
    REDIRECTION = auto()
    COMMENT = auto()
    LINE_BREAK = auto()


class _Token(NamedTuple):
    kind: _Kind
    text: str
    touches: bool = False  # nothing lies between it and the token before


_BRANCHES = {
    *("program", "list", "pipeline", "redirected_statement", "file_redirect"),
    *("command", "command_name", "concatenation"),
}
_LEAVES = {
    **dict.fromkeys(("word", "number", "string", "raw_string", "file_descriptor", "=="), _Kind.WORD),
    **dict.fromkeys(("&&", "||", ";", "|"), _Kind.OPERATOR),
    **dict.fromkeys((">", ">>", "&>", "&>>", ">&"), _Kind.REDIRECTION),
    "comment": _Kind.COMMENT,
}
_MISREAD = "something that bash may read in another way"
_REDIRECTION = "a redirection other than 2>&1 or to /dev/null"
# Only for explaining. A node is refused for not being listed above.
_NAMES = {
    **dict.fromkeys(
        ("command_substitution", "process_substitution", "arithmetic_expansion"), "a substitution"
    ),
    **dict.fromkeys(("simple_expansion", "expansion", "$"), "a variable"),
    **dict.fromkeys(("variable_assignment", "variable_assignments", "declaration_command"), "an assignment"),
    **dict.fromkeys(("<", "<&", ">|", "|&"), _REDIRECTION),
    **dict.fromkeys(("for_statement", "c_style_for_statement", "while_statement"), "a loop"),
    **dict.fromkeys(("if_statement", "case_statement", "test_command"), "a test"),
    **dict.fromkeys(("ansi_c_string", "translated_string"), "quotes that bash rewrites"),
    "&": "a command in the background",
    "negated_command": "a negation",
    "subshell": "a subshell",
    "compound_statement": "a group of commands",
    "function_definition": "a function",
    "brace_expression": "brace expansion",
}
# As a command's first word, these are grammar, or take assignments.
_KEYWORDS = {
    *("!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for"),
    *("function", "if", "in", "select", "then", "time", "until", "while"),
    *("declare", "export", "local", "readonly", "typeset", "unset"),
}

# A part of a word that bash takes as it stands. In double quotes, $ and ! do nothing before a few characters.
_PART = re.compile(
    r"""
      ' (?P<single> [^']* ) '
    | " (?P<double> (?: [^"\\$`!] | \\. | \$(?=["\\|)\ ]) | !(?=["=\s]) )*+ ) "
    | \\ (?P<escaped> . )
    | (?P<bare> [^\s'"\\$`|&;()<>]+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\$`])')
_QUOTED = "\0"  # stands for a quoted character, since no readable line has it
_WILDCARD = re.compile(r"[*?\[]")
_TILDE = re.compile(r"(?<![^=:])~")  # bash also expands it in an argument such as a=~


def commands(line: str) -> list[Command]:
    """Every command that bash could run for the line, without redirections. Raises `Unreadable`."""
    found: list[Command] = []
    tokens: list[_Token] = []
    unfinished = False
    for token in [*_tokens(line), _Token(_Kind.LINE_BREAK, "\n")]:
        if token.kind in {_Kind.WORD, _Kind.REDIRECTION}:
            tokens.append(token)
        elif tokens or token.kind == _Kind.OPERATOR:
            found.append(_command(tokens))
            tokens, unfinished = [], token.kind == _Kind.OPERATOR and token.text != ";"
    if unfinished or not found:
        raise Unreadable("no command at its end" if found else "no command")
    return found


def words(text: str) -> Command:
    """One command that is nothing but words, in which `!` is an ordinary character. Raises `Unreadable`."""
    tokens = _tokens(text)
    if other := next((token for token in tokens if token.kind != _Kind.WORD), None):
        raise Unreadable("more than the words of one command", other.text)
    return _named([_word(token.text, allows_bang=True) for token in tokens])


def _command(tokens: list[_Token]) -> Command:
    spelled: list[str] = []
    rest = iter(tokens)
    before = None
    for token in rest:
        if token.kind == _Kind.WORD:
            spelled.append(before := token.text)
            continue
        # Digits or {name} that touch a > say what is redirected, and are no argument.
        is_source = before and token.touches and re.fullmatch(r"[0-9]+|\{.*\}", before, re.DOTALL)
        source = spelled.pop() if is_source and token.text.startswith(">") else ""
        _check_redirection(source, token.text, next(rest, None))
        before = None
    return _named([_word(one) for one in spelled])


def _check_redirection(source: str, operator: str, target: _Token | None) -> None:
    spelled = f"{source}{operator}{target.text if target else ''}"
    if not target or target.kind != _Kind.WORD:
        raise Unreadable(_MISREAD, spelled)
    discards = operator != ">&" and len(source) <= 1 and _word(target.text) == Word("/dev/null")
    if not discards and spelled != "2>&1":
        raise Unreadable(_REDIRECTION, spelled)


def _named(command: list[Word]) -> Command:
    if not command:
        raise Unreadable("no command where one is needed")
    name = command[0]
    if name.text in _KEYWORDS:
        raise Unreadable("a keyword of bash", name.text)
    if "=" in name.text:
        raise Unreadable("an assignment", name.text)
    if name.stems:
        raise Unreadable("a wildcard or ~ in a command's name", name.text)
    return tuple(command)


def _word(spelled: str, *, allows_bang: bool = False) -> Word:
    text = bare = ""  # of the same length: `bare` has only the characters that bash may act on
    end = 0
    while end < len(spelled):
        if not (part := _PART.match(spelled, end)):
            has_bang = spelled[end] == '"' and "!" in spelled[end:]
            raise Unreadable("a ! that may recall history" if has_bang else _MISREAD, spelled)
        end, piece = part.end(), part[str(part.lastgroup)]
        if part.lastgroup == "double":
            piece = _ESCAPE_IN_QUOTES.sub(r"\1", piece)
        text += piece
        bare += piece if part.lastgroup == "bare" else _QUOTED * len(piece)
    if spelled.startswith("#"):
        raise Unreadable(_MISREAD, spelled)
    if "!" in bare and not allows_bang:
        raise Unreadable("a ! outside quotes", spelled)
    if _expands_braces(text, bare):
        raise Unreadable("brace expansion", spelled)
    return Word(text, tuple(_stems(text, bare)))


def _expands_braces(text: str, bare: str) -> bool:
    """Braces with no comma or range between them, as in `stash@{0}`, stand for themselves."""
    start, end = bare.find("{"), bare.rfind("}")
    return 0 <= start < end and any(mark in text[start:end] for mark in (",", ".."))


def _stems(text: str, bare: str) -> Iterator[str]:
    if wildcard := _WILDCARD.search(bare):
        yield text[: wildcard.start()]
    if tilde := _TILDE.search(bare):
        # A home folder is absolute. Of ~- or ~1, nothing is known.
        is_home = bare[tilde.end() : tilde.end() + 1] in {"", "/"}
        yield text[: tilde.start()] + ("/" if is_home else "")


def _tokens(line: str) -> list[_Token]:
    _check_characters(line)
    tokens: list[_Token] = []
    end = 0
    for leaf in _leaves(line):
        gap, end = line[end : leaf.start_byte], leaf.end_byte
        _check_gap(gap)
        if "\n" in gap:
            tokens.append(_Token(_Kind.LINE_BREAK, "\n"))
        token = _Token(_LEAVES[leaf.type], _text(line, leaf), touches=bool(tokens) and not gap)
        before = tokens[-1].kind if token.touches else None
        if token.kind == before == _Kind.WORD:
            tokens[-1] = tokens[-1]._replace(text=tokens[-1].text + token.text)
        elif _is_token(token, before, after=line[end : end + 1]):
            tokens.append(token)
        else:
            raise Unreadable(_MISREAD, line[leaf.start_byte :])
    _check_gap(line[end:])
    return tokens


def _is_token(token: _Token, before: _Kind | None, *, after: str) -> bool:
    """Whether bash, too, starts and ends a token there. `before` is the kind of the token that it touches."""
    if token.kind == _Kind.WORD:
        return bool(token.text)
    if token.kind == _Kind.COMMENT:
        return before != _Kind.WORD and "\n" not in token.text and after in {"", "\n"}
    return token.text in _LEAVES and before in {None, _Kind.WORD}


def _check_characters(line: str) -> None:
    if len(line) > LONGEST_LINE:
        raise Unreadable(f"over {LONGEST_LINE:,} characters")
    if sum(map(line.count, _MARKS)) > MOST_MARKS:
        raise Unreadable(f"over {MOST_MARKS} of the characters {_MARKS}")
    if not (plain := line.replace("\n", " ").replace("\t", " ")).isprintable():
        odd = next(one for one in plain if not one.isprintable())
        raise Unreadable("a control character or an unusual space", odd)
    if "\\\n" in line:
        raise Unreadable("a backslash that continues it on the next line")


def _check_gap(gap: str) -> None:
    if gap.strip(" \t\n"):
        raise Unreadable(_MISREAD, gap)


def _leaves(line: str) -> Iterator["Node"]:
    waiting = [_parse(line)]
    while waiting:
        node = waiting.pop()
        if node.type in _BRANCHES:
            waiting.extend(reversed(node.children))
            continue
        inner = (one for one in node.named_children if one.type != "string_content")
        if unknown := next(inner, None) if node.type in _LEAVES else node:
            raise Unreadable(_NAMES.get(unknown.type, "syntax that is not followed"), _text(line, unknown))
        yield node


def _text(line: str, node: "Node") -> str:
    return line[node.start_byte : node.end_byte]


def _parse(line: str) -> "Node":
    """The tree, with one byte for each character of the line."""
    from tree_sitter import Parser

    # The grammar's scanner can crash the process on a character beyond ASCII, and on a here-document's long
    # delimiter, so it is shown neither. A < that is left outside quotes is refused just as << would be.
    source = re.sub("(?<=<)<", " ", line).encode("ascii", errors="replace")
    # After an error, the parser may read the rest of the line again from every byte. Counting its reads,
    # unlike timing it, gives each line the same answer every time.
    reads_left = _MOST_READS

    def read(start: int, _point: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return source[start : start + _READ_BYTES] if reads_left > 0 else b""

    root = Parser(_bash()).parse(read).root_node  # a parser cannot be shared between threads
    if root.has_error or reads_left <= 0:
        raise Unreadable(("a here-document, or " if "<<" in line else "") + "syntax that does not parse")
    return root


@cache
def _bash() -> "Language":
    # Not at start-up: most servers judge no shell line.
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
