import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured
from psycopg.conninfo import conninfo_to_dict

from hitl.settings import database


@pytest.fixture
def read(monkeypatch):
    def settings_for(url):
        monkeypatch.setenv("DATABASE_URL", url)
        found = runpy.run_path(database.__file__)
        return found["DATABASES"]["default"], found["HITL_LISTEN_URL"]

    return settings_for


@pytest.mark.parametrize(
    ("rest", "host", "port", "wanted"),
    [
        ("a:1/hitl", "a", 1, None),
        ("a,b/hitl", "a,b", ",", "read-write"),
        ("a:1,[::1]:2,c/hitl?sslmode=require", "a,::1,c", "1,2,", "read-write"),
        ("a,b/hitl?target_session_attrs=primary", "a,b", ",", "primary"),
        ("/hitl?host=a,b", "", "", "read-write"),
    ],
)
def test_the_pool_and_the_listener_want_the_writable_one_of_several_hosts(read, rest, host, port, wanted):
    found, listen_url = read(f"postgres://ann:p,%40ss@{rest}")
    assert (found["USER"], found["PASSWORD"], found["NAME"]) == ("ann", "p,@ss", "hitl")
    assert (found["HOST"], found["PORT"]) == (host, port)
    assert found["OPTIONS"].get("target_session_attrs") == wanted
    assert conninfo_to_dict(listen_url).get("target_session_attrs") == wanted


@pytest.mark.parametrize("rest", ["a,b", "a,[::1/hitl", "a:x/hitl", "a:1,b:x/hitl"])
def test_a_mistake_names_the_variable_and_not_the_password(read, rest):
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL must be") as raised:
        read(f"postgres://ann:s3cret@{rest}")
    assert "s3cret" not in str(raised.value)
