"""Databases that are not set up as the usual one is."""

import os
from contextlib import closing

import psycopg
import pytest

from tests.harness.postgres import Cluster
from tests.harness.processes import Server, hitl
from tests.harness.waits import free_port

pytestmark = pytest.mark.postgres_only


def sql(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_a_latin1_database_is_refused_but_can_be_moved_to_a_new_one(new_database, tmp_path):
    url = new_database["DATABASE_URL"]
    name = f"{url.rpartition('/')[2]}_latin1"
    sql(url, f"CREATE DATABASE {name} ENCODING LATIN1 TEMPLATE template0")
    latin1, file = new_database | {"DATABASE_URL": f"{url}_latin1"}, tmp_path / "move.hitl"

    hitl("backup", tmp_path / "empty.hitl", env=latin1)  # which makes the tables
    sql(f"{url}_latin1", "INSERT INTO auth_group (name) VALUES ('Büro')")
    hitl("backup", file, env=latin1)
    for words in [("serve", "--port", free_port()), ("restore", file)]:
        refused = hitl(*words, env=latin1, check=False)
        assert refused.returncode == 1
        assert refused.stderr.startswith("hitl: The database's encoding is LATIN1")

    hitl("restore", file, "--source-stopped", env=new_database)
    assert ("Büro",) in sql(url, "SELECT name FROM auth_group")


def test_the_search_index_is_made_once_an_extension_off_the_search_path_may_be_used(new_database):
    url = new_database["DATABASE_URL"]
    role = f"owner_{os.getpid()}"
    sql(
        url,
        'CREATE SCHEMA "Extensions"',
        'CREATE EXTENSION pg_trgm SCHEMA "Extensions"',
        f"CREATE ROLE {role} LOGIN",
        f"GRANT ALL ON SCHEMA public TO {role}",
    )
    env = new_database | {"DATABASE_URL": url.replace("//hitl@", f"//{role}@")}
    indexes = "SELECT count(*) FROM pg_indexes WHERE indexname = 'content_search'"

    with closing(Server("--no-worker", env=env)) as server:
        assert "permission denied for schema Extensions" in server.start().output
        assert sql(url, indexes) == [(0,)]
        server.kill()
        sql(url, f'GRANT USAGE ON SCHEMA "Extensions" TO {role}')
        assert server.start().output.count("Search will scan") == 1
        assert sql(url, indexes) == [(1,)]


def test_of_several_hosts_the_writable_one_is_found(new_database):
    url = new_database["DATABASE_URL"]
    name = url.rpartition("/")[2]
    sessions = f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{name}'"
    with Cluster(durable=False) as other:
        other.create_database(name)
        sql(other.url + "/postgres", f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{other.port},"
        env = new_database | {"DATABASE_URL": url.replace("@", f"@{hosts}")}
        key = hitl("key", "add", "--agent", "bot", env=env).stdout.strip()

        # It would not start unless its listener heard what its pool sent.
        with closing(Server("--no-worker", env=env)) as server:
            assert server.start().api(key).park()["status"] == "pending"
            assert sql(other.url + "/postgres", sessions) == [(0,)]
