import os
import sys

import pytest

from tests.acceptance.sdk.adapters.desk import EXAMPLES, Desk

os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", PYDANTIC_AI_NO_BANNER="1")
sys.path.append(str(EXAMPLES))


@pytest.fixture
def desk(server, cast, reviewer, agent, monkeypatch):
    """The environment points at the real server, and this decides there."""
    monkeypatch.setenv("HITL_URL", server.url)
    monkeypatch.setenv("HITL_API_KEY", cast.agent.key)
    return Desk(reviewer, agent)
