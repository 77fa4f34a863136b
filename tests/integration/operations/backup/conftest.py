import pytest
from django.utils import timezone

from tests.integration.audit.conftest import do
from tests.upgrades.states import fill


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(timezone.now())
    return time_machine


@pytest.fixture
def every_state(cast, clock):
    return fill(cast, clock)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.hitl"
