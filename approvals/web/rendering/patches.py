"""Reads a unified diff into files and rows. Every line becomes a row, however broken the diff is."""

import re
from dataclasses import dataclass, field
from typing import Literal

from approvals.formats import diff

_HUNK = re.compile(r"@@ -([0-9]{1,9})(?:,([0-9]{1,9}))? \+([0-9]{1,9})(?:,([0-9]{1,9}))? @@")

RowKind = Literal["added", "removed", "same", "hunk", "header"]


@dataclass
class DiffRow:
    kind: RowKind
    line: str  # with its line end, without its sign
    old: int | None = None
    new: int | None = None

    @property
    def ending(self) -> str:
        return "\r\n" if self.line.endswith("\r\n") else "\n" if self.line.endswith("\n") else ""

    @property
    def text(self) -> str:
        return self.line.removesuffix(self.ending)


@dataclass
class FileDiff:
    rows: list[DiffRow] = field(default_factory=list)

    @property
    def name(self) -> str:
        headers = [row.text for row in self.rows if row.kind == "header"]
        old, new = (_path(headers, sign, folder) for sign, folder in (("--- ", "a/"), ("+++ ", "b/")))
        if old == "/dev/null":
            return f"{new} (new)"
        if new == "/dev/null":
            return f"{old} (deleted)"
        return new if old == new else f"{old} → {new}"


def read(patch: str) -> list[FileDiff]:
    lines = diff.lines_of(patch)
    files = [FileDiff()]
    old = new = range(0)  # the line numbers that the open hunk has yet to use
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        rows = files[-1].rows
        # Inside a hunk, "--- x" is the removal of "-- x".
        names_files = not (old or new) and line.startswith("--- ") and following.startswith("+++ ")
        in_header = bool(rows) and rows[-1].kind == "header"
        if line.startswith("diff ") or (names_files and not in_header):
            files.append(FileDiff([DiffRow("header", line)]))
            old = new = range(0)
        elif names_files or (in_header and line.startswith("+++ ") and rows[-1].line.startswith("--- ")):
            rows.append(DiffRow("header", line))
        elif line.startswith("@@"):
            rows.append(DiffRow("hunk", line))
            old, new = _numbers(line)
        elif line[0] == "-":
            rows.append(DiffRow("removed", line[1:], old=_first(old)))
            old = old[1:]
        elif line[0] == "+":
            rows.append(DiffRow("added", line[1:], new=_first(new)))
            new = new[1:]
        elif line[0] == " " or line in ("\n", "\r\n"):
            rows.append(DiffRow("same", line.removeprefix(" "), _first(old), _first(new)))
            old, new = old[1:], new[1:]
        else:
            rows.append(DiffRow("header" if in_header else "hunk", line))
    return [file for file in files if file.rows]


def _numbers(line: str) -> tuple[range, range]:
    if not (hunk := _HUNK.match(line)):
        return range(0), range(0)
    old, old_count, new, new_count = map(int, hunk.groups(default="1"))
    return range(old, old + old_count), range(new, new + new_count)


def _first(numbers: range) -> int | None:
    return numbers[0] if numbers else None


def _path(headers: list[str], sign: str, folder: str) -> str:
    paths = [
        header[4:].partition("\t")[0].removeprefix(folder) for header in headers if header.startswith(sign)
    ]
    return ", ".join(paths)
