import pytest

from tests.integration.config.secret_key.support import OLD, Operator
from tests.integration.delivery.conftest import add_phone, push_service, receiver, start_engine


@pytest.fixture
def hitl(database, settings, monkeypatch, capsys, tmp_path):
    """Runs commands in the test's process, on a database whose key is OLD."""
    operator = Operator(settings, monkeypatch, capsys, tmp_path)
    operator.ok("policy export", key=OLD)
    return operator
