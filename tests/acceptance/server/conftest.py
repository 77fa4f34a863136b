import os

import pytest

from tests.harness import pgbouncer


@pytest.fixture
def pooled_url(database):
    if not pgbouncer.PROGRAM:
        pytest.skip("PgBouncer is not installed")
    with pgbouncer.pgbouncer(os.environ["DATABASE_URL"]) as url:
        yield url
