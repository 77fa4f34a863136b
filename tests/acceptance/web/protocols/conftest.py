import pytest

from tests.acceptance.web.protocols.support import Stdio


@pytest.fixture
def key(server, cast, monkeypatch):
    """The agent's key, which is also put where the client looks for it."""
    monkeypatch.setenv("HITL_URL", server.url)
    monkeypatch.setenv("HITL_API_KEY", cast.agent.key)
    return cast.agent.key


@pytest.fixture
def stdio():
    started = []

    def start(*words):
        started.append(Stdio(*words))
        return started[-1]

    yield start
    for one in started:
        one.close()
