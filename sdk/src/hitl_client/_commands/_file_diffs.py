"""The preview of a change to a file: its true diff, or a sentence that says why there is none."""

import difflib
import json
import re
from pathlib import Path

from hitl_client._json import Json

_LARGEST_FILE = 400_000  # a diff of two such files still fits a preview


class _NoDiff(Exception):
    pass


def of_write(folder: Path, path: str, content: str) -> dict[str, str]:
    try:
        return _diff(path, _text_of(folder, path) or "", content)
    except _NoDiff as cause:
        return _without_diff(cause, "If it exists, all of it is replaced by the content in the payload.")


def of_edits(folder: Path, path: str, edits: list[Json]) -> dict[str, str]:
    changes = [(edit["old_string"], edit["new_string"], bool(edit.get("replace_all"))) for edit in edits]
    try:
        text = _text_of(folder, path)
        if text is None and any(old for old, _, _ in changes[:1]):
            raise _NoDiff("the file does not exist")
        before = after = _with_plain_line_ends(text or "")
        for change in changes:
            after = _replaced(after, *change)
        return _diff(path, before, after)
    except _NoDiff as cause:
        everywhere = any(replace_all for _, _, replace_all in changes)
        reach = " It replaces EVERY occurrence, however many there are." if everywhere else ""
        return _without_diff(cause, f"The payload has the text to be replaced, and what replaces it.{reach}")


def _text_of(folder: Path, path: str) -> str | None:
    """The file as it is now; None if there is none."""
    try:
        file = folder / Path(path).expanduser()
        if file.stat().st_size > _LARGEST_FILE or not file.is_file():
            raise _NoDiff("the file is too large, or is not an ordinary file")
        return file.read_bytes().decode()
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RuntimeError):
        raise _NoDiff("the file cannot be read as UTF-8 text") from None


def _with_plain_line_ends(text: str) -> str:
    """A model writes a bare line feed for either kind of line end."""
    if 0 < text.count("\r\n") < text.count("\n"):
        raise _NoDiff("the file mixes two kinds of line end")
    return text.replace("\r\n", "\n")


def _replaced(text: str, old: str, new: str, replace_all: bool) -> str:
    if old not in text or (text and not old):
        raise _NoDiff("the text to be replaced is not in the file exactly as given, yet may still be matched")
    if text.count(old) > 1 and not replace_all:
        raise _NoDiff(f"the text to be replaced is in the file {text.count(old)} times")
    return text.replace(old, new)


def _without_diff(cause: _NoDiff, advice: str) -> dict[str, str]:
    return {"format": "plain", "body": f"There is no diff, because {cause}.\n{advice}"}


def _diff(path: str, before: str, after: str) -> dict[str, str]:
    name = json.dumps(path, ensure_ascii=False)[1:-1]  # a line break in it would forge lines of the diff
    lines = difflib.unified_diff(_lines(before), _lines(after), name, name)
    body = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
    return {"format": "diff", "body": body or f"--- {name}\n+++ {name}\n"}


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)
