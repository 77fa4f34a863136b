import pytest

from tests.sdk.stub import Stub


@pytest.fixture
def stub(monkeypatch):
    """A scripted server that approves until told otherwise. The environment points at it."""
    stub = Stub()
    stub.approves()
    monkeypatch.setenv("HITL_URL", stub.url)
    monkeypatch.setenv("HITL_API_KEY", "key")
    yield stub
    stub.close()
