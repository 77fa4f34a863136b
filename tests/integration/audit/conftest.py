import pytest

from tests.integration.audit.history import Moves


@pytest.fixture
def do(cast):
    return Moves(cast)
