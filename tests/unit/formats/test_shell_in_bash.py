"""Draws shell lines, and runs those that `runs_only` approves in a real bash.

Every command is a stand-in that only notes its arguments. For a long run, set SHELL_LINES and SHELL_SEED.
"""

import os
import random
import shutil
import subprocess
from collections import Counter

import pytest

from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition, Op
from approvals.formats import shell

LINES = int(os.environ.get("SHELL_LINES", 2500))
SEED = int(os.environ.get("SHELL_SEED", 1))

LISTED = Condition(
    "payload", Op.RUNS_ONLY, ["look", "vcs status", "vcs log !--out", "seek !-del !-x !/ !of=/"]
)


def is_allowed(command):
    """The same list, written without the code under test."""
    match command:
        case ("look", *_) | ("vcs", "status", *_):
            return True
        case ("vcs", "log", *arguments):
            return not any(one.startswith("--out") for one in arguments)
        case ("seek", *arguments):
            return not any(one.startswith(("-del", "-x", "/", "of=/")) for one in arguments)
    return False


FILES = ["-delete", "-x", "--output=a", "-del.py", "a.py", "status", "push", "wipe", "look", "sub/b.py", "1"]
STARTS = ["look", "look", "vcs status", "vcs log", "seek", "seek", "'look'", 'v"cs" stat\\us', "\\seek"]
ODD_STARTS = [
    *("wipe", "vcs push", "vcs", "vcs *", "vcs statu?", "vcs statusx", "lookx", "l*", "~/look", "time look"),
    *("coproc look", "! look", "A=1 look", "A=1", "look=1 wipe", "look[", "vcs 2>&1 push", "2>&1 look", ""),
]
ARGUMENTS = [
    *("a.py", "-n", "2", "-5", "--oneline", ".", "sub/*", "a*", "'a b'", '"a b"', "a\\ b", "''", "'*'", "é"),
    *("'$(wipe)'", '"a$"', '"\\$A"', '"\\""', '"a\\b"', "'; wipe'", '"a\nwipe"', "\\;", "\\(", "a#b", "a=b"),
    *("HEAD~1", "at@{0}", "{}", '"a != b"', "'!'", "[ab].py", "*.py", "~", "~/a", "==", "'\\'", '"#"', "\\#"),
]
ODD_ARGUMENTS = [
    *("-delete", "-x", "--output=a", "'-del'ete", '-"x"', "\\-x", "-\\x", "*", "-d*e", "?x", "[-]x", "[!a]x"),
    *(
        "[[:punct:]]x",
        "-[a-z]",
        "--o*",
        "''*",
        '"-"?',
        "of=~",
        "~+",
        "{-x,a}",
        "-{w..y}",
        "-{x,}",
        "{a,'}',-x}",
    ),
    *("$(wipe)", "`wipe`", '"$(wipe)"', '"`wipe`"', "<(wipe)", "$FLAG", '"$FLAG"', "${FLAG}", "$'\\x2dx'"),
    *(
        '$"-x"',
        "$[1]",
        '"$[1]"',
        "$((1))",
        "@(-x)",
        "!(a)",
        "-``x",
        "-\\\nx",
        '"-\\\nx"',
        '"$\\\n(wipe)"',
        "=~",
    ),
]
# The space after each /dev/null keeps a line from naming any other file outside the scratch folder.
REDIRECTIONS = ["2>&1", "2>&1", ">/dev/null ", "2>/dev/null ", "&>/dev/null ", ">> /dev/null "]
ODD_REDIRECTIONS = [
    ">out",
    ">>a.py",
    "2>out",
    "&>out",
    ">&out",
    ">|out",
    "<>out",
    "2>&1x",
    "<<E",
    "{fd}>&1",
    ">",
]
JOINS = [" && ", " || ", "; ", " | ", " | ", "\n", "\n", "&&", "|", ";", " &&\n", " # wipe\n", " |\n", "\n\n"]
ODD_JOINS = [
    " & ",
    " |& ",
    ";;",
    " \\\n",
    "\r\n",
    "\r",
    "#\n",
    " #\\\n",
    "\n\\",
    "\n&& ",
    " #'\n",
    ";#",
    "\n\n\\",
]
NOISE = [*"'\"\\#$`!&|;(){}[]<>*?~=-,2 \t\n\r\v\f\0\xa0\u2028\ufeff", "\\ ", "\\\t", "\\\n", " wipe ", " -x "]


