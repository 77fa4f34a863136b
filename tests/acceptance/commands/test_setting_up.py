import stat
import subprocess
import sys
from pathlib import Path

import pytest
from django.contrib.auth.models import User

from tests import ROOT
from tests.harness.processes import hitl
from tests.harness.waits import at_once, free_port

POLICY = '[[policy]]\r\nname = "Refunds"\r\nkind = "refund.*"\r\nteam = "Support"\r\ntimeout = "30 min"\r\n'


@pytest.mark.one_database
def test_people_keys_and_policies_from_the_command_line_reach_a_running_server(server, tmp_path):
    hitl(
        "user", "add", "sam", "--team", "Support", "--admin", "--password-stdin", stdin="a long password\r\n"
    )
    assert User.objects.get(username="sam", is_superuser=True).check_password("a long password")
    agent_key, user_key = (
        hitl("key", "add", "--agent", "bot").stdout,
        hitl("key", "add", "--user", "sam").stdout,
    )
    (tmp_path / "policies.toml").write_bytes(POLICY.encode("utf-16"))
    hitl("policy", "import", tmp_path / "policies.toml")

    action = server.api(agent_key.removesuffix("\n")).park()
    assert (action["policy"], action["teams"], action["expires_at"] - action["created_at"]) == (
        "Refunds",
        ["Support"],
        1800,
    )
    assert server.api(user_key.removesuffix("\n")).approve(action)["status"] == "approved"

    broken = hitl("policy", "import", "-", stdin=POLICY.replace("30 min", "soon"), check=False)
    assert (broken.returncode, "Refunds" in broken.stderr, "timeout" in broken.stderr) == (1, True, True)
    assert 'timeout = "30m"' in hitl("policy", "export").stdout


@pytest.mark.one_database
def test_manage_py_reads_the_settings_that_it_is_given(database, tmp_path):
    (tmp_path / "mine.py").write_text("from hitl.settings import *\nMARK = 'mine'")
    show = "from django.conf import settings; print(settings.MARK)"
    words = ["shell", "--no-imports", "-c", show, "--settings=mine", "--pythonpath", tmp_path]
    assert subprocess.check_output([sys.executable, ROOT / "manage.py", *words], text=True) == "mine\n"


def test_commands_that_start_together_make_one_database_and_one_secret(new_database):
    environment = new_database | {"HITL_SECRET_KEY": ""}
    keys = at_once([lambda: hitl("key", "add", "--agent", "bot", env=environment).stdout] * 3)
    folder = Path(new_database["HITL_DATA_DIR"])
    assert len(set(keys)) == 3
    assert (stat.S_IMODE(folder.stat().st_mode), stat.S_IMODE((folder / "secret_key").stat().st_mode)) == (
        0o700,
        0o600,
    )


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("words", "environment", "cause"),
    [
        ("serve --port 99999", {}, "0 to 65535"),
        ("key add --user nobody", {}, "nobody"),
        ("user add two!words", {}, "username"),
        ("policy import /no/such/file", {}, "No such file"),
        ("policy import -", {}, "is empty"),
        ("policy export", {"HITL_BASE_URL": "example.com"}, "HITL_BASE_URL"),
        ("policy export", {"HITL_RATE_LIMIT": "many"}, "HITL_RATE_LIMIT"),
        ("policy export", {"HITL_ALLOWED_TARGETS": "http://x/"}, "HITL_ALLOWED_TARGETS"),
        ("policy export", {"DATABASE_URL": "mysql://x/y"}, "DATABASE_URL"),
        ("policy export", {"DATABASE_URL": "postgres://me:secret@127.0.0.1:{port}/y"}, "refused"),
    ],
)
def test_a_mistake_gets_one_clear_line(database, words, environment, cause):
    environment = {name: value.format(port=free_port()) for name, value in environment.items()}
    done = hitl(*words.split(), env=environment, check=False)
    assert (done.returncode != 0, done.stdout, done.stderr.count("\n")) == (True, "", 1), done.stderr
    assert cause in done.stderr
    assert "secret" not in done.stderr
