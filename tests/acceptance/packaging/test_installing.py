"""hitl installed by pip, away from the checkout. The tests share one environment, since making it is slow."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import closing

import httpx2
import pytest

from tests import ROOT
from tests.acceptance.packaging.main_job import approve_live
from tests.harness.processes import Server

pytestmark = [pytest.mark.one_database, pytest.mark.timeout(600)]

DOCKERFILE = (ROOT / "docs/deploy/Dockerfile").read_text().replace("\\\n", "")
# Only what is imported gets compiled, and only once.
APART = {"PYTHONPATH": "", "PIP_COMPILE": "false", "PYTHONDONTWRITEBYTECODE": "", "PIP_QUIET": "1"}


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | APART | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """The Dockerfile's first stage, without Docker or the extras: `src`, `src/dist` and `venv`."""
    folder = tmp_path_factory.mktemp("installed")
    source = folder / "src"
    source.mkdir()
    first_stage = DOCKERFILE.split("\nFROM ")[1]
    for copied in re.findall(r"^COPY (.+) \S+$", first_stage, re.MULTILINE):
        for name in copied.split():
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    (steps,) = re.findall(r"^RUN (.+)$", first_stage, re.MULTILINE)
    steps = steps.replace("python3 ", f"'{sys.executable}' ").replace("/opt/hitl", str(folder / "venv"))
    run("sh", "-c", steps, cwd=source, EXTRAS="")
    return folder


@pytest.fixture
def installed(place, tmp_path):
    """The installed server, and an agent's key."""
    env = APART | {"HITL_DATA_DIR": str(tmp_path), "HITL_SECRET_KEY": ""}
    key = run(place / "venv/bin/hitl", "key", "add", "--agent", "billing-bot", cwd=tmp_path, **env)
    with closing(Server(program=[place / "venv/bin/hitl"], cwd=tmp_path, env=env)) as server:
        yield server.start(), key.strip()
        assert "Traceback" not in server.output, server.output


def do_the_main_job(server, key, visit):
    page = visit(server, None, re.search(r"/setup/\S+", server.output)[0])
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill("a long and rare phrase")
    page.get_by_role("button", name="Create admin").click()
    page.wait_for_url(f"{server.url}/")
    approve_live(page, server.api(key))
    for path in ("/admin/", "/v1/docs"):
        assert page.goto(path).ok
    assert page.errors == []


def test_the_wheel_holds_the_code_templates_and_static_files_and_nothing_else(place):
    def shipped(folder, under=""):
        files = (path for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {under + path.relative_to(ROOT).as_posix() for path in files}

    (wheel,) = (place / "src/dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assets = shipped("templates", "hitl/") | shipped("static", "hitl/")
    assert held == shipped("hitl") | shipped("approvals") | assets
    assert {"hitl/templates/base.html", "hitl/static/css/base.css"} <= held


def test_from_the_wheel_it_does_the_main_job_and_says_how_to_get_each_extra(
    place, installed, visit, tmp_path
):
    server, key = installed
    do_the_main_job(server, key, visit)

    for extra in ("mcp", "a2a"):
        headers = {"Authorization": f"Bearer {key}"}
        answer = httpx2.post(f"{server.url}/{extra}", json={}, headers=headers, verify=False, trust_env=False)
        assert re.search(rf"pip install.*\[{extra}\]", answer.json()["message"])
    sso = {"HITL_OIDC_ISSUER": "https://id.example.com", "HITL_OIDC_CLIENT_ID": "a", "HITL_OIDC_TEAMS": "*=A"}
    with pytest.raises(AssertionError, match=r"pip install.*\[sso\]"):
        run(place / "venv/bin/hitl", "policy", "export", cwd=tmp_path, **sso)


def test_from_a_git_url_it_is_the_same_as_from_the_wheel(place):
    repository = place / "repository"
    shutil.copytree(place / "src", repository, ignore=shutil.ignore_patterns("dist"))
    shutil.copy(ROOT / ".gitignore", repository)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], [*author, "commit", "--message", "All"]):
        run("git", *words, cwd=repository)
    pip = place / "venv/bin/pip"
    run(pip, "install", "--force-reinstall", "--no-deps", f"git+{repository.as_uri()}", cwd=place)
    (origin,) = place.glob("venv/lib/*/site-packages/hitl_approvals-*/direct_url.json")
    assert '"vcs": "git"' in origin.read_text()

    (wheel,) = (place / "src/dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if not name.endswith(".dist-info/RECORD"):
                assert (origin.parents[1] / name).read_bytes() == archive.read(name), name
    assert "serve" in run(place / "venv/bin/hitl", "--help", cwd=place)
