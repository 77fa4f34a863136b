"""The tests of a text: `matches`, `under` and `runs_only`."""

import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from approvals.config import policy_file
from approvals.domain import policy_warnings
from approvals.domain.asks import Ask
from approvals.domain.conditions import Condition, Op
from approvals.domain.inputs import StandingRequest
from approvals.domain.policies import Decide, Rule, choose, verdict_at_once
from approvals.errors import Invalid
from approvals.formats import shell
from approvals.limits import MIB
from tests import ROOT

COMMANDS = [
    "git status",
    "ls",
    "cat",
    "echo",
    "find !-exec !-ok !-delete !-f",
    "du !/ !of=/",
    "'my tool' run",
]
RUNS_ONLY = Condition("payload.x", Op.RUNS_ONLY, COMMANDS)
EACH = [Condition("payload.x", Op.MATCHES, "a+"), Condition("payload.x", Op.UNDER, "/srv"), RUNS_ONLY]


def having(found):
    return Ask.from_stored({"payload": {"x": found}})


def short(value):
    return ascii(value)[:40]


@pytest.mark.parametrize(
    ("pattern", "text", "judged"),
    [
        (r"A-\d+", "A-12", True),
        (r"A-\d+", "A-12; more", False),
        (r"A-\d+", "an A-12", False),
        (r"A-\d+", "A-١٢", False),
        (r"^A-\d+$", "A-12\n", False),
        (r"(?m)^a$", "a\nb", False),
        ("a|ab", "ab", True),
        ("a|b", "ab", False),
        (".*DROP.*", "select 1;\r\nDROP table\n", True),
        (".*DROP.*", "a\0DROP", True),
        ("a", "a\0b", False),
        ("a\0b", "a", False),
        ("(?i)drop", "DROP", True),
        ("drop", "DROP", False),
        (".", "😀", True),
        ("", "", True),
        (".*", "\ud83d", None),
        ("(a+)+b", "a" * MIB, False),
        (r"(?i).*\b(drop|delete|truncate)\b.*", "é " * (MIB // 3) + "Drop", True),
    ],
    ids=short,
)
def test_a_pattern_matches_the_whole_text(pattern, text, judged):
    assert Condition("payload.x", Op.MATCHES, pattern).judge(having(text)) is judged


def test_a_text_too_long_for_its_pattern_is_not_tried():
    condition = Condition("payload.x", Op.MATCHES, ".*a.{999}")
    text = random.Random(1).randbytes(MIB // 2).hex()
    assert condition.judge(having(text)) is None
    assert "the most for a pattern of this size" in condition.explain(having(text))
    assert condition.judge(having("a" * 1000)) is True


@pytest.mark.parametrize(
    ("folder", "path", "judged"),
    [
        ("/srv/app", "/srv/app/a/b.py", True),
        ("/srv/app/", "/srv//app/./a/", True),
        ("/srv/x/../app", "/../srv/app/a/../../app/b", True),
        ("/srv/app", "/srv/app", True),
        ("/srv/app", "/srv/app/..a/~/$HOME", True),
        ("/", "/etc/passwd", True),
        ("/srv/app", "/srv/app2/a", False),
        ("/srv/app", "/srv/app/../app2", False),
        ("/srv/app", "/srv/app/..", False),
        ("/srv/app", "/srv/app//../a", False),
        ("/srv/app", "/srv/App/a", False),
        *(("/srv/app", path, None) for path in ("a.py", "", "~/a", " /srv/app/a", "C:/srv/app/a")),
        *(("/srv/app", path, None) for path in ("//srv/app/a", "/srv/app/..\\..\\a", "/srv/app/\udc80")),
        *(("/srv/app", path, None) for path in ("/etc/passwd\0/../../srv/app/a", "/srv/app/a\n/etc/passwd")),
    ],
    ids=short,
)
def test_a_path_is_under_a_folder_by_its_text(folder, path, judged):
    assert Condition("payload.x", Op.UNDER, folder).judge(having(path)) is judged


@pytest.mark.parametrize(
    "line",
    [
        "git status --short",
        "  g'it' \"sta\"t\\us\t-s\n",
        "my\\ tool run",
        "ls && ls || ls; ls | cat\nls;",
        "ls &&\n  # why\n  ls |\n cat",
        "ls # ; rm -rf x $(y) !z",
        "ls 2>&1 | cat >/dev/null 2> /dev/null",
        "ls &>/dev/null; ls >>'/dev/null'",
        "git 2>/dev/null status",
        "ls ~ ~/src *.py a?c [ab]* HEAD~1 stash@{0} a#b A=b",
        "echo '$(rm x) `y` !z' \"a; b > c\" \\$HOME \\; '{a,b}' é 😀",
        'echo "^a$" "a$\\|b$" "a != b" "Done!" "one\ntwo" ""',
        "find . 2>/dev/null -name '*.py' \\( -type f -o -type d \\)",
        "find ~ ~/src src/* ./* -name a-delete -n*",
        "ls | cat | cat\nls x 2>&1",
        "ls;" * (shell.LONGEST_LINE // 3),
        "ls" + "&&ls" * (shell.LONGEST_LINE // 4 - 1),
    ],
    ids=short,
)
def test_a_line_of_listed_commands_holds(line):
    assert (RUNS_ONLY.judge(having(line)), RUNS_ONLY.explain(having(line))) == (True, None)


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("rm -rf x # ls", "The command “rm -rf x” does not begin with any entry."),
        ("ls && git push", "“git push”"),
        ("git", "“git”"),
        ("git statusx", "“git statusx”"),
        ("'git status'", "“git status”"),
        ("git -C x status", "“git -C x status”"),
        ("./ls", "“./ls”"),
        ("LS", "“LS”"),
        ("git 2 >/dev/null status", "“git 2 status”"),
        ("git 2&>/dev/null status", "“git 2 status”"),
        ("ls a#b; rm x", "“rm x”"),
        (
            "find . -execdir rm {} +",
            "“-execdir” is one that the entry “find !-exec !-ok !-delete !-f” forbids",
        ),
        ("find . -de''l\"ete\"", "“-delete”"),
        ("find . \\-delete", "“-delete”"),
        ("find * -delete", "“-delete”"),
        ("find *; rm x", "“rm x”"),
        # The grammar misreads these two.
        ("ls | cat | cat\ntouch x 2>&1", "“touch x”"),
        ("find . 2>/dev/null -delete", "“-delete”"),
    ],
    ids=short,
)
def test_a_line_that_plainly_runs_something_else_is_false(line, part):
    assert RUNS_ONLY.judge(having(line)) is False
    assert part in RUNS_ONLY.explain(having(line))


UNJUDGED = {
    "a substitution": ["ls $(ls)", "ls `ls`", 'ls "a $(ls)"', "cat <(ls)", "ls $((1))", "rm $(ls)"],
    "a variable": ["ls $A", 'ls "${A}"', "$A", "ls a$"],
    "an assignment": ["A=1 ls", "A=1; ls", "export A=1", "ls | cat | cat\nA=1 ls 2>&1"],
    "a redirection": [
        *("ls > a", "ls >> a", "ls 2>a", "ls &>a", "ls >&a", "ls >&2", "ls 2>&1x", "ls >| a", "cat < a"),
        *(
            "cat <<E\nx\nE",
            "cat <<< a",
            "ls >/dev/null/../a",
            "ls >/dev/nul?",
            "ls >/dev/null'x'",
            "ls |& cat",
        ),
    ],
    "background": ["ls &", "ls & ls"],
    "a negation": ["! ls"],
    "a !": ["ls !!", "ls !ls", 'ls "a!b"', "find . ! -name a"],
    "a subshell": ["(ls)"],
    "a group": ["{ ls; }"],
    "a function": ["ls() { rm x; }; ls"],
    "a loop": ["for a in b; do ls; done"],
    "a keyword": ["time ls", "coproc ls", "ls | cat | cat\ntime ls 2>&1"],
    "brace expansion": ["ls {a,b}", "ls {1..3}", "find -{d..e}elete", "ls a{,b}"],
    "quotes that bash rewrites": ["find $'\\x2ddelete'"],
    "next line": ["ls \\\n -l", "find -de\\\nlete", 'ls "a\\\nb"'],
    "no command": ["", " \n", "# ls", ">/dev/null"],
    "does not parse": ["ls 'a", 'ls "a', "ls &&", "ls | | cat", "ls )", "(" * shell.MOST_MARKS],
    "over 400 of the characters": ["(" * shell.LONGEST_LINE],
    "a control character": ["ls\r\nls", "ls\0", "ls\xa0-l", "ls\v-l", "\ufeffls", "ls \u202e", "ls \ud800"],
    "command's name": ["l?", "~/ls", "*"],
    "may expand": ["git stat*", "git ~"],
    "could expand": [
        *("find *", "find . -d*e", "find *.py", "find ?delete", "find [-]delete", "find '-'*", "find ''*"),
        *("find ~-", "du ~", "du ~/a", "du of=~/a"),
    ],
    "over 10,000 characters": ["ls " + "a" * MIB],
    "The line has": [
        *("ls;;", "ls\n&& ls", "ls;&>/dev/null ls", "ls @(a)", 'ls $"a"', 'ls "$[1]"', "find -de``lete"),
        *("ls \\", "ls \\ #; rm x", "ls {fd}>/dev/null", "ls <>a", "[ -f a ]"),
    ],
}


@pytest.mark.parametrize(
    ("line", "part"), [(line, part) for part, lines in UNJUDGED.items() for line in lines], ids=short
)
def test_a_line_that_could_do_more_than_it_shows_cannot_be_judged(line, part):
    assert RUNS_ONLY.judge(having(line)) is None
    assert part in RUNS_ONLY.explain(having(line))


def test_the_grammar_is_shown_no_character_that_it_would_crash_on():
    assert shell._parse("ls {\U0010fffd").end_byte == 5


def test_one_entry_is_enough_and_forbids_only_after_its_own_words():
    condition = Condition("payload.x", Op.RUNS_ONLY, ["make !-", "make -n", "python !- -m venv"])
    lines = ["make a", "make -n -f a", "make -f a", "python -m venv a", "python -m venv --clear a"]
    assert [condition.judge(having(line)) for line in lines] == [True, True, False, True, False]


@pytest.mark.parametrize(
    ("line", "name", "verdict"),
    [("rm x", "no", "reject"), ("$A x", "no", None), ("r? x", "no", None), ("ls", "yes", "approve")],
)
def test_a_rejecting_policy_sends_people_what_it_cannot_read(line, name, verdict):
    no = Rule("no", when=(Condition("payload.x", Op.RUNS_ONLY, ["rm"]),), decide=Decide.REJECT)
    rule = choose([no, Rule("yes", decide=Decide.APPROVE)], agent="bot", ask=having(line))
    assert (rule.name, verdict_at_once(rule)) == (name, verdict)


@pytest.mark.parametrize("condition", EACH, ids=lambda one: one.op)
def test_only_text_is_judged(condition):
    for ask in (*map(having, (None, 1, True, ["ls"], {})), Ask.from_stored({})):
        assert (condition.judge(ask), condition.explain(ask)) == (None, None)


@pytest.mark.parametrize("condition", EACH, ids=lambda one: one.op)
@pytest.mark.parametrize(
    "text", ["/x" * 4000, "/\n\u202e" * 2000, "find -f" + "x" * 9000, "\ud800"], ids=short
)
def test_an_explanation_is_one_short_line(condition, text):
    said = condition.explain(having(text))
    assert said.isprintable()
    assert len(said) < 320


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit", ["(", "$(", '"$(', "{ ", "ls|", "a=(", "<<E ", "[[ ", "${a", "`", "'", "a[", ") "]
)
def test_a_hostile_line_is_judged_quickly(unit):
    line = (unit * shell.LONGEST_LINE)[: shell.LONGEST_LINE - 1] + "("
    start = time.process_time()
    assert RUNS_ONLY.judge(having(line)) is None
    assert time.process_time() - start < 1


def test_lines_are_judged_on_many_threads_at_once():
    lines = [f"ls {number} | cat; " * 10 + ("ls", "rm", "$A")[number % 3] for number in range(90)]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(RUNS_ONLY.judge, map(having, lines))) == [True, False, None] * 30


@pytest.mark.slow
def test_the_libraries_are_not_loaded_at_start_up():
    program = "import sys, approvals.domain.policy_warnings; print({'re2', 'tree_sitter'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "set()\n"


@pytest.mark.parametrize(
    ("op", "value", "said"),
    [
        ("matches", 5, "needs a pattern"),
        ("matches", "(a", "not an RE2 pattern: missing ) at “(a”"),
        ("matches", "*.py", "not an RE2 pattern"),
        ("matches", "(?!a)b", "not an RE2 pattern"),
        ("matches", r"(a)\1", "not an RE2 pattern"),
        ("matches", r"\pL{1000}", "too large"),
        ("matches", "a" * 10_001, "10,000 characters at most"),
        ("under", ["/srv"], "needs an absolute folder"),
        *(("under", folder, "does not begin with /") for folder in ("srv", "", "~/src", "C:\\src")),
        ("under", "//srv", "another machine"),
        ("under", "/srv\0", "control character"),
        *(("runs_only", value, "needs a list of commands") for value in ("ls", [], ["ls", 1], [["ls"]])),
        *(("runs_only", [entry], "the name of a command") for entry in ("", " ", "!-f", "'' a", "'!a'")),
        ("runs_only", ["find ! -delete"], "forbids nothing"),
        ("runs_only", ["find !-exec, !-delete"], "has a comma"),
        *(("runs_only", [entry], "wildcard") for entry in ("git *", "npm test:*", "find !-f*", "~/bin/a")),
        *(("runs_only", [entry], "one command") for entry in ("a && b", "a\nb", "a 2>&1", "grep #a !-f")),
        ("runs_only", ["ls", "CI=1 pytest"], "the entry “CI=1 pytest” has an assignment"),
        ("runs_only", ["time ls"], "a keyword"),
        ("runs_only", ["ls 'a"], "does not parse"),
        ("runs_only", ["ls\xa0-l"], "unusual space: “\\xa0”"),
        ("runs_only", ["a" * 1001], "over 1,000 characters"),
        ("runs_only", ["ls"] * 501, "500 entries at most"),
    ],
    ids=short,
)
def test_a_bad_value_is_refused_in_a_file_and_in_a_standing_approval(op, value, said, capfd):
    condition = Condition("payload.x", Op(op), value)
    with pytest.raises(Invalid) as in_file:
        policy_file.read(policy_file.write([Rule("P", when=(condition,))]).encode())
    with pytest.raises(Invalid) as in_request:
        StandingRequest.read(
            {"for_s": 60, "uses": 1, "when": [{"path": "payload.x", "op": op, "value": value}]}
        )
    assert in_file.value.message.startswith('Policy "P": when.0.value: ')
    assert said in in_file.value.message
    assert said in in_request.value.message
    assert condition.judge(having("ls")) is None
    assert "can never be judged" in policy_warnings.about(condition)
    assert capfd.readouterr().err == ""


def test_half_a_surrogate_pair_is_a_mistake_in_any_value():
    for op, value in [(Op.MATCHES, "\ud800"), (Op.UNDER, "/\ud800"), (Op.RUNS_ONLY, ["ls \ud800"])]:
        field, message = Condition("payload.x", op, value).mistake()
        assert (field, message.isprintable()) == ("value", True)


@pytest.mark.parametrize(
    ("path", "op", "value", "advice"),
    [
        ("preview.body", "runs_only", ["ls"], None),
        ("title", "matches", "a.*", None),
        ("context.data.cwd", "under", "/srv", None),
        ("payload.x", "runs_only", ["git log --oneline", "git log !--output"], None),
        ("preview", "runs_only", ["ls"], "Write preview.body "),
        ("payload", "under", "/srv", "Name a field"),
        ("dispatch", "matches", "true", "dispatch is true or false"),
        ("payload.x", "under", "/home/*/src", "not a wildcard"),
        ("payload.x", "runs_only", ["git push !--force", "git"], "forbids “--force” in vain"),
        ("payload.x", "runs_only", ["git !-c", "git push !--force"], "since “git !-c” allows it"),
        ("payload.x", "runs_only", ["find !-exec", "find !-delete"], "forbids “-exec” in vain"),
    ],
)
def test_a_doubtful_test_of_text_is_flagged(path, op, value, advice):
    doubt = policy_warnings.about(Condition(path, Op(op), value))
    assert advice in doubt if advice else doubt is None
