"""Whether a POSIX path is in a folder, going by its text alone: the files are on another machine."""

import posixpath
import re
from dataclasses import dataclass
from typing import Self

from approvals.formats.exact_json import Json
from approvals.formats.findings import Finding, quoted

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Folder:
    path: str

    @classmethod
    def read(cls, value: Json) -> Self:
        """Raises `ValueError`, which says what is wrong with the value."""
        needs = "under needs an absolute folder, such as /srv/app"
        if not isinstance(value, str):
            raise ValueError(needs)
        if doubt := _doubt(value):
            raise ValueError(f"{needs}, and {quoted(value)} {doubt}")
        return cls(posixpath.normpath(value))

    def judge(self, text: str) -> Finding:
        if doubt := _doubt(text):
            return Finding(None, f"The path {quoted(text)} {doubt}.")
        path = posixpath.normpath(text)
        if f"{path}/".startswith(f"{self.path.rstrip('/')}/"):
            return Finding(True)
        return Finding(False, f"The path leads to {quoted(path)}, which is outside the folder.")


def _doubt(path: str) -> str | None:
    """Why programs could disagree about where a path leads."""
    if not path.startswith("/"):
        return "does not begin with /"
    if path.startswith("//"):
        return "begins with //, which on some systems names another machine"
    if "\\" in path:
        return "has a backslash, which on some systems separates folders"
    return "has a control character or half a surrogate pair" if _CONTROL.search(path) else None
