"""The harness's own promise: what one test leaves running does not fail the next."""

import fcntl
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.harness import databases, serving


@pytest.mark.one_database
def test_a_page_and_the_emptying_of_the_database_take_turns(server):
    def draw_a_page():
        assert server.api().get(f"{server.url}/login/").status_code == 200

    for held, work in [(fcntl.LOCK_EX, draw_a_page), (fcntl.LOCK_SH, databases.empty)]:
        work()  # so that nothing is slow for being the first
        with ThreadPoolExecutor(1) as pool:
            with serving.locked(held):
                waiting = pool.submit(work)
                assert not wait([waiting], timeout=0.5).done
            waiting.result()
