"""Rows of added and removed lines, from an agent's patch or from two texts."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from approvals.formats import diff, marks
from approvals.web.rendering import patches, word_diff
from approvals.web.rendering.patches import DiffRow
from approvals.web.rendering.safe_renderer import MOST_PARTS, SafeRenderer, Span, TooComplex, note, tag

_CONTEXT = 20  # unchanged lines kept on each side of a change
_SIGNS = {"added": "+", "removed": "-"}
_ENDINGS = {"\r\n": "CRLF", "\n": "LF", "": "no line end"}


def patch(renderer: SafeRenderer, body: str) -> str:
    if body.count("\n") > MOST_PARTS:
        raise TooComplex
    html = []
    if not body.endswith("\n"):  # the end of the preview is not the end of a file
        body += "\r\n" if body.rpartition("\n")[0].endswith("\r") else "\n"
    for file in patches.read(body):
        counts = Counter(row.kind for row in file.rows)
        title = (
            f'<p class="r-file">{renderer.line(file.name)} <span class="r-plus">+{counts["added"]}</span> '
            f'<span class="r-minus">-{counts["removed"]}</span></p>'
        )
        html.append(f'<div class="r-diff">{title if file.name else ""}{_table(renderer, file.rows)}</div>')
    return "".join(html)


def comparison(renderer: SafeRenderer, before: str, after: str) -> str:
    if before == after:
        return note("No difference.")
    try:
        rows = _compare(renderer, diff.lines_of(before), diff.lines_of(after))
    except (TooComplex, diff.TooCostly):
        return (
            note("Shown as plain text, because the two are too large or complex to compare.")
            + f'<p class="r-caption">Before</p>{renderer.block(before, "r-code")}'
            + f'<p class="r-caption">After</p>{renderer.block(after, "r-code")}'
        )
    return f'<div class="r-diff">{_table(renderer, rows)}</div>'


def _compare(renderer: SafeRenderer, old: list[str], new: list[str]) -> list[DiffRow]:
    rows: list[DiffRow] = []
    old_next = new_next = 0
    for change in diff.changes(old, new, is_out_of_time=renderer.is_out_of_time):
        rows += _unchanged(old, range(old_next, change.old.start), new_next - old_next)
        if len(rows) + len(change.old) + len(change.new) > MOST_PARTS:
            raise TooComplex
        rows += [DiffRow("removed", old[index], old=index + 1) for index in change.old]
        rows += [DiffRow("added", new[index], new=index + 1) for index in change.new]
        old_next, new_next = change.old.stop, change.new.stop
    return rows + _unchanged(old, range(old_next, len(old)), new_next - old_next)


def _unchanged(lines: list[str], indexes: range, shift: int) -> list[DiffRow]:
    def rows(part: range) -> list[DiffRow]:
        return [DiffRow("same", lines[index], index + 1, index + 1 + shift) for index in part]

    if len(indexes) <= 3 * _CONTEXT:
        return rows(indexes)
    gap = DiffRow("hunk", f"{len(indexes) - 2 * _CONTEXT:,} unchanged lines\n")
    return [*rows(indexes[:_CONTEXT]), gap, *rows(indexes[-_CONTEXT:])]


def _table(renderer: SafeRenderer, rows: list[DiffRow]) -> str:
    [(usual_ending, _)] = Counter(row.ending for row in rows).most_common(1)
    words: dict[int, list[Span]] = {}
    odd_endings = {id(row) for row in rows if row.kind in _SIGNS and row.ending not in (usual_ending, "")}
    for removed, added in _pairs(rows):
        words[id(removed)], words[id(added)] = word_diff.changed_words(renderer, removed.text, added.text)
        if removed.ending != added.ending:
            odd_endings |= {id(removed), id(added)}

    def ending(row: DiffRow) -> str:
        return tag(_ENDINGS[row.ending]) if id(row) in odd_endings else ""

    html = []
    for (is_blank, *_), group in groupby(rows, lambda row: (not row.text.strip(" \t"), row.kind, row.ending)):
        run = list(group)
        if is_blank and len(run) >= marks.MANY_BLANK_LINES:
            label = f"{len(run):,} blank lines" + " with spaces" * any(row.text for row in run)
            html.append(_row(run[0], f'<span class="r-mark r-gap">{label}</span>{ending(run[0])}'))
        else:
            html += [
                _row(row, renderer.inline(row.text, words.get(id(row), [])) + ending(row)) for row in run
            ]
    return "".join(html)


def _pairs(rows: list[DiffRow]) -> Iterator[tuple[DiffRow, DiffRow]]:
    """Each removed line with the added line that takes its place."""
    removed: list[DiffRow] = []
    lines = (row for row in rows if not (row.kind == "hunk" and row.line.startswith("\\")))
    for kind, group in groupby(lines, lambda row: row.kind):
        run = list(group)
        if kind == "added":
            yield from zip(removed, run, strict=False)
        removed = run if kind == "removed" else []


def _row(row: DiffRow, content: str) -> str:
    numbers = "".join(f'<span class="r-number">{number or ""}</span>' for number in (row.old, row.new))
    return (
        f'<div class="r-row r-{row.kind}">{numbers}<span class="r-sign">{_SIGNS.get(row.kind, "")}</span>'
        f'<span class="r-line">{content}</span></div>'
    )
