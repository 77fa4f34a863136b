"""JSON Schema's regular expressions on pydantic's engine, Rust's regex crate, which takes linear time.

Patterns are written for JavaScript or Python, so they are translated first. The engine has no look-around.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from approvals.formats.schemas import budget

_LONGEST = 4096
_WORK_PER_STEP = 200  # the pattern's size times the text's length, in the engine's worst case
_MISTAKE = re.compile(r"error: (unclosed group|unopened group|unclosed character class)$")
_SURROGATE = re.compile("[\ud800-\udfff]")

_ESCAPE = (
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\U\w{8}|\\x\w\w|\\0[0-7]{0,2}"
    r"|\\[uxpP]\{[^{}]*+\}|\\[pP]\w|\\."
)
_NAMED_CLASS = r"\[:\^?[a-z]++:\]"
_IN_CLASS = rf"(?:\\.|{_NAMED_CLASS}|[^\]\\])*+"
# In Python and Rust a class may begin with `]`. JavaScript's `[^]`, any character, leaves no `]` over.
_CLASS = rf"\[(?:\]|\^\](?=\[\]|(?:\\.|[^\[\]\\])*+\])){_IN_CLASS}\]|\[{_IN_CLASS}\]?"
_COUNT = re.compile(r"\{(\d{1,9})(,(\d{0,9}))?\}")
_TOKEN = re.compile(rf"{_ESCAPE}|{_CLASS}|\(\?[=!]|\{{\d++(?:,\d*+)?\}}|.", re.DOTALL)
_MEMBER = rf"{_ESCAPE}|{_NAMED_CLASS}|."
_MEMBER_OR_RANGE = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)
_SET = re.compile(rf"\\[dDsSwW]|\\[pP].+|{_NAMED_CLASS}")
_ONE_CHARACTER = re.compile(r"\[.+\]|\\[^AbBzZ].*|[^$^()|*+?]", re.DOTALL)

_TRANSLATIONS = {
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\s": r"[\s\x{FEFF}]",
    r"\S": r"[^\s\x{FEFF}]",
    r"\Z": r"\z",
    "[^]": r"[\s\S]",
    "[]": r"[^\s\S]",
    "{": r"\{",
}
_ASCII_WORDS = {r"\w": "[[:word:]]", r"\W": "[[:^word:]]", r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}

# pydantic 2.12 counts a Decimal's digits by looking ahead.
_DIGIT_COUNT = re.compile(
    r"\(\?=\[\\d\.\]\{1,(\d\d?)\}0\*\$\)\\d(?:\*|\{0,(\d\d?)\})\\\.\\d(?:\*|\{0,(\d\d?)\})0\*\$"
)
# Zod looks ahead to make sure that a duration's P and T are each followed by a number.
_DURATION = r"P(?:(\d+W)|{}(\d+Y)?(\d+M)?(\d+D)?(T{}(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$"
_ZOD_DURATION = "^" + _DURATION.format(r"(?!.*W)(?=\d|T\d)", r"(?=\d)")


class MalformedPattern(Exception):
    """A mistake in any dialect, and not just something that this engine lacks."""


@dataclass(frozen=True)
class _Part:
    program: SchemaValidator
    size: int
    must_match: bool


def matches(pattern: str, text: str, *, unicode_words: bool) -> bool | None:
    """None if the pattern cannot be run."""
    if (parts := compiled(pattern, unicode_words)) is None:
        budget.note_unchecked()
        return None
    text = _SURROGATE.sub("\ufffd", text)
    for part in parts:
        budget.spend(1 + part.size * len(text) // _WORK_PER_STEP)
        if part.program.isinstance_python(text) != part.must_match:
            return False
    return True


@lru_cache(maxsize=32)  # a program can take 10 MB
def compiled(pattern: str, unicode_words: bool) -> list[_Part] | None:
    if len(pattern) > _LONGEST:
        return None
    try:
        return [_part(*part, unicode_words) for part in _split_lookaheads(pattern)]
    except ValueError:  # syntax that has no translation
        return None
    except SchemaError as error:
        if mistake := _MISTAKE.search(str(error)):
            raise MalformedPattern(mistake[1]) from None
        # Unicode's classes are large. If pydantic cannot compile the pattern, it was not meant for pydantic.
        return compiled(pattern, False) if unicode_words and "size limit" in str(error) else None


def _part(tokens: list[str], must_match: bool, unicode_words: bool) -> _Part:
    budget.spend()
    tokens, shortest, longest = _count_as_length(tokens)
    text = core_schema.str_schema(
        pattern=_to_rust_syntax(tokens, unicode_words=unicode_words),
        regex_engine="rust-regex",
        min_length=shortest,
        max_length=longest,
    )
    return _Part(SchemaValidator(text), _size(tokens), must_match)


def _split_lookaheads(pattern: str) -> list[tuple[list[str], bool]]:
    """Lists of tokens, each with whether a text that fits the pattern matches it.

    `^x(?=a)(?!b)c` matches when `^xa` and `^xc` do and `^xb` does not, if `x` has a fixed length.
    """
    if pattern == _ZOD_DURATION:
        pattern = "^(?!.*[PT]$)" + _DURATION.format("", "")
    tokens = _TOKEN.findall(_DIGIT_COUNT.sub(_expand_digit_count, pattern))
    if tokens[:1] != ["^"]:
        return [(tokens, True)]
    found, fixed, start, depth = [], ["^"], 1, 0
    for index, token in enumerate(tokens):
        depth += token.startswith("(") - (token == ")")
        if depth == 0 and token == "|":
            return [(tokens, True)]
        if index == start and (_ONE_CHARACTER.fullmatch(token) or re.fullmatch(r"\{\d+\}", token)):
            fixed.append(token)
            start += 1
        elif depth == 0 and token == ")" and tokens[start] in ("(?=", "(?!"):
            found.append(([*fixed, "(?:", *tokens[start + 1 : index + 1]], tokens[start] == "(?="))
            start = index + 1
    return [*found, ([*fixed, *tokens[start:]], True)]


def _count_as_length(tokens: list[str]) -> tuple[list[str], int | None, int | None]:
    """`^x{2,9}$` as `^x*$` and the bounds of a length. The engine would compile `x` nine times."""
    match tokens:
        case ["^", one, times, "$"] if _ONE_CHARACTER.fullmatch(one) and (count := _COUNT.fullmatch(times)):
            longest = count[3] if count[2] else count[1]
            return ["^", one, "*", "$"], int(count[1]), int(longest) if longest else None
    return tokens, None, None


def _size(tokens: Sequence[str]) -> int:
    """How many tokens there would be with every count written out."""
    groups, last = [0], 0
    for token in tokens:
        if token.startswith("("):
            groups.append(0)
            continue
        if count := _COUNT.fullmatch(token):
            groups[-1] -= last
            last *= int(count[3] or count[1]) or 1
        else:
            last = groups.pop() if token == ")" and len(groups) > 1 else 1
        groups[-1] += last
    return sum(groups)


def _to_rust_syntax(tokens: Sequence[str], *, unicode_words: bool) -> str:
    table = _TRANSLATIONS if unicode_words else _TRANSLATIONS | _ASCII_WORDS
    return "".join(
        table.get(token) or ("".join(_class(token, table)) if token[0] == "[" else _escape(token))
        for token in tokens
    )


def _class(token: str, table: dict[str, str]) -> Iterator[str]:
    """Rust reads `[`, `&&`, `--` and `~~` in a class as operators, so punctuation is escaped."""
    if re.search(r"(&&|--|~~)(\[|\\[pP])", token):
        raise ValueError("operations on character classes are not supported")
    opening = "[^" if token.startswith("[^") else "["
    members, closing = token[len(opening) : -1], token[-1]

    def member(text: str) -> str:
        if text == r"\b":
            return r"\x08"
        return _code_point(text) if len(text) == 1 else table.get(text) or _escape(text)

    yield opening
    for first, last in _MEMBER_OR_RANGE.findall(members):
        yield member(first)
        if last:
            yield r"\-" if _SET.fullmatch(first) or _SET.fullmatch(last) else "-"
            yield member(last)
    yield closing


def _escape(token: str) -> str:
    if token.startswith(r"\0"):
        return _code_point(chr(int(token[1:], 8)))
    if re.fullmatch(r"\\u\w{4}\\u\w{4}", token):
        return _code_point(bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be"))
    return _code_point(token[1]) if re.fullmatch(r"\\[^0-9A-Za-z]", token) else token


def _code_point(character: str) -> str:
    return rf"\x{{{ord(character):X}}}"


def _expand_digit_count(match: re.Match[str]) -> str:
    digits = int(match[1]) - 1
    whole, fraction = (min(digits, int(limit or digits)) for limit in (match[2], match[3]))
    shapes = (rf"\d{{{count}}}\.\d{{0,{min(fraction, digits - count)}}}" for count in range(whole + 1))
    return f"(?:{'|'.join(shapes)})0*$"
