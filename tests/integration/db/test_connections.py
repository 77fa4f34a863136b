"""The fast path's prepared statements, and the connections that hold them."""

import pytest
from django.db import OperationalError, connection

from approvals.db.fast_path import execute
from approvals.db.fast_path._libpq import MOST_PREPARED
from approvals.db.transactions import unit_of_work
from approvals.errors import Unavailable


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
