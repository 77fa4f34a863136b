import pytest


@pytest.fixture
def get(client, cast):
    """A GET below /v1, by the agent."""
    return lambda path, **query: client.get(
        f"/v1{path}", query, headers={"Authorization": f"Bearer {cast.agent.key}"}
    )
