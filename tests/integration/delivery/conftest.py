import threading
from contextlib import ExitStack

import pytest
from django.contrib.auth.models import Group

from approvals.delivery import engine as outbox_engine
from approvals.models import Channel
from tests.harness.receivers import Mailbox, Receiver
from tests.integration.devices import add_phone, push_service


@pytest.fixture
def receiver():
    """`receiver(500, 200)` starts one."""
    with ExitStack() as stack:
        yield lambda *answers, **options: stack.enter_context(Receiver(*answers, **options))


@pytest.fixture
def mailbox(settings):
    """An SMTP server that this process sends its mail to."""
    with Mailbox() as box:
        settings.HITL_EMAIL_ENABLED = True
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", box.port
        yield box


@pytest.fixture
def add_channel(database):
    def add(hook, team="Reviewers", **fields):
        url = f"json://127.0.0.1:{hook.port}/s3cret-token"
        team = Group.objects.get_or_create(name=team)[0]
        return Channel.objects.create(team=team, name="#refunds", service="JSON", url=url, **fields)

    return add


@pytest.fixture
def start_engine(database, monkeypatch):
    """Runs the engine alone, in the test's process. It looks for notices more often than it really does."""
    monkeypatch.setattr(outbox_engine, "_GRACE_S", 0.1)
    monkeypatch.setattr(outbox_engine, "_POLL_S", 0.1)
    with ExitStack() as stack:

        def start():
            stop = threading.Event()
            thread = threading.Thread(target=outbox_engine.run, args=[stop])
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            return stop

        yield start


@pytest.fixture
def engine(start_engine):
    return start_engine()
