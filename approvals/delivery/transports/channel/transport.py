"""Notifications to each channel of a team, and the record of whether the channel works."""

from collections.abc import Collection
from datetime import datetime
from functools import partial

from django.db.models import Value
from django.db.models.functions import Coalesce

from approvals import clock
from approvals.db.transactions import write_transaction
from approvals.delivery.thread_pool import DaemonExecutor
from approvals.delivery.transports import messages
from approvals.delivery.transports.addressees import Recipient
from approvals.delivery.transports.base import NotNeeded, Send, SendResult, failure, in_thread
from approvals.delivery.transports.channel import services
from approvals.delivery.transports.notifier import Notifier
from approvals.models import Channel, Delivery
from approvals.security.teams import deciding_teams

_TEST_S = 15


class ChannelTransport(Notifier):
    medium = Delivery.Medium.CHANNEL
    max_open = 1
    recipient_field = "channel"

    def is_enabled(self) -> bool:
        return Channel.objects.filter(is_active=True).exists()

    def recipients(self, teams: Collection[str], *, only: int | None = None) -> list[Recipient]:
        channels = Channel.objects.filter(is_active=True, team__name__in=deciding_teams(teams))
        channels = channels.filter(id=only) if only else channels
        return [Recipient(*row) for row in channels.values_list("id", "team__name", "muted")]

    def receiver_and_endpoint(self, delivery: Delivery) -> tuple[str, str]:
        return f"channel:{delivery.channel_id}", f"channel:{delivery.channel_id}"

    def address(self, delivery: Delivery) -> str:
        return str(delivery.channel or "")

    def prepare(self, delivery: Delivery) -> Send:
        if not (channel := delivery.channel):
            raise NotNeeded("It has no recipient.")
        return in_thread(delivery, partial(services.send, channel.url, self.compose(delivery)))

    def after_attempt(self, delivery: Delivery, result: SendResult, at: datetime) -> None:
        _record_health(self.recipient_id(delivery), result, at)


def send_test(channel: Channel) -> SendResult:
    """Bypasses the outbox, since an admin is waiting for the result."""
    message = messages.sample(channel.name)
    try:
        result = DaemonExecutor("channel test").submit(services.send, channel.url, message).result(_TEST_S)
    except TimeoutError:
        result = failure(f"No answer within {_TEST_S} seconds")
    with write_transaction():
        _record_health(channel.id, result, clock.now())
    return result


def _record_health(channel_id: int, result: SendResult, at: datetime) -> None:
    channel = Channel.objects.filter(id=channel_id)
    if result.succeeded:
        channel.update(last_sent_at=at, failing_since=None, last_error="")
    else:
        channel.update(failing_since=Coalesce("failing_since", Value(at)), last_error=result.summary)
