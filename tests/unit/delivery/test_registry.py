from approvals.delivery.transports.registry import TRANSPORTS
from approvals.models import Delivery


def test_every_medium_has_a_transport():
    assert set(TRANSPORTS) == set(Delivery.Medium.values)
