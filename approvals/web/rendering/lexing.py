"""The program that `highlighting` runs: reads `[[language, source], …]`, writes each one's coloured spans."""

import json
import signal
import sys
from collections.abc import Iterator

from pygments import token
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

CPU_SECONDS = 1.0

_COLOURS = [
    (token.Comment.Preproc, "keyword"),
    (token.Comment, "comment"),
    (token.Keyword.Constant, "constant"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.String, "string"),
    (token.Number, "constant"),
    (token.Name.Builtin, "constant"),
    (token.Name.Variable, "constant"),
    (token.Name.Attribute, "constant"),
    (token.Name.Function, "name"),
    (token.Name.Class, "name"),
    (token.Name.Decorator, "name"),
    (token.Name.Tag, "label"),
    (token.Generic.Inserted, "label"),
    (token.Generic.Deleted, "keyword"),
]


def _spans(language: str, source: str) -> Iterator[tuple[int, int, str]]:
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return
    start = 0
    for _, kind, text in lexer.get_tokens_unprocessed(source + "\n"):
        colour = next((colour for family, colour in _COLOURS if family in kind.split()), None)
        if colour and text.strip():
            yield start, start + len(text), colour
        start += len(text)


if __name__ == "__main__":
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
    json.dump([list(_spans(language, source)) for language, source in json.load(sys.stdin)], sys.stdout)
