"""Release 0.1.0 did not note which secret key a database has."""

import json
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.harness.processes import Server, hitl
from tests.harness.waits import at_once
from tests.upgrades.loading import DATABASE, Snapshot
from tests.upgrades.store import STORED

NEW = {"HITL_SECRET_KEY": "the new key"}


def assert_works_without_the_old_key(stored, env, tmp_path):
    (tmp_path / "seal.json").write_text(json.dumps(stored.expected["seal"]))
    with closing(Server("--no-worker", env=env)) as server:
        server.start(wait=False)
        said = hitl("audit", "verify", "--seal", tmp_path / "seal.json", env=env).stdout
        me = server.wait_until_ready().api(stored.expected["keys"]["agent"]).read("/me")
    assert all(words in said for words in ("verifies.", "was rotated", "all that it vouches for"))
    assert me["webhook_secret"] == stored.expected["answers"]["/me"]["webhook_secret"]


def test_a_wrong_key_at_the_first_start_does_not_become_the_right_one(new_database, tmp_path):
    stored = Snapshot(STORED / "0.1.0" / DATABASE)
    stored.load_database(new_database)
    starts = [
        partial(hitl, *words, env=new_database | {"HITL_SECRET_KEY": key}, check=False)
        for key, words in [("", ("serve", "--port", 0)), ("a stray key", ("backup", tmp_path / "backup"))]
    ]
    for done in at_once(starts):
        assert (done.returncode, done.stdout, "HITL_SECRET_KEY" in done.stderr) == (1, "", True)
    key_file = Path(new_database["HITL_DATA_DIR"], "secret_key")
    assert not key_file.exists()

    key_file.parent.mkdir(exist_ok=True)
    key_file.write_text(stored.expected["secret_key"])
    hitl("secret", "rotate", env=new_database | NEW)
    key_file.unlink()
    assert_works_without_the_old_key(stored, new_database | NEW, tmp_path)


def test_its_backup_restores_under_a_new_key(new_database, tmp_path):
    stored = Snapshot(STORED / "0.1.0" / "sqlite")
    fallback = {"HITL_SECRET_KEY_FALLBACKS": stored.expected["secret_key"]}
    hitl("restore", stored.folder / "backup.hitl", env=new_database | NEW | fallback)
    assert_works_without_the_old_key(stored, new_database | NEW, tmp_path)
