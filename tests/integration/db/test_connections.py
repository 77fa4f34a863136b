"""Connections: their prepared statements, their time limits, and what their transactions hold."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import psycopg
import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from approvals import lifecycle
from approvals.db import timeouts
from approvals.db.fast_path import execute
from approvals.db.fast_path._libpq import MOST_PREPARED
from approvals.db.fast_path.hot_queries import DUE_BATCH
from approvals.db.transactions import unit_of_work, write_transaction
from approvals.errors import Unavailable
from approvals.models import Action, Wakeup
from approvals.realtime.wakeups import listener
from approvals.security import access
from tests.harness.records import refused
from tests.harness.waits import eventually


@pytest.mark.postgres_only
def test_a_connection_keeps_a_bounded_number_of_statements(database):
    for number in [*range(MOST_PREPARED + 5), 0]:
        assert execute(f"SELECT {number} + %s", [1]) == [(number + 1,)]
    [[kept]] = execute("SELECT count(*) FROM pg_prepared_statements", [])
    assert 0 < kept <= MOST_PREPARED


@pytest.mark.postgres_only
@pytest.mark.parametrize(
    "upset", ["ALTER TABLE scratch ALTER number TYPE bigint", "SET default_transaction_read_only = on"]
)
def test_a_connection_that_can_no_longer_serve_is_an_outage_and_is_replaced(database, upset):
    connection.close()
    connection.pool.drain()  # of what an earlier test prepared
    insert = "INSERT INTO scratch VALUES (%s) RETURNING number"
    execute("CREATE TABLE scratch (number integer)", [])
    execute(insert, [1])
    execute(upset, [])
    with pytest.raises(Unavailable), unit_of_work():
        execute(insert, [2])
    assert execute(insert, [3]) == [(3,)]
    execute("DROP TABLE scratch", [])


@pytest.mark.postgres_only
def test_a_lost_connection_is_an_operational_error(database):
    for sql in ("SELECT pg_terminate_backend(pg_backend_pid())", "SELECT 1"):
        with pytest.raises(OperationalError):
            execute(sql, [])
    connection.close()
    assert execute("SELECT 1", []) == [(1,)]


@pytest.mark.postgres_only
@pytest.mark.slow
@pytest.mark.parametrize("within", [nullcontext, write_transaction])
def test_a_long_statement_is_cancelled_unless_the_limits_are_lifted(database, settings, within):
    settings.HITL_DATABASE_TIMEOUT = 1
    with refused(503, "unavailable", "took too long"), unit_of_work(), within():
        execute("SELECT pg_sleep(30)", [])
    with timeouts.lifted(), within():
        assert execute("SELECT 1 FROM pg_sleep(2.1)", []) == [(1,)]


@pytest.mark.postgres_only
@pytest.mark.slow
def test_a_commit_that_waits_for_a_standby_is_never_acknowledged(database, settings):
    """Like that wait, the trigger takes a cancellation as leave to commit."""
    settings.HITL_DATABASE_TIMEOUT = 1
    [[backend]] = execute("SELECT pg_backend_pid()", [])
    with connection.cursor() as cursor:
        cursor.execute("""
            CREATE TEMPORARY TABLE scratch ();
            CREATE FUNCTION pg_temp.wait() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN PERFORM pg_sleep(9); RETURN NULL; EXCEPTION WHEN query_canceled THEN RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON scratch INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION pg_temp.wait()
        """)
    with refused(503, "unavailable", "out of reach"), unit_of_work(), write_transaction():
        execute("INSERT INTO scratch DEFAULT VALUES", [])
    execute("SELECT pg_terminate_backend(%s)", [backend])


@pytest.mark.postgres_only
def test_judging_a_hint_takes_no_connection_on_the_listeners_thread(cast):
    def judge():
        return access.may_see_some_of(reviewer, audience), connection.connection

    reviewer, audience = cast.reviewer.actor, cast.agent.park().audience_id
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(judge).result() == (True, None)


@pytest.mark.postgres_only
@pytest.mark.slow
def test_the_listener_leaves_a_host_that_takes_no_more_writes(database, settings, monkeypatch):
    def connect(name):
        opened.append(real_connect(name))
        if len(opened) == 1:
            opened[0].execute("SET default_transaction_read_only = on")
        return opened[-1]

    settings.HITL_LISTEN_URL = f"{os.environ['DATABASE_URL']}?target_session_attrs=read-write"
    opened, real_connect, stop = [], listener._connect, threading.Event()
    monkeypatch.setattr(listener, "_connect", connect)
    monkeypatch.setattr(listener, "_PING_INTERVAL_S", 0.01)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(listener.listen, stop)
        try:
            eventually(lambda: len(opened) == 2, within=5)
        finally:
            stop.set()


@pytest.mark.postgres_only
def test_no_notify_is_sent_inside_a_writers_transaction_and_none_after_a_rollback(cast):
    """PostgreSQL lets only one transaction that has sent NOTIFY commit at a time."""
    notified = []

    def note(run, sql, *rest):
        if "pg_notify" in sql:
            notified.append(connection.in_atomic_block)
        return run(sql, *rest)

    with connection.execute_wrapper(note):
        cast.reviewer.approve(cast.agent.park())
        assert set(notified) == {False}
        notified.clear()
        with suppress(ZeroDivisionError), write_transaction():
            cast.agent.park()
            raise ZeroDivisionError
    assert not notified
    assert not Wakeup.objects.exists()


@pytest.mark.postgres_only
@pytest.mark.slow
def test_the_sweep_looks_past_a_whole_batch_that_another_process_holds(cast, time_machine):
    time_machine.move_to(timezone.now())
    held = [cast.agent.park(expires_in=1).id for _ in range(DUE_BATCH)]
    free = cast.agent.park(expires_in=100)
    time_machine.shift(200)
    with psycopg.connect(os.environ["DATABASE_URL"]) as other:
        other.execute("SELECT FROM approvals_action WHERE id = ANY(%s) FOR UPDATE", [held])
        lifecycle.sweep_due()
        assert list(Action.objects.filter(status="expired")) == [free]


@pytest.mark.one_database
def test_the_wait_for_sqlites_one_writer_has_an_end(cast):
    def park():
        with timeouts.short_lock_waits(), unit_of_work():
            agent.park()

    agent = cast.agent
    with ThreadPoolExecutor(1) as pool, write_transaction(), refused(503, "unavailable", "has not finished"):
        pool.submit(park).result()


@pytest.mark.one_database
def test_sqlite_asks_macos_to_empty_the_drives_cache(database):
    assert [execute(f"PRAGMA {name}", []) for name in ("fullfsync", "checkpoint_fullfsync")] == [[(1,)]] * 2
