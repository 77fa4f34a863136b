"""People's devices, for the tests of whatever sends to them or keeps them."""

import pytest

from approvals.config import devices, push_key
from approvals.domain.actors import COMMAND_LINE
from approvals.domain.subscriptions import Subscription
from approvals.models import Event
from tests.harness.push import PushService


def server_key():
    return push_key.ensure(actor=COMMAND_LINE).public


def add_device(person, subscription, name="Phone"):
    read = Subscription.read(subscription.fields)
    return devices.add(person.user, read, actor=person.actor, name=name, server_key=server_key())


def removals():
    """Whose device each was, who removed it, and why."""
    events = Event.objects.filter(type="user.device_removed").order_by("position")
    return [(one.facts["name"], one.actor_name, one.content.fields["before"]["cause"]) for one in events]


@pytest.fixture
def push_service():
    with PushService() as service:
        yield service


@pytest.fixture
def add_phone(database, push_service):
    """`add_phone(cast.reviewer, 500, 201)` gives them a device that answers so."""

    def added(person, *answers):
        subscription = push_service.subscribe(server_key(), *answers)
        subscription.device = add_device(person, subscription)
        return subscription

    return added
