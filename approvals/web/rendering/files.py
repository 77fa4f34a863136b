"""The start of a text file as text, or as a table. Each says what it left out, and what it had to assume."""

from django.utils.safestring import SafeString

from approvals.formats.files import tables, texts
from approvals.formats.files.texts import Text
from approvals.formats.text import counted
from approvals.web.rendering.safe_renderer import SafeRenderer, note

_MOST_CHARACTERS = 100_000
_MOST_ROWS, _MOST_CELLS = 500, 10_000
_THE_REST = "Download the file to read the rest."


def as_text(text: Text, *notes: str) -> SafeString:
    shown = text.characters[:_MOST_CHARACTERS]
    if not (text.is_whole and shown == text.characters):
        notes += (f"Only the first {len(shown):,} characters are shown. {_THE_REST}",)
    return _framed(text, notes, SafeRenderer().block(shown, "r-code"), "Text of the file")


def as_table(text: Text) -> SafeString:
    try:
        table = tables.read(text, most_rows=_MOST_ROWS, most_cells=_MOST_CELLS)
    except tables.Malformed as error:
        return as_text(text, f"Shown as text, because line {error.line:,} cannot be read as CSV.")
    if not table.rows:
        return as_text(text, *["Shown as text, because its first row is too long."] * (not table.is_whole))

    renderer, notes = SafeRenderer(), []
    if not table.is_whole:
        notes.append(f"Only a part is shown: the first {counted(len(table.rows), 'row')}. {_THE_REST}")
    if table.rivals:
        notes.append(
            f"It could also be split at {' or '.join(map(_in_words, table.rivals))}. Check the text."
        )
    if len({len(row) for row in table.rows if row}) > 1:
        notes.append("Its rows differ in their number of cells.")
    rows = "".join(
        f'<tr><th scope="row">{number}</th>{_cells(renderer, row)}</tr>'
        for number, row in enumerate(table.rows, 1)
    )
    size = f"{counted(len(table.rows), 'row')} of {counted(max(map(len, table.rows)), 'column')}"
    caption = f'<p class="file-remark">{size}, split at {renderer.line(_in_words(table.separator))}</p>'
    framed = _framed(text, tuple(notes), f"<table>{rows}</table>", "Table of the file")
    return SafeString(f"{caption}{framed}<details><summary>Show as text</summary>{as_text(text)}</details>")


def _cells(renderer: SafeRenderer, row: list[str]) -> str:
    return "".join(f"<td>{renderer.block(cell)}</td>" for cell in row)


def _in_words(separator: str) -> str:
    return tables.SEPARATORS.get(separator, repr(separator))


def _framed(text: Text, notes: tuple[str, ...], html: str, label: str) -> SafeString:
    if text.encoding == texts.WINDOWS and not text.characters.isascii():
        notes += ("It is not Unicode, so it is read as Windows-1252. Letters beyond A to Z may be wrong.",)
    frame = f'<div class="file-scroll" tabindex="0" role="group" aria-label="{label}">{html}</div>'
    return SafeString("".join(map(note, notes)) + frame)
