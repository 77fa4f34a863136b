import json
import logging
import re
import sys

import httpx2
import pytest
from django.db import DatabaseError, connection

from approvals.models import Agent
from approvals.operations.logs import Lines
from approvals.web.accounts import invitations
from tests.harness.api import an_ask
from tests.harness.processes import hitl

# Put together as the tests run, since a traceback quotes the source.
PAYLOAD = "-".join(["card", "4111"])
KEY = "hitl_" + "k" * 43


def line(name, message, *arguments, **options):
    failure = sys.exc_info() if sys.exception() else None
    record = logging.LogRecord(name, logging.ERROR, "library.py", 7, message, arguments, failure)
    return Lines(**{"as_json": True} | options).format(record)


def test_a_database_error_is_logged_without_the_row_that_caused_it(database):
    Agent.objects.create(name=PAYLOAD)
    try:
        Agent.objects.create(name=PAYLOAD)
    except DatabaseError as error:
        logged = json.loads(line("approvals.web.api", "Saving failed: %s", error))
    assert PAYLOAD not in str(logged)
    assert logged["message"] == "Saving failed: django.db.utils.IntegrityError"
    assert logged["exception"].startswith("Traceback")
    assert "test_logs.py" in logged["exception"]
    assert re.search("approvals_agent_pkey|SQLITE_CONSTRAINT_PRIMARYKEY", logged["exception"])


@pytest.mark.parametrize("as_json", [True, False])
def test_no_exception_in_a_chain_or_a_group_quotes_its_input(as_json):
    try:
        try:
            int(PAYLOAD)
        except ValueError as error:
            raise ExceptionGroup(PAYLOAD, [error]) from KeyError(PAYLOAD)
    except ExceptionGroup:
        logged = line("django.request", "Failed", as_json=as_json)
        unfiltered = line("django.request", "Failed", as_json=as_json, unfiltered=True)
    assert PAYLOAD not in logged
    assert "ValueError" in logged
    assert PAYLOAD in unfiltered


def test_a_library_is_located_but_not_quoted():
    logged = line("mcp.server", f"Could not validate {PAYLOAD}")
    assert PAYLOAD not in logged
    assert "library.py:7" in logged


@pytest.mark.parametrize(
    ("said", "logged"),
    [
        (f"Bearer {KEY}", "Bearer [hidden]"),
        ("whsec_" + "A+/" * 14 + "=", "[hidden]"),
        ("postgres://hitl:secret@db/hitl", "postgres://[hidden]@db/hitl"),
        ("GET /setup/?token=abc&b=c failed", "GET /setup/?[hidden] failed"),
    ],
)
def test_a_secret_that_slips_into_a_message_is_hidden(said, logged):
    assert json.loads(line("approvals", said))["message"] == logged


def test_a_path_cannot_forge_a_readable_line():
    logged = line("django.request", "Failed: %s", "/a\nERROR forged\x1b[2J", as_json=False)
    assert logged.endswith(r"ERROR django.request Failed: /a\nERROR forged\x1b[2J")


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


def test_there_is_no_access_log_unless_asked_for():
    assert not logging.getLogger("hitl.access").isEnabledFor(logging.INFO)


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
