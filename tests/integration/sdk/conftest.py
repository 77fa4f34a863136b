import sys

import pytest

from tests.acceptance.sdk.support import ROOT
from tests.harness.processes import Process
from tests.harness.stub import Stub


@pytest.fixture
def stub(monkeypatch):
    """A scripted server that approves until told otherwise. The environment points at it."""
    stub = Stub()
    stub.approves()
    monkeypatch.setenv("HITL_URL", stub.url)
    monkeypatch.setenv("HITL_API_KEY", "key")
    yield stub
    stub.close()
