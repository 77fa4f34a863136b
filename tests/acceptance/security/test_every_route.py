"""Every route, as every kind of caller, on a real server. The expectations are in table.py."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing

import pytest

from approvals.models import Event
from tests.acceptance.security import table
from tests.acceptance.security.world import CHECKPOINT, CONTENT, SIGN_IN, Callers, Rows, filled_in
from tests.acceptance.web.accounts.provider import Provider
from tests.harness.receivers import Receiver

pytestmark = [pytest.mark.one_database, pytest.mark.timeout(600)]

LET_IN = {200, 201, 204, 302, 409}  # a conflict comes after the check of rights
REFUSED = {400, SIGN_IN, 403, 404, 405}


@pytest.fixture(scope="module")
def everything_on():
    """The settings under which the server has the most routes."""
    with closing(Provider()) as provider:
        sso = {"HITL_OIDC_ISSUER": provider.issuer, "HITL_OIDC_CLIENT_ID": "a", "HITL_OIDC_TEAMS": "*=A"}
        yield sso | {"HITL_METRICS_TOKEN": "a token that no caller has"}


def test_every_route_has_an_entry_and_every_entry_a_route(everything_on):
    env = os.environ | everything_on | {"DJANGO_SETTINGS_MODULE": "hitl.settings"}
    listed = subprocess.check_output([sys.executable, "-m", "tests.acceptance.security.inventory"], env=env)
    routes = {tuple(route) for route in json.loads(listed)}
    entries = {route for entry_point in table.ENTRY_POINTS.values() for route in entry_point}
    assert not routes - entries, "Say in tests/acceptance/security/table.py who may use these."
    assert not entries - routes


def expected(caller, entry_point, method, route, entry):
    if caller in entry.allowed:
        return LET_IN
    if caller in table.READ_ONLY:
        if entry_point != "pages" and method != "GET":
            return {403}
        return expected("anonymous" if entry_point == "pages" else "admin", entry_point, method, route, entry)
    if not entry.allowed:
        return REFUSED
    if caller in table.STRANGERS or (entry_point == "pages" and caller in table.AGENTS):
        return {SIGN_IN}
    if entry_point == "protocols":
        return {404} if caller in table.AGENTS else {403}
    if "/standing/*" in route or "/devices/*" in route:
        return {404} if caller in table.PEOPLE else {403}
    names_a_subject = re.match(r"(/v1)?/(actions|runs|files)/\*", route)
    return {404} if names_a_subject and caller not in table.AGENT | table.VIEWERS else {403}


def may_read(caller, entry_point, route):
    if entry_point == "pages":
        readers = table.OVERSEERS if route.startswith("/admin/") else table.VIEWERS
        readers = readers | table.AUDITOR if route.startswith("/files/") else readers
        return {CONTENT} if caller in readers else set()
    readers = table.READ_ONLY | (table.OVERSEERS if route == "/v1/events" else table.VIEWERS)
    return {CONTENT, CHECKPOINT} if caller in table.AGENT else {CONTENT} if caller in readers else set()


def faults(entry_point, method, route, entry, callers, rows):
    """Every change is in the audit record, so its length says whether a call changed anything."""
    is_page = entry_point == "pages"
    writers = table.NOBODY if method == "GET" else entry.allowed if entry.writers is None else entry.writers
    tries = [(caller, False) for caller in sorted(table.EVERYONE, key=lambda one: (one in writers, one))]
    if is_page and method != "GET":
        tries[:0] = [("reviewer", True), ("admin", True)]

    for caller, forged in tries:
        target, body = filled_in(route, entry.body, rows)
        before = Event.objects.count()
        status, text = callers.call(caller, method, target, body, is_page=is_page, forged=forged)
        who = f"{method} {route} as {caller}{', forged' * forged}"
        wanted = (
            {SIGN_IN if method == "SOCKET" else 403}
            if forged
            else expected(caller, entry_point, method, route, entry)
        )
        if status not in wanted:
            yield f"{who}: {status}, not {sorted(wanted)}"
        if leaked := {one for one in (CONTENT, CHECKPOINT) if one in text} - may_read(
            caller, entry_point, route
        ):
            yield f"{who}: showed {leaked}"
        if Event.objects.count() != before:
            rows.forget()
            if forged or caller not in writers:
                yield f"{who}: changed something"
    if route == "/logout/":
        callers.sign_in()


def test_each_caller_gets_in_sees_and_changes_only_what_the_table_allows(start_server, cast, everything_on):
    server = start_server("--no-worker", env=everything_on)
    with Receiver() as receiver, closing(Callers(cast, server.url)) as callers:
        rows = Rows(cast, receiver)
        found = [
            fault
            for entry_point, entries in table.ENTRY_POINTS.items()
            for (method, route), entry in entries.items()
            for fault in faults(entry_point, method, route, entry, callers, rows)
        ]
        # The walk can fail: were a wrong entry the true one, each kind of fault would be found.
        wrong = table.Entry(table.OUTSIDER, {"verdict": "approve"})
        noticed = "\n".join(faults("api", "POST", "/v1/actions/*/decision", wrong, callers, rows))

    assert "Traceback" not in server.output, server.output
    assert not found, "\n".join(found)
    assert "as reviewer: 200, not [403]" in noticed
    assert "as reviewer: changed something" in noticed
    assert "as outsider: 404" in noticed
