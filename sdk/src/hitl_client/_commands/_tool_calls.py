"""How a Claude Code tool call is put to a reviewer.

The payload is the tool's whole input, and the only thing that can be edited, so policies judge what will run.
"""

import difflib
import json
import re
from pathlib import Path

from hitl_client._json import Json
from hitl_client._records import Ask

_LARGEST_FILE = 400_000  # a diff of two such files still fits a preview
_LONGEST_TITLE = 200


def ask_about(call: dict[str, Json], *, expires_in: int) -> Ask:
    tool, folder = call["tool_name"], Path(str(call.get("cwd") or "."))
    match tool, call["tool_input"]:
        case "Bash" | "PowerShell", {"command": str(command)}:
            title, editable = "Run a command", "payload.command"
            preview = {"format": "code", "language": tool.lower(), "body": command}
        case "Write", {"file_path": str(path), "content": str(content)}:
            title, editable = f"Write {path}", "payload.content"
            preview = _diff(path, _text_of(folder / path), content)
        case "Edit", {"file_path": str(path), "old_string": str(), "new_string": str()} as edit:
            title, editable = f"Edit {path}", "payload.new_string"
            preview = _edits(path, _text_of(folder / path), [edit])
        case "MultiEdit", {"file_path": str(path), "edits": list(edits)}:
            title, editable = f"Edit {path}", "payload.edits"
            preview = _edits(path, _text_of(folder / path), edits)
        case _, tool_input:
            title, editable = f"Use {tool}", "payload"
            body = json.dumps(tool_input, indent=2, ensure_ascii=False)
            preview = {"format": "code", "language": "json", "body": body}
    where = f" (in {folder.name})" if folder.name else ""
    return Ask(
        f"claude-code.{tool}"[:100],
        (title + where)[:_LONGEST_TITLE],
        preview,
        payload=call["tool_input"],
        editable=[editable],
        context={"data": {name: call[name] for name in ("cwd", "session_id", "tool_use_id") if name in call}},
        expires_in=expires_in,
    )


def _text_of(file: Path) -> str | None:
    """The file as it is now: empty if there is none, None if it cannot be shown."""
    try:
        if not file.exists():
            return ""
        return file.read_bytes().decode() if file.is_file() and file.stat().st_size <= _LARGEST_FILE else None
    except (OSError, ValueError):
        return None


def _edits(path: str, before: str | None, edits: list[Json]) -> dict[str, str]:
    after = before
    for edit in edits:
        old, new = edit["old_string"], edit["new_string"]
        fits = after is not None and old in after and bool(old or not after)
        after = (
            after.replace(old, new, -1 if edit.get("replace_all") else 1)
            if after is not None and fits
            else None
        )
    if after is not None:
        return _diff(path, before, after)
    # The file is of no help, so show each replacement by itself.
    parts = (_diff(path, edit["old_string"], edit["new_string"])["body"] for edit in edits)
    return {"format": "diff", "body": "".join(parts)}


def _diff(path: str, before: str | None, after: str) -> dict[str, str]:
    name = json.dumps(path, ensure_ascii=False)[1:-1]  # a line break in it would forge lines of the diff
    old_name = name if before is not None else f"{name} (exists, and cannot be shown: all of it is replaced)"
    lines = difflib.unified_diff(_lines(before or ""), _lines(after), old_name, name)
    body = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
    return {"format": "diff", "body": body or f"--- {old_name}\n+++ {name}\n"}


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)
