"""A list of commands, such as `["git status", "find !-delete"]`, and whether a shell line keeps to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import permutations
from typing import Self

from approvals.formats import shell
from approvals.formats.exact_json import Json
from approvals.formats.findings import Finding, quoted

MOST_ENTRIES = 500
LONGEST_ENTRY = 1000
_FORBIDS = "!"


@dataclass(frozen=True)
class Entry:
    text: str
    words: tuple[str, ...]  # what a command begins with
    forbidden: tuple[str, ...]  # what none of its further arguments may begin with

    @classmethod
    def read(cls, text: str) -> Self:
        entry = f"the entry {quoted(text)}"
        if len(text) > LONGEST_ENTRY:
            raise ValueError(f"{entry} is over {LONGEST_ENTRY:,} characters")
        if not text.strip() or text.lstrip().startswith(_FORBIDS):
            raise ValueError(f"{entry} must begin with the name of a command")
        try:
            words = shell.words(text.strip())
        except shell.Unreadable as part:
            raise ValueError(f"{entry} has {part}") from None
        if any(word.stems for word in words):
            raise ValueError(f"{entry} has a wildcard or ~; write only how a command or an argument begins")
        texts = [word.text for word in words]
        if not texts[0] or texts[0].startswith(_FORBIDS):
            raise ValueError(f"{entry} must begin with the name of a command")
        if _FORBIDS in texts:
            raise ValueError(f"{entry} has a ! that forbids nothing; join it to a word, as in !-delete")
        if any(one.startswith(_FORBIDS) and one.endswith(",") for one in texts):
            raise ValueError(f"{entry} has a comma after a forbidden argument; separate them with spaces")
        return cls(
            text,
            words=tuple(one for one in texts if not one.startswith(_FORBIDS)),
            forbidden=tuple(one[1:] for one in texts if one.startswith(_FORBIDS)),
        )

    def judge(self, command: shell.Command) -> Finding | None:
        """None if this entry is about another command."""
        for place, expected in enumerate(self.words):
            if place < len(command) and (word := command[place]).stems:
                return Finding(
                    None, f"In {_shown(command)}, bash may expand {quoted(word.text)} to anything."
                )
            if place == len(command) or command[place].text != expected:
                return None
        if not self.forbidden:
            return Finding(True)
        arguments = command[len(self.words) :]
        for word in arguments:
            if word.text.startswith(self.forbidden):
                return Finding(False, self._refusal(command, f"the argument {quoted(word.text)} is one"))
        for word in arguments:
            if any(map(self._could_be_forbidden, word.stems)):
                return Finding(
                    None, self._refusal(command, f"{quoted(word.text)} could expand to an argument")
                )
        return Finding(True)

    def _could_be_forbidden(self, stem: str) -> bool:
        return stem.startswith(self.forbidden) or any(one.startswith(stem) for one in self.forbidden)

    def _refusal(self, command: shell.Command, subject: str) -> str:
        return f"In {_shown(command)}, {subject} that the entry {quoted(self.text)} forbids."


@dataclass(frozen=True)
class CommandList:
    by_name: Mapping[str, Sequence[Entry]]

    @classmethod
    def read(cls, value: Json) -> "CommandList":
        """Raises `ValueError`, which says what is wrong with the value."""
        if not (isinstance(value, list) and value and all(isinstance(one, str) for one in value)):
            raise ValueError('runs_only needs a list of commands, such as ["git status", "ls"]')
        if len(value) > MOST_ENTRIES:
            raise ValueError(f"runs_only may have {MOST_ENTRIES} entries at most, not {len(value):,}")
        return _read(tuple(value))

    def judge(self, text: str) -> Finding:
        try:
            commands = shell.commands(text)
        except shell.Unreadable as part:
            return Finding(None, f"The line has {part}.")
        return _first_of([self._judge(one) for one in dict.fromkeys(commands)], (False, None, True))

    def undercut(self) -> Iterator[tuple[Entry, str, Entry]]:
        """Each entry that forbids an argument in vain, the argument, and the other entry that allows it."""
        for entries in self.by_name.values():
            for narrow, wide in permutations(entries, 2):
                if narrow.words[: len(wide.words)] == wide.words:
                    in_vain = (one for one in narrow.forbidden if not one.startswith(wide.forbidden))
                    yield from ((narrow, one, wide) for one in in_vain)

    def _judge(self, command: shell.Command) -> Finding:
        entries = self.by_name.get(command[0].text, ())
        if findings := [finding for entry in entries if (finding := entry.judge(command))]:
            return _first_of(findings, (True, None, False))
        return Finding(False, f"The command {_shown(command)} does not begin with any entry.")


@lru_cache(maxsize=256)
def _read(texts: tuple[str, ...]) -> CommandList:
    by_name: dict[str, list[Entry]] = {}
    for entry in map(Entry.read, texts):
        by_name.setdefault(entry.words[0], []).append(entry)
    return CommandList(by_name)


def _first_of(findings: Sequence[Finding], precedence: tuple[bool | None, ...]) -> Finding:
    return min(findings, key=lambda finding: precedence.index(finding.holds))


def _shown(command: shell.Command) -> str:
    return quoted(" ".join(word.text for word in command[:50]))
