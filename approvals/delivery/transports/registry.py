"""The transport of each `Delivery.Medium`."""

from approvals.delivery.transports.base import Transport
from approvals.delivery.transports.channel.transport import ChannelTransport
from approvals.delivery.transports.email.transport import EmailTransport
from approvals.delivery.transports.notifier import Notifier
from approvals.delivery.transports.push.transport import PushTransport
from approvals.delivery.transports.slack.transport import SlackTransport
from approvals.delivery.transports.webhook.transport import WebhookTransport

_ALL = [EmailTransport(), ChannelTransport(), SlackTransport(), WebhookTransport(), PushTransport()]

TRANSPORTS: dict[str, Transport] = {one.medium: one for one in _ALL}
NOTIFIERS = [one for one in _ALL if isinstance(one, Notifier)]
