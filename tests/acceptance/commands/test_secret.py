"""The secret key, with real processes. tests/integration/config/secret_key has the rules one by one."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from django.contrib.auth.models import Group
from standardwebhooks import Webhook

from approvals.models import Channel, Event
from tests.harness.processes import Process, hitl
from tests.harness.receivers import Receiver
from tests.harness.waits import at_once, eventually

NEW = {"HITL_SECRET_KEY": "the new key"}

# Runs hitl, and kills it once the function that it is given has returned.
KILLED_AFTER = """
import os, pkgutil, sys
import django, hitl.cli
os.environ["DJANGO_SETTINGS_MODULE"] = "hitl.settings"
django.setup()
module, _, name = sys.argv.pop(1).rpartition(".")
step = getattr(pkgutil.resolve_name(module), name)
setattr(pkgutil.resolve_name(module), name, lambda *a, **k: (step(*a, **k), os.kill(os.getpid(), 9)))
hitl.cli.main()
"""


def rotating():
    return NEW | {"HITL_SECRET_KEY_FALLBACKS": os.environ["HITL_SECRET_KEY"]}


def test_a_rotation_survives_kills_stops_the_old_server_and_keeps_webhooks_and_channels(start_server, cast):
    with Receiver() as hook, Receiver() as chat:
        team = Group.objects.get(name="Reviewers")
        Channel.objects.create(team=team, name="chat", service="JSON", url=f"json://127.0.0.1:{chat.port}/")
        old, reviewer_key = start_server(), cast.reviewer.key
        secret = old.api(cast.agent).read("/me")["webhook_secret"]
        for step, rotations in [("audit.seals.seal_everything", 0), ("config.secret_key.change.apply", 1)]:
            command = [sys.executable, "-c", KILLED_AFTER, f"approvals.{step}", "secret", "rotate"]
            assert old.process.poll() is None
            assert subprocess.run(command, env=os.environ | rotating()).returncode == -signal.SIGKILL
            assert Event.objects.filter(type="secret.rotated").count() == rotations
        assert old.process.wait(30) == 1
        assert "another secret key now" in old.output
        assert "nothing was changed" in hitl("secret", "rotate", env=rotating()).stderr

        new = start_server(env=NEW)
        action = new.api(cast.agent).park(callback_url=hook.url)
        chat.wait_for()
        new.api(reviewer_key).approve(action)
        [request] = hook.wait_for()
        assert Webhook(secret).verify(request.body, request.headers)["data"]["id"] == action["id"]
    assert "The record verifies." in hitl("audit", "verify", env=NEW).stdout


@pytest.mark.postgres_only
def test_several_processes_and_a_worker_all_stop_and_stay_stopped(start_server):
    with closing(Process("worker", ready="running")) as worker:
        worker.start(wait=False)
        server = start_server("--processes", "2", "--no-worker")
        worker.wait_until_ready()
        hitl("secret", "rotate", env=rotating())
        eventually(lambda: None not in (server.process.poll(), worker.process.poll()))
        assert (server.process.returncode, worker.process.returncode) == (1, 1)
    assert "was replaced on" in hitl("worker", check=False).stderr


def test_of_first_starts_with_different_keys_one_wins_and_no_other_leaves_a_key(new_database, tmp_path):
    folders = [Path(new_database["HITL_DATA_DIR"])] * 2
    environments = [new_database | {"HITL_SECRET_KEY": key} for key in ("one", "another")]
    if "DATABASE_URL" in new_database:  # two machines, neither of which was given a key
        folders = [tmp_path / "one", tmp_path / "another"]
        environments = [new_database | {"HITL_SECRET_KEY": "", "HITL_DATA_DIR": str(one)} for one in folders]
    done = at_once(lambda env=env: hitl("policy", "export", env=env, check=False) for env in environments)
    assert sorted(one.returncode for one in done) == [0, 1]
    [loser] = [folder for folder, one in zip(folders, done, strict=True) if one.returncode]
    assert not (loser / "secret_key").exists()
