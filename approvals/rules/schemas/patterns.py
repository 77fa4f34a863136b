"""JSON Schema's regular expressions on RE2, whose time is linear in the text.

RE2 has no look-around. The two uses that schema generators make of it are restated without it.
"""

import re
from functools import lru_cache
from typing import Any

import re2

from approvals.rules.schemas import budget

_LONGEST = 4096
_WORK_PER_STEP = 500  # RE2's instructions times the text's bytes, in its worst case

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True
_OPTIONS.max_mem = 1024 * 1024

_ESCAPE = r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\u\{\w{1,6}\}|\\."
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*+\]?|\(\?[=!]|.", re.DOTALL)
_SPACES = r"\s\v\p{Z}\x{FEFF}"
_RESPELLED = {r"\s": f"[{_SPACES}]", r"\S": f"[^{_SPACES}]", r"\Z": r"\z", "[^]": r"[\s\S]"}

# pydantic counts a Decimal's digits by looking ahead.
_DIGIT_COUNT = re.compile(
    r"\(\?=\[\\d\.\]\{1,(\d\d?)\}0\*\$\)\\d(?:\*|\{0,(\d\d?)\})\\\.\\d(?:\*|\{0,(\d\d?)\})0\*\$"
)


class Unsupported(Exception):
    pass


def matches(pattern: str, text: str) -> bool:
    data = text.encode("utf-8", "surrogatepass")
    for program, wanted in compiled(pattern):
        budget.spend(1 + program.programsize * len(data) // _WORK_PER_STEP)
        if bool(program.search(data)) != wanted:
            return False
    return True


@lru_cache(maxsize=128)
def compiled(pattern: str) -> list[tuple[Any, bool]]:
    """RE2 programs, each with whether a text that fits the pattern matches it."""
    if len(pattern) > _LONGEST:
        raise Unsupported(f"it is longer than {_LONGEST} characters")
    tokens = _TOKEN.findall(_DIGIT_COUNT.sub(_spell_out_digit_count, pattern))
    try:
        return [(_program(part), wanted) for part, wanted in _split_look_aheads(tokens)]
    except re2.error as error:
        raise Unsupported(error.args[0].decode(errors="replace")[:80]) from None
    except ValueError:
        raise Unsupported(r"a \u escape is not hexadecimal") from None


def _program(tokens: list[str]) -> Any:
    budget.spend()
    return re2.compile("".join(map(_respell, tokens)).encode("utf-8", "surrogatepass"), _OPTIONS)


def _split_look_aheads(tokens: list[str]) -> list[tuple[list[str], bool]]:
    """`^(?=a)(?!b)c` matches when `^a` and `^c` do and `^b` does not."""
    if tokens[:1] != ["^"]:
        return [(tokens, True)]
    parts, start, depth = [], 1, 0
    for index, token in enumerate(tokens):
        depth += token.startswith("(") - (token == ")")
        if depth == 0 and token == "|":
            return [(tokens, True)]
        if depth == 0 and token == ")" and tokens[start] in ("(?=", "(?!"):
            parts.append((["^(?:", *tokens[start + 1 : index + 1]], tokens[start] == "(?="))
            start = index + 1
    return [*parts, (["^", *tokens[start:]], True)]


def _spell_out_digit_count(match: re.Match[str]) -> str:
    digits = int(match[1]) - 1
    whole, fraction = (min(digits, int(limit or digits)) for limit in (match[2], match[3]))
    shapes = (rf"\d{{{count}}}\.\d{{0,{min(fraction, digits - count)}}}" for count in range(whole + 1))
    return f"(?:{'|'.join(shapes)})0*$"


def _respell(token: str) -> str:
    if token in _RESPELLED:
        return _RESPELLED[token]
    if token.startswith("["):
        return re.sub(_ESCAPE, lambda it: _SPACES if it[0] == r"\s" else _code_point(it[0]), token)
    return _code_point(token)


def _code_point(token: str) -> str:
    if not token.startswith(r"\u"):
        return token
    units = "".join(chr(int(unit.strip("{}"), 16)) for unit in token.split(r"\u")[1:])
    character = units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return rf"\x{{{ord(character):X}}}"
