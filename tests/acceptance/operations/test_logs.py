import json
import re

import httpx2
import pytest
from django.db import connection

from approvals.web.accounts import invitations
from tests.harness.api import an_ask
from tests.harness.processes import hitl
from tests.integration.operations.support import PAYLOAD


@pytest.fixture
def refusing_content(database):
    """A database that refuses to store an agent's content. PostgreSQL's refusal quotes the row."""
    if connection.vendor == "postgresql":
        add = "ALTER TABLE approvals_content ADD CONSTRAINT no_cards CHECK (body NOT LIKE '%card-%')"
        remove = "ALTER TABLE approvals_content DROP CONSTRAINT no_cards"
    else:
        add = """CREATE TRIGGER no_cards BEFORE INSERT ON approvals_content WHEN NEW.body LIKE '%card-%'
                 BEGIN SELECT RAISE(ABORT, 'card-4111'); END"""
        remove = "DROP TRIGGER no_cards"
    with connection.cursor() as cursor:
        cursor.execute(add)
        yield
        cursor.execute(remove)


def test_a_server_logs_json_under_the_id_that_it_returns_and_keeps_secrets_out(
    refusing_content, start_server, cast
):
    token = invitations.link_for(cast.reviewer.user).partition("token=")[2]
    server = start_server("--no-worker", env={"HITL_ACCESS_LOG": "1", "HITL_LOG_UNFILTERED": "0"})
    ask = an_ask(title="t", preview=PAYLOAD, payload={"number": PAYLOAD}, editable=[])
    failed = server.api(cast.agent).post("/actions", json=ask)
    with httpx2.Client(base_url=server.url, verify=False, trust_env=False, timeout=60) as browser:
        page = browser.get(f"/password/set/?token={token}", headers={"X-Request-ID": "from-the-proxy"})
        misdirected = browser.get("/login/", headers={"Host": "approvals.example.com", "X-Request-ID": "a b"})
    server.stop()

    entries = [
        json.loads(text) for text in server.output.splitlines() if not text.startswith("hitl is serving")
    ]

    def caused_by(response):
        return [entry for entry in entries if entry.get("request_id") == response.headers["X-Request-ID"]]

    error, access = caused_by(failed)
    assert "IntegrityError" in error["exception"]
    assert (access["method"], access["path"], access["status"]) == ("POST", "/v1/actions", 500)
    assert page.headers["X-Request-ID"] == "from-the-proxy"
    assert [(entry["path"], entry["status"]) for entry in caused_by(page)] == [("/password/set/", 200)]
    refusal, access = caused_by(misdirected)
    assert re.search("approvals.example.com.*HITL_BASE_URL", refusal["message"])
    assert re.fullmatch("[0-9a-f]{16}", refusal["request_id"])
    for secret in (PAYLOAD, cast.agent.key, token):
        assert secret not in server.output


def test_the_deployment_checks_are_clean_with_an_https_base_url(tmp_path):
    env = {
        "HITL_BASE_URL": "https://example.com/review",
        "HITL_DATA_DIR": str(tmp_path),
        "HITL_SECRET_KEY": "",
    }
    env |= {
        "HITL_OIDC_ISSUER": "https://id.example.com",
        "HITL_OIDC_CLIENT_ID": "a",
        "HITL_OIDC_TEAMS": "*=A",
    }
    env["DJANGO_ALLOW_ASYNC_UNSAFE"] = ""  # the tests set it for Playwright
    done = hitl("manage", "check", "--deploy", "--fail-level", "WARNING", env=env)
    assert "no issues" in done.stdout
