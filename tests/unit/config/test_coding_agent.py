"""The starting policies in docs/examples/coding-agent.toml, on the asks that the hook makes."""

import pytest

from approvals.config import policy_file
from approvals.domain import policies
from approvals.domain.asks import Ask
from approvals.web.admin.policies import flags
from hitl_client._commands._hook_asks import ask_about
from tests import ROOT

PROJECT = "/home/you/project"


@pytest.fixture(scope="module")
def rules():
    return policy_file.read((ROOT / "docs/examples/coding-agent.toml").read_bytes())


def asked(tool, **given):
    ask = ask_about(
        {"tool_name": tool, "tool_input": given, "cwd": PROJECT, "session_id": "s"}, expires_in=60
    )
    return Ask.read({name: getattr(ask, name) for name in ("kind", "title", "preview", "payload", "context")})


def chosen(rules, tool, **given):
    return policies.choose(rules, agent="claude", ask=asked(tool, **given))


def test_no_policy_is_flagged(rules):
    for place, rule in enumerate(rules):
        assert [*flags.suspect_conditions(rule), *flags.shadowed(rule, rules[:place])] == []


@pytest.mark.parametrize(
    "command",
    [
        "git status && git diff --stat HEAD~1",
        f"cd {PROJECT} && git log --oneline -10 -- src/*.py",
        "git show HEAD:src/app.py | head -50",
        "git log --format='%h %s' main..HEAD",
        'grep -rn "def park\\|class Ask" --include="*.py" . 2>/dev/null | head -20',
        'find . -type f -name "*.py" -not -path "./.venv/*" | wc -l',
        'ls -la ~/.config 2>&1 || echo "Not found"',
        "# The last lines\ntail -n 40 build.log",
    ],
)
def test_a_command_that_reads_is_approved_only_as_bash_in_the_sandbox(rules, command):
    assert chosen(rules, "Bash", command=command, description="Look").name == "Commands that only read"
    assert chosen(rules, "Bash", command=command, dangerouslyDisableSandbox=True).name == "Other commands"
    assert chosen(rules, "PowerShell", command=command).name is None


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -q", "npm test", "rm -rf build # ls", "git push", "git branch -D main", "git stash"),
        *("git diff --output=a", "git log -p --output a", "git show --ext-diff", "git blame --output=a b"),
        *("git -c core.pager=sh log", "git grep -nOsh a", "git diff *", "GIT_EXTERNAL_DIFF=sh git diff"),
        *(
            "find . -delete",
            "find . -execdir sh \\;",
            "find . -fprint a",
            "find . -name *.py",
            "find . -okdir a",
        ),
        *("sed -n 1p a", "sort -ro a b", "rg --pre sh a", "ls | xargs rm", "printf -v 'a[$(sh)]' b"),
        *("echo a > .git/config", "cat <<E > a\nb\nE", "cat a | sh", "echo $(sh)"),
    ],
)
def test_any_other_command_goes_to_people(rules, command):
    rule = chosen(rules, "Bash", command=command)
    assert (rule.name, policies.verdict_at_once(rule)) == ("Other commands", None)


def test_a_standing_approval_covers_only_the_same_command(rules):
    def likeness(command, description):
        return rules[-1].standing.likeness(asked("Bash", command=command, description=description), "s")

    assert likeness("pytest", "Test") == likeness("pytest", "Test again") != likeness("pytest -p a", "Test")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        *((path, "Edits in the project") for path in ("src/app.py", "README.md", "src/header.c", "env.py")),
        *(
            (path, "Edits to protected files")
            for path in (
                *(".git/hooks/pre-commit", ".claude/settings.json", ".mcp.json", "sub/.git", "/.GIT//config"),
                *("src/../.git/config", "../other/a.py", ".github/workflows/ci.yml", "docs/claude.md"),
                *("sub/HEAD", "venv/bin/hitl-client", "env/lib/site-packages/a.pth", ".git/a\nb", "a\ud800"),
                *("env/bin/python", "venv311/bin/pip", "bin/hitl-client", "tests/a.git/config", "CLAUDE.md "),
            )
        ),
        ("a\\..\\.git\\config", None),
    ],
    ids=ascii,
)
def test_an_edit_is_approved_unless_its_file_is_protected(rules, path, name):
    change = {"old_string": "a", "new_string": "b"}
    for tool, given in [("Write", {"content": "a"}), ("Edit", change), ("MultiEdit", {"edits": [change]})]:
        assert chosen(rules, tool, file_path=f"{PROJECT}/{path}", **given).name == name


def test_other_places_and_other_tools_go_to_people(rules):
    for path in (f"{PROJECT}2/a.py", "/etc/hosts", "src/app.py"):
        assert chosen(rules, "Write", file_path=path, content="a").name is None
    for tool in ("mcp__files__delete", "NotebookEdit", "Monitor"):
        assert chosen(rules, tool, file_path=f"{PROJECT}/a.py", command="ls").name is None
