from approvals.models import Delivery
from tests.harness.waits import eventually


def ended(**filters):
    """The first such delivery to be sent, given up or dropped."""
    return eventually(lambda: Delivery.objects.filter(**filters).exclude(state="waiting").first())


def failed_once(**filters):
    return eventually(lambda: Delivery.objects.filter(tries__gt=0, lease=None, **filters).first())
