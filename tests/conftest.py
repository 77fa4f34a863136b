"""The shared fixtures. Use `database` rather than pytest-django's `db`: tests commit for real."""

import gc
import os

import pytest
from django.core.management import call_command
from django.db import connection, connections
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from approvals.config.secret_key import fit
from tests import ROOT
from tests.harness import clocks, databases, serving
from tests.harness.browser import chromium, chromium_path, open_page
from tests.harness.cast import Cast
from tests.harness.postgres import create_database
from tests.harness.processes import Server

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

ON_POSTGRES = bool(os.environ.get("HITL_TEST_POSTGRES"))

_PROCESSES = {"server", "start_server", "browser", "new_database"}
_NOT_IN_TIER = {"unit": {"database", *_PROCESSES}, "integration": _PROCESSES}


def _tier(item):
    return item.path.relative_to(ROOT / "tests").parts[0]


def pytest_runtest_setup(item):
    tier = _tier(item)
    if fixtures := _NOT_IN_TIER.get(tier, set()).intersection(item.fixturenames):
        pytest.fail(f"A test that needs {', '.join(sorted(fixtures))} belongs in a later tier than {tier}.")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    def belongs_to_round(item):
        if item.get_closest_marker("postgres_only"):
            return ON_POSTGRES
        uses_database = {"database", "new_database"} & set(item.fixturenames)
        return not ON_POSTGRES or (uses_database and not item.get_closest_marker("one_database"))

    config.hook.pytest_deselected(items=[item for item in items if not belongs_to_round(item)])
    # The tests of the shared server stay together, so that it seldom restarts.
    items[:] = sorted(
        filter(belongs_to_round, items), key=lambda item: ("server" in item.fixturenames, item.path)
    )


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report


class _SharedServer:
    """One process for many tests. It is stopped for a test that wants the database to itself."""

    running = None

    def get(self):
        if self.running and self.running.process.poll() is not None:
            self.close()
        self.running = self.running or Server(program=serving.PROGRAM).start()
        return self.running

    def close(self):
        if self.running:
            self.running.close()
            self.running = None


@pytest.fixture(scope="session")
def _shared_server(django_db_blocker):
    """Also makes the database."""
    with django_db_blocker.unblock():
        if ON_POSTGRES:
            create_database(os.environ["HITL_TEST_POSTGRES"], connection.settings_dict["NAME"])
        call_command("migrate", verbosity=0, skip_checks=True)
        shared = _SharedServer()
        yield shared
        shared.close()
        connections.close_all()
        if ON_POSTGRES:
            connection.close_pool()


@pytest.fixture
def database(request, _shared_server):
    """An empty, migrated database. No worker runs on it unless the test starts a server."""
    if "server" not in request.fixturenames:
        _shared_server.close()
    databases.empty()
    if _tier(request.node) == "acceptance":
        fit.learn()  # as the first command on a real database does


@pytest.fixture(autouse=True)
def _clock_follows_time_travel(request, monkeypatch):
    if ON_POSTGRES and "time_machine" in request.fixturenames:
        clocks.go_by_this_process(monkeypatch.setattr)


@pytest.fixture
def new_database(tmp_path):
    """The environment of a separate database that nothing has touched."""
    return databases.brand_new(tmp_path / "data")


@pytest.fixture
def cast(database):
    return Cast()


@pytest.fixture
def server(database, _shared_server):
    """`hitl serve` with its worker, on the tests' database. To stop or configure one, use `start_server`."""
    running = _shared_server.get()
    seen = len(running.output)
    yield running
    running.forget_clients()
    assert "Traceback" not in running.output[seen:], running.output[seen:]


@pytest.fixture
def start_server(database):
    """Starts a server of the test's own: `start_server("--no-worker", env={...})`."""
    started = []

    def start(*words, **options):
        started.append(Server(*words, **options))
        return started[-1].start()

    yield start
    for one in started:
        one.close()


@pytest.fixture
def agent(server, cast):
    return server.api(cast.agent)


@pytest.fixture
def reviewer(server, cast):
    return server.api(cast.reviewer)


@pytest.fixture(scope="module")
def browser():
    # Not for the session: while Playwright runs, no other test could start an event loop.
    if not chromium_path():
        pytest.skip("Chromium is not on PATH")
    with chromium() as running:
        yield running
        connections.close_all()  # under an event loop Django keeps others, which would go stale


@pytest.fixture
def visit(browser):
    """`visit(server, cast.reviewer, "/", width=375)` opens a page, signed in."""

    def opened(server, person=None, path="/", **options):
        page = open_page(browser, server.url, person, **options)
        page.goto(path)
        return page

    yield opened
    for context in browser.contexts:
        context.close()
