"""Telling people, by email or in a team's channel."""

import asyncio
from collections.abc import Callable
from functools import partial

from django.utils import timezone

from approvals.database import write_transaction
from approvals.delivery import channels, mail, messages, outbox
from approvals.delivery.sending import NotNeeded, Outcome, Send, failure
from approvals.delivery.threads import Threads, in_thread
from approvals.models import Channel, Delivery

_TOTAL_S = 60
_TRIAL_S = 15


class Notifier:
    def __init__(self) -> None:
        # Apart, so that dead channels cannot hold up mail.
        self._mail = Threads("mail")
        self._channels = Threads("channel")

    def prepare(self, delivery: Delivery) -> Send:
        message = messages.compose(delivery)
        if delivery.channel:
            threads, send = self._channels, partial(channels.send, delivery.channel.url, message)
        elif delivery.user:
            threads, send = self._mail, partial(mail.send, delivery.user.email, message)
        else:
            raise NotNeeded("It has no recipient.")
        return partial(_in_time, threads, delivery.receiver, send)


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


async def _in_time(threads: Threads, peer: str, send: Callable[[], Outcome]) -> Outcome:
    try:
        return await asyncio.wait_for(threads.run(peer, send), _TOTAL_S)
    except TimeoutError:
        return failure(f"No answer within {_TOTAL_S} seconds")
