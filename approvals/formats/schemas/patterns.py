"""JSON Schema's regular expressions on pydantic's engine, Rust's regex crate, which takes linear time."""

import re
from dataclasses import dataclass
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from approvals.formats.schemas import budget, pattern_syntax
from approvals.formats.schemas.pattern_syntax import Unsupported

_LONGEST = 4096
_WORK_PER_STEP = 200  # the pattern's size times the text's length, in the engine's worst case
_SURROGATE = re.compile("[\ud800-\udfff]")


class Malformed(Exception):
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
        return [_part(*part, unicode_words) for part in pattern_syntax.parts(pattern)]
    except (Unsupported, ValueError):
        return None
    except SchemaError as error:
        if mistake := re.search(
            r"error: (unclosed group|unopened group|unclosed character class)$", str(error)
        ):
            raise Malformed(mistake[1]) from None
        # Unicode's classes are large. If pydantic cannot compile the pattern, it was not meant for pydantic.
        return compiled(pattern, False) if unicode_words and "size limit" in str(error) else None


def _part(tokens: list[str], must_match: bool, unicode_words: bool) -> _Part:
    budget.spend()
    tokens, shortest, longest = pattern_syntax.count_as_length(tokens)
    text = core_schema.str_schema(
        pattern=pattern_syntax.respell(tokens, unicode_words=unicode_words),
        regex_engine="rust-regex",
        min_length=shortest,
        max_length=longest,
    )
    return _Part(SchemaValidator(text), pattern_syntax.size(tokens), must_match)
