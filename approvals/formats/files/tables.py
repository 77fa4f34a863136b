"""CSV as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from approvals.formats.files.texts import Text

# Where several fit, the earliest wins: a comma is the likeliest to be part of a value, as in 1,50.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}

_SAMPLE_ROWS = 50
_DECLARATION = re.compile(r'("?)sep=([^\r\n"])\1(?:\r\n|\r|\n)', re.IGNORECASE)  # Excel's


class Table(NamedTuple):
    rows: list[list[str]]
    separator: str
    rivals: list[str]  # other separators that fit as well
    is_whole: bool


class Malformed(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def evident_separator(text: Text) -> str | None:
    """Its separator, if its content alone shows that it is a table."""
    if declared := _DECLARATION.match(text.characters):
        return declared[2]
    separator = _best_separators(text.characters)[0]
    widths = _widths(text.characters, separator)
    return separator if _agreeing(widths) >= max(2, 0.75 * len(widths)) else None


def read(text: Text, *, most_rows: int, most_cells: int) -> Table:
    """Its first rows, each of them whole. Raises `Malformed` rather than guess what a stray quote means."""
    declared = _DECLARATION.match(text.characters)
    characters = text.characters[declared.end() :] if declared else text.characters
    separator, *rivals = [declared[2]] if declared else _best_separators(characters)
    source = io.StringIO(characters, newline="")
    reader = _reader(source, separator)
    rows: list[list[str]] = []

    def reached_the_cut() -> bool:
        return not text.is_whole and source.tell() == len(characters)

    try:
        for row in reader:
            most_cells -= len(row)
            if len(rows) == most_rows or most_cells < 0 or reached_the_cut():
                return Table(rows, separator, rivals, is_whole=False)
            rows.append(row)
    except csv.Error:
        if not reached_the_cut():
            raise Malformed(reader.line_num + bool(declared)) from None
    return Table(rows, separator, rivals, text.is_whole)


def _reader(source: io.StringIO, separator: str) -> Any:
    return csv.reader(source, delimiter=separator, strict=True)


def _best_separators(characters: str) -> list[str]:
    """Those that give the most rows of one width. `csv.Sniffer` takes quadratic time on hostile text."""
    fits = {separator: _agreeing(_widths(characters, separator)) for separator in SEPARATORS}
    best = max(fits.values())
    return [separator for separator, fit in fits.items() if fit == best] if best else [","]


def _widths(characters: str, separator: str) -> list[int]:
    """Of the first rows that are not blank, as far as they can be read."""
    widths: list[int] = []
    with suppress(csv.Error):
        widths += map(
            len, islice(filter(None, _reader(io.StringIO(characters, newline=""), separator)), _SAMPLE_ROWS)
        )
    return widths


def _agreeing(widths: list[int]) -> int:
    return max(Counter(width for width in widths if width > 1).values(), default=0)
