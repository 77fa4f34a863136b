"""Syntax colours from Pygments, in a process of its own.

Some lexers backtrack for minutes on a few lines, and a thread cannot be stopped inside a regular expression.
"""

import json
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

from approvals.web.rendering.safe_renderer import Span, TooComplex

LONGEST = 100_000
_WAIT_S = 10  # for a busy machine; the process limits its own use of the processor
_MOST_SPANS = 20_000
_PROGRAM = Path(__file__).with_name("lexing.py")
_UNCOLOURED = {"", "plain", "plaintext", "text", "txt"}

Snippet = tuple[str, str]  # a language's name, and source in it


def colours(snippets: list[Snippet]) -> dict[Snippet, list[Span]]:
    """Spans for each snippet whose language may have any."""
    wanted = tuple(dict.fromkeys(one for one in snippets if one[0].lower() not in _UNCOLOURED))
    if not wanted:
        return {}
    if sum(len(language) + len(source) for language, source in snippets) > LONGEST:
        raise TooComplex
    try:
        found = _lex(wanted)
    except (OSError, subprocess.TimeoutExpired):  # may be temporary, so it is not cached
        raise TooComplex from None
    if found is None:
        raise TooComplex
    return dict(zip(wanted, found, strict=True))


@lru_cache(maxsize=32)
def _lex(snippets: tuple[Snippet, ...]) -> list[list[Span]] | None:
    done = subprocess.run(
        [sys.executable, "-P", _PROGRAM],
        input=json.dumps(snippets).encode(),
        capture_output=True,
        timeout=_WAIT_S,
        check=False,
    )
    if done.returncode != 0:
        return None
    found = json.loads(done.stdout)
    if sum(map(len, found)) > _MOST_SPANS:
        return None
    return [[Span(start, end, f"r-{colour}") for start, end, colour in spans] for spans in found]
