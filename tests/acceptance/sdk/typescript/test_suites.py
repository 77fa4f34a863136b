"""Runs the TypeScript client's own tests, in `sdk/typescript/test`, against the real server."""

import re

import pytest
from django.db import connection

from approvals.config import pauses, people
from approvals.domain.actors import COMMAND_LINE
from tests.acceptance.sdk.support import receiving
from tests.acceptance.sdk.typescript.node import DENO, NODE, PACKAGE, require_node, run
from tests.harness.cast import set_policies

pytestmark = [pytest.mark.one_database, pytest.mark.usefixtures("hitl_env")]

CORE = sorted(PACKAGE.glob("test/*.test.ts"))
ADAPTER = sorted(PACKAGE.glob("test/ai/*.test.ts"))


@pytest.fixture
def env(cast):
    """What `test/support.ts` reads."""
    require_node()
    set_policies('[[policy]]\nname = "Automatic"\nkind = "automatic"\ndecide = "approve"')
    other = cast.other_agent
    assert cast.teammate

    def as_admin(body, headers):
        if body == b"rotate":
            people.rotate_webhook_secret(other.agent, actor=COMMAND_LINE)
        else:
            {b"pause": pauses.pause, b"resume": pauses.resume}[body](other.name, actor=COMMAND_LINE)
        connection.close()
        return 204

    with receiving(as_admin) as url:
        yield {"REVIEWER_KEY": cast.reviewer.key, "OTHER_KEY": other.key, "ADMIN_URL": url}


@pytest.mark.parametrize("files", [CORE, ADAPTER], ids=["core", "adapter"])
def test_on_node(env, files):
    output = run(*NODE, "--test", "--test-concurrency=3", "--test-reporter=spec", *files, **env)
    assert re.search(r" pass [1-9]\d+\n. fail 0\n. cancelled 0\n. skipped 0\n", output), output


def test_the_core_on_deno(env, tmp_path):
    allowed = ["--allow-env", "--allow-net=127.0.0.1"]
    words = ["test", "--no-check", "--no-lock", "--parallel", *allowed, *CORE]
    output = run(*DENO, *words, DENO_DIR=str(tmp_path), **env)
    assert re.search(r"^ok \| [1-9]\d* passed .*\| 0 failed", output, re.MULTILINE), output