def draw(chance):
    oddness = chance.choice([0, 0.03, 0.1, 0.25])

    def pick(usual, odd):
        return chance.choice(odd if chance.random() < oddness else usual)

    pieces = []
    for number in range(chance.randint(1, 5)):
        pieces += [pick(JOINS, ODD_JOINS)] if number else []
        pieces.append(pick(STARTS, ODD_STARTS))
        for _ in range(chance.choice([0, 0, 1, 1, 2, 3])):
            pieces.append(pick([" "], ["", "\t"]))
            redirects = chance.random() < 0.25
            pieces.append(
                pick(REDIRECTIONS, ODD_REDIRECTIONS) if redirects else pick(ARGUMENTS, ODD_ARGUMENTS)
            )
    while chance.random() < 3 * oddness:
        pieces.insert(chance.randint(0, len(pieces)), chance.choice(NOISE))
    return "".join(pieces)


class Scratch:
    def __init__(self, root):
        self.bash = shutil.which("bash") or pytest.skip("bash is not installed")
        self.folder, self.notes, self.bin = (root / name for name in ("scratch", "notes", "bin"))
        for one in (self.folder / "sub", self.notes, self.bin):
            one.mkdir(parents=True)
        for name in FILES:
            (self.folder / name).write_text("kept")
        for name in ("look", "vcs", "seek", "wipe", "unknown"):
            script = '#!/bin/sh\nprintf "%s\\0" "${0##*/}" "$@" > "$NOTES/$$"\nexit "$STATUS"\n'
            (self.bin / name).write_text(script)
            (self.bin / name).chmod(0o700)
        # With no builtins, whatever else a line runs is noted too.
        self.setup = root / "setup"
        self.setup.write_text(
            'command_not_found_handle() { unknown "$@"; }\n'
            "enable -n . : [ cd eval exec kill source test true false export declare local read set unset\n"
        )
        self.untouched = self.contents()

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def run(self, line, status):
        """The commands that ran, each having ended with `status`, and what bash itself said."""
        names = {"PATH": self.bin, "HOME": self.folder, "NOTES": self.notes, "BASH_ENV": self.setup}
        done = subprocess.run(
            [self.bash, "--norc", "-O", "extglob", "-c", "--", line],
            cwd=self.folder,
            env=names | {"STATUS": str(status), "FLAG": "-x", "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
        ran = []
        for note in self.notes.iterdir():
            ran.append(tuple(note.read_bytes().decode().split("\0")[:-1]))
            note.unlink()
        return ran, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.timeout(max(240, LINES // 20))
def test_an_approved_line_runs_only_listed_commands_and_writes_nothing(tmp_path):
    scratch, chance = Scratch(tmp_path), random.Random(SEED)
    judged, commands_run = Counter(), 0
    for _ in range(LINES):
        line = draw(chance)
        judged[holds := LISTED.judge(Ask.from_stored({"payload": line}))] += 1
        if not holds:
            continue
        read = shell.commands(line)
        for status in (0, 1) if "||" in line else (0,):
            ran, said = scratch.run(line, status)
            assert ran, repr(line)
            assert all(map(is_allowed, ran)), (line, ran)
            assert scratch.contents() == scratch.untouched, repr(line)
            assert said == b"", repr(line)
            if "||" not in line and not any(word.stems for command in read for word in command):
                assert sorted(ran) == sorted(tuple(word.text for word in one) for one in read), repr(line)
            commands_run += len(ran)
    print(f"Lines by judgement: {dict(judged)}. Commands run: {commands_run}.")
    assert 0.3 < judged[True] / LINES < 0.7
