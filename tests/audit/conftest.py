import pytest

from tests.audit.history import Moves


@pytest.fixture
def do(cast):
    return Moves(cast)
