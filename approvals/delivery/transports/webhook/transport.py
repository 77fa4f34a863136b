"""Telling an agent, as Standard Webhooks specifies."""

from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone
from standardwebhooks import Webhook

from approvals import keyring
from approvals.delivery.transports.base import NotNeeded, Send
from approvals.delivery.transports.webhook.http import GuardedHttp
from approvals.domain.actors import SYSTEM
from approvals.formats import exact_json
from approvals.models import Agent, Delivery, Subject
from approvals.reads import documents

_ROTATION_OVERLAP = timedelta(days=1)


def addressed(delivery: Delivery) -> tuple[str, Subject]:
    """Where it goes, and what it is about. Raises `NotNeeded`."""
    subject = delivery.subject
    if not subject or subject.erased_at or not subject.callback_url:
        raise NotNeeded("Its content was erased.")
    return subject.callback_url, subject


def prepare(delivery: Delivery, http: GuardedHttp) -> Send:
    url, subject = addressed(delivery)
    if delivery.action:
        data = documents.action(delivery.action, context=False)
    elif delivery.run:
        data = documents.run(delivery.run, SYSTEM, context=False)
    happened = documents.seconds(delivery.created_at)
    body = exact_json.encode({"type": delivery.event_type, "timestamp": happened, "data": data})

    now = timezone.now()
    signatures = (
        Webhook(secret).sign(str(delivery.id), now, body) for secret in _secrets(subject.agent, now)
    )
    headers = {
        "content-type": "application/json",
        "user-agent": "hitl",
        "webhook-id": str(delivery.id),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    return partial(http.post, url, headers, body)


def _secrets(agent: Agent, now: datetime) -> list[str]:
    rotated_at, previous = agent.secret_rotated_at, agent.previous_secret_seed
    if previous and rotated_at and now < rotated_at + _ROTATION_OVERLAP:
        return [agent.webhook_secret, keyring.webhook_secret(previous)]
    return [agent.webhook_secret]
