"""Recording attempts locks rows that others lock too, and must never wait for them in a circle."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from approvals import lifecycle
from approvals.config import devices
from approvals.db.transactions import for_update, write_transaction
from approvals.delivery import notices, outbox
from approvals.delivery.concurrency import Limiter
from approvals.delivery.transports.base import SendResult
from approvals.delivery.transports.slack import schedule
from approvals.domain.actors import COMMAND_LINE
from approvals.models import Action, Delivery, Device, SlackMessage
from tests.harness.waits import eventually

pytestmark = pytest.mark.postgres_only


def overlap(first_half, other, second_half):
    """Runs `other` until it waits for a lock, between the two halves of one transaction."""

    def in_thread():
        try:
            other()
        finally:
            connection.close()

    def is_waiting():
        with connection.cursor() as cursor:
            return cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]

    with ThreadPoolExecutor() as pool:
        with write_transaction():
            first_half()
            running = pool.submit(in_thread)
            eventually(is_waiting)
            second_half()
        running.result()


def test_pushes_are_recorded_while_their_devices_are_removed(cast, add_phone):
    for device_id in (999_999, 1_000_000):  # as text, they sort the other way
        Device.objects.filter(id=add_phone(cast.reviewer).device.id).update(id=device_id)
    cast.agent.park()
    notices.distribute()
    taken = sorted(outbox.take(Limiter([])), key=lambda one: -Delivery.objects.get(id=one.id).device_id)
    ended = [outbox.EndedAttempt(one, SendResult(True, "HTTP 201"), timezone.now()) for one in taken]
    overlap(
        lambda: for_update(Device.objects.all()).first(),
        lambda: outbox.record(ended),
        lambda: devices.remove(Device.objects.all(), devices.Removal.ASKED, actor=COMMAND_LINE),
    )
    assert list(Delivery.objects.values_list("state", flat=True)) == ["sent", "sent"]


def test_a_slack_message_is_redrawn_while_retention_erases_its_action(cast, settings, time_machine):
    action = cast.reviewer.reject(cast.agent.park())
    with write_transaction():
        schedule.lock("C1").messages.create(action=action, ts="1", state="final")
    settings.HITL_RETENTION_DAYS = 1
    time_machine.move_to(timezone.now() + timedelta(days=2))
    overlap(lambda: schedule.mend(action, "C1", "1"), lifecycle.apply_retention, lambda: None)
    assert (bool(Action.objects.get().erased_at), SlackMessage.objects.get().state) == (True, "shown")
