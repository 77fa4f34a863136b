"""Telling people, by email or in a team's channel."""

import asyncio
from collections.abc import Callable
from functools import partial

from django.utils import timezone

from approvals.db.transactions import write_transaction
from approvals.delivery import messages, outbox, resets
from approvals.delivery.thread_pool import Threads, in_thread
from approvals.delivery.transports.base import NotNeeded, Outcome, Send, failure
from approvals.delivery.transports.channel import services as channels
from approvals.delivery.transports.email import smtp as mail
from approvals.models import Channel, Delivery

_TOTAL_S = 60
_TRIAL_S = 15


class Notifier:
    def __init__(self) -> None:
        # Apart, so that dead channels cannot hold up mail.
        self._mail = Threads("mail")
        self._channels = Threads("channel")

    def prepare(self, delivery: Delivery) -> Send:
        threads = self._channels if delivery.channel else self._mail
        return partial(_in_time, threads, delivery.receiver, *addressed(delivery))


def addressed(delivery: Delivery) -> tuple[str, Callable[[], Outcome]]:
    """Where it goes today, and how to send it. Raises `NotNeeded`."""
    if channel := delivery.channel:
        return str(channel), partial(channels.send, channel.url, messages.compose(delivery))
    if not (user := delivery.user):
        raise NotNeeded("It has no recipient.")
    if delivery.event_type == Delivery.PASSWORD_RESET:
        return user.email, partial(resets.send, user.email, resets.compose(user, delivery))
    return user.email, partial(mail.send, user.email, messages.compose(delivery))


def try_out(channel: Channel) -> Outcome:
    """Sends a test now rather than through the outbox, since someone is waiting to see how it goes."""
    send = partial(channels.send, channel.url, messages.trial(channel.name))
    try:
        outcome = in_thread("channel test", send).result(_TRIAL_S)
    except TimeoutError:
        outcome = failure(f"No answer within {_TRIAL_S} seconds")
    with write_transaction():
        outbox.record_health(channel.id, outcome, timezone.now())
    return outcome


async def _in_time(threads: Threads, peer: str, address: str, send: Callable[[], Outcome]) -> Outcome:
    try:
        outcome = await asyncio.wait_for(threads.run(peer, send), _TOTAL_S)
    except TimeoutError:
        outcome = failure(f"No answer within {_TOTAL_S} seconds")
    return outcome._replace(address=address)
