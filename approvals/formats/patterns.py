"""RE2 patterns, which match a whole text in time proportional to its length."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from approvals.formats.exact_json import Json
from approvals.formats.findings import Finding, quoted

LONGEST_PATTERN = 10_000
# At worst, RE2 follows every instruction of a pattern for every byte of the text.
MOST_STEPS = 200_000_000
_MEMORY_BYTES = 2 * 1024 * 1024  # for each pattern, of which the library keeps 128


@dataclass(frozen=True)
class Pattern:
    _compiled: Any

    @classmethod
    def read(cls, value: Json) -> Self:
        """Raises `ValueError`, which says what is wrong with the value."""
        if not isinstance(value, str):
            raise ValueError("matches needs a pattern, as text")
        if len(value) > LONGEST_PATTERN:
            raise ValueError(f"a pattern may be {LONGEST_PATTERN:,} characters at most, not {len(value):,}")
        return cls(_compile(value))

    def judge(self, text: str) -> Finding:
        try:
            data = text.encode()
        except UnicodeEncodeError:
            return Finding(None, "The text has half a surrogate pair, which is not a character.")
        if len(data) * self._compiled.programsize > MOST_STEPS:
            longest = MOST_STEPS // self._compiled.programsize
            return Finding(None, f"The text is over {longest:,} bytes, the most for a pattern of this size.")
        if self._compiled.fullmatch(data):
            return Finding(True)
        return Finding(False, f"The pattern does not match the whole of {quoted(text)}.")


@lru_cache(maxsize=128)
def _compile(pattern: str) -> Any:
    import re2  # not at start-up: most servers have no pattern

    options = re2.Options()
    options.dot_nl = True
    options.never_capture = True
    options.log_errors = False
    options.max_mem = _MEMORY_BYTES
    try:
        return re2.compile(pattern.encode(), options)
    except UnicodeEncodeError:
        raise ValueError("a pattern cannot have half a surrogate pair") from None
    except re2.error as error:
        problem, _, part = error.args[0].decode(errors="replace").partition(": ")
        where = f" at {quoted(part)}" if part else ""
        raise ValueError(f"is not an RE2 pattern: {problem}{where}") from None
