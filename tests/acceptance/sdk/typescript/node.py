"""The runtimes of the TypeScript client's tests. `./run test` installs the packages."""

import os
import shutil
import subprocess
from functools import cache

import pytest

from tests import ROOT

PACKAGE = ROOT / "sdk/typescript"
NODE = ["node", "--disable-warning=ExperimentalWarning"]
DENO = [PACKAGE / "node_modules/.bin/deno"]
QUIET = {"NO_COLOR": "1", "DENO_NO_UPDATE_CHECK": "1", "npm_config_update_notifier": "false"}


@cache
def _what_is_missing():
    runs_typescript = ["node", "-e", "process.exit(process.features.typescript ? 0 : 1)"]
    if not shutil.which("node") or subprocess.run(runs_typescript, capture_output=True).returncode:
        return "Node 22.18 or later is not on PATH"
    if not (PACKAGE / "node_modules/.installed").exists():
        return "The TypeScript client's packages are not installed: use ./run test"
    return None


def require_node():
    if missing := _what_is_missing():
        pytest.skip(missing)


def run(*command, cwd=PACKAGE, stdin="", **env):
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | QUIET | env,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
