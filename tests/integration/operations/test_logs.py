import json
import logging
import re
import sys

import pytest
from django.db import DatabaseError

from approvals.models import Agent
from approvals.operations.logs import LineFormatter
from tests.integration.operations.support import PAYLOAD

KEY = "hitl_" + "k" * 43


def line(name, message, *arguments, **options):
    failure = sys.exc_info() if sys.exception() else None
    record = logging.LogRecord(name, logging.ERROR, "library.py", 7, message, arguments, failure)
    return LineFormatter(**{"as_json": True} | options).format(record)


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


def test_there_is_no_access_log_unless_asked_for():
    assert not logging.getLogger("hitl.access").isEnabledFor(logging.INFO)
