import pytest

from approvals.models import UnsealedEvent
from tests.harness.waits import eventually
from tests.integration.audit.support import event_ids, sealed_ids


@pytest.mark.one_database
def test_a_server_seals_by_itself(agent):
    agent.park()
    eventually(lambda: not UnsealedEvent.objects.exists(), within=60)
    assert sealed_ids() == event_ids()
