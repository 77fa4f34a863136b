"""Push, across the commands that change the secret key."""

import pytest
from django.test import Client

from approvals.models import Device
from tests.harness.cast import PASSWORD
from tests.integration.config.secret_key.support import NEW
from tests.integration.delivery.outbox import ended
from tests.integration.devices import removals

pytestmark = pytest.mark.slow


def test_after_a_rotation_a_push_is_signed_and_encrypted_as_before(hitl, cast, add_phone, start_engine):
    mine = add_phone(cast.reviewer)
    assert "Unreadable" not in hitl.rotate()
    start_engine()
    action = cast.agent.park()
    assert mine.wait_for()[0].json["path"] == f"actions/{action.id}/"


def test_after_a_reset_a_device_stays_and_everyone_is_told_that_it_has_stopped(
    hitl, cast, add_phone, start_engine
):
    mine = add_phone(cast.reviewer)
    assert "Unreadable devices, to be set up again: 1." in hitl.ok("secret reset --lost", key=NEW)
    start_engine()
    cast.agent.park()
    assert "must be added again" in ended().remark
    page = Client().post("/login/", {"username": "reviewer", "password": PASSWORD}, follow=True)
    assert "Notifications to Phone have stopped." in page.text
    assert (mine.pushes, list(Device.objects.all()), removals()) == ([], [mine.device], [])


def test_a_device_that_cannot_be_read_is_kept_and_works_once_it_can(hitl, cast, add_phone, start_engine):
    mine = add_phone(cast.reviewer)
    Device.objects.update(encrypted_subscription="unreadable")
    start_engine()
    cast.agent.park()
    assert ended().state == "dropped"
    Device.objects.update(encrypted_subscription=mine.device.encrypted_subscription)
    cast.agent.park()
    assert (len(mine.wait_for()), removals()) == (1, [])
