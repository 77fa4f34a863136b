import threading
from contextlib import ExitStack

import pytest

from approvals.delivery import engine as outbox_engine
from tests.harness.receivers import Receiver


@pytest.fixture
def receiver():
    """`receiver(500, 200)` starts one."""
    with ExitStack() as stack:
        yield lambda *answers, **options: stack.enter_context(Receiver(*answers, **options))


@pytest.fixture
def engine(database, monkeypatch):
    """The engine alone, in the test's process."""
    stop = threading.Event()
    thread = threading.Thread(target=outbox_engine.run, args=[stop])
    monkeypatch.setattr(outbox_engine, "_GRACE_S", 0.1)
    thread.start()
    yield
    stop.set()
    thread.join()
