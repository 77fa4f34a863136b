"""Notifications to people's devices. Each has deliveries of its own, so one that fails repeats nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import partial

from django.contrib.auth.models import User
from django.db import transaction

from approvals import clock
from approvals.config import devices, push_key
from approvals.db.transactions import write_transaction
from approvals.delivery.transports.addressees import Recipient
from approvals.delivery.transports.base import NotNeeded, Problem, Send, SendResult
from approvals.delivery.transports.notifier import Notifier
from approvals.delivery.transports.people import people_to_tell
from approvals.delivery.transports.push import contents, sending
from approvals.domain.actors import SYSTEM
from approvals.models import Delivery, Device
from approvals.realtime import wakeups

_GONE = {404, 410}
_REFUSED = set(range(400, 500)) - {408, 429}  # another attempt would be too


class PushTransport(Notifier):
    medium = Delivery.Medium.PUSH
    max_open = 1
    recipient_field = "device"

    def is_enabled(self) -> bool:
        return Device.objects.exists()

    def recipients(self, teams: Collection[str], *, only: int | None = None) -> list[Recipient]:
        found = Device.objects.filter(id=only) if only else Device.objects.all()
        by_owner = defaultdict(list)
        for device_id, user_id in found.values_list("id", "user"):
            by_owner[user_id].append(device_id)
        return [
            Recipient(device_id, person.team, person.muted, owner_id=person.id)
            for person in people_to_tell(teams, among=User.objects.filter(id__in=found.values("user")))
            for device_id in by_owner[person.id]
        ]

    def receiver_and_endpoint(self, delivery: Delivery) -> tuple[str, str]:
        """Not the push service: it has everyone's devices, and may hang for only some."""
        return f"device:{delivery.device_id}", f"device:{delivery.device_id}"

    def address(self, delivery: Delivery) -> str:
        return str(Device.objects.filter(id=self.recipient_id(delivery)).select_related("user").first() or "")

    def prepare(self, delivery: Delivery) -> Send:
        device = Device.objects.filter(id=self.recipient_id(delivery), user__is_active=True).first()
        if not device:
            raise NotNeeded("Its device was removed, or its owner deactivated.")
        key = push_key.current()
        if not key or not (subscription := devices.subscription_of(device, key)):
            raise NotNeeded("Its device was added under another secret key, and must be added again.")
        if delivery.event_type == Delivery.TEST:
            shown = contents.TEST
        else:
            shown = contents.of(self.compose(delivery), [reason for _, reason in delivery.mentions])
        return partial(sending.send, subscription, shown, key, clock.now())

    def pause_after(self, result: SendResult, usual_s: float) -> float | None:
        return None if result.code in _REFUSED else max(result.retry_after_s, usual_s)

    def after_attempt(self, delivery: Delivery, result: SendResult, at: datetime) -> None:
        device = Device.objects.filter(id=self.recipient_id(delivery))
        if result.code in _GONE:
            # Afterwards, since the configuration's lock must not be taken while deliveries are held.
            transaction.on_commit(partial(devices.remove, device, devices.Removal.GONE, actor=SYSTEM))
        elif result.succeeded:
            device.update(last_sent_at=at, last_error="")
        else:
            device.update(last_error=result.summary)

    def problems(self) -> Iterator[Problem]:
        """One device is its owner's concern. If none works, the server may not reach the push services."""
        failing = Device.objects.exclude(last_error="").last()
        if failing and not Device.objects.filter(last_error="", last_sent_at__isnull=False).exists():
            text = f"No device is being reached by push: {failing.last_error}."
            yield Problem(text, {"medium__exact": self.medium})


def send_test(device: Device) -> None:
    """Through the outbox, so that a push service that hangs cannot hold one of the pages' few threads."""
    test = {"medium": Delivery.Medium.PUSH, "event_type": Delivery.TEST, "device": device}
    with write_transaction():
        now = clock.now()
        waiting = Delivery.objects.filter(state=Delivery.State.WAITING, **test)
        if waiting.exists():
            waiting.filter(lease=None).update(due_at=now)
        else:
            Delivery.objects.create(created_at=now, due_at=now, **test)
        wakeups.publish([wakeups.Hint("deliveries")])
