"""Posts to an agent's callback URL, signed as Standard Webhooks specifies."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from django.db.models import Count, Q
from django.template.defaultfilters import pluralize
from standardwebhooks import Webhook

from approvals import clock
from approvals.delivery.thread_pool import ThreadPool
from approvals.delivery.transports.base import RETRY_PERIOD, NotNeeded, Problem, Send, SendResult, Transport
from approvals.delivery.transports.webhook import http
from approvals.domain.actors import SYSTEM
from approvals.formats import exact_json
from approvals.models import Agent, Delivery, Subject
from approvals.reads import documents

_ROTATION_OVERLAP = timedelta(days=1)
_MAX_RECEIVERS_NAMED = 5
# With an empty list of actions for a run, these include all that the client needs to parse an event.
_IN_SHORT_FORM = {"id", "status", "title", "inbox_url", "kind", "run_id", "workflow", "version", "park"}


class _Request(NamedTuple):
    headers: dict[str, str]
    body: bytes


class WebhookTransport(Transport):
    medium = Delivery.Medium.WEBHOOK
    max_open = 32

    def receiver_and_endpoint(self, delivery: Delivery) -> tuple[str, str]:
        """The origin, and a digest of the path. A path, a query or a password may be a secret."""
        try:
            parts = urlsplit((delivery.subject and delivery.subject.callback_url) or "")
        except ValueError:
            return "nowhere", "nowhere"
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
        return origin, hashlib.sha256(f"{origin}{parts.path}".encode()).hexdigest()[:32]

    def prepare(self, delivery: Delivery) -> Send:
        url, subject = _url_and_subject(delivery)
        if delivery.action:
            data = documents.action(delivery.action, context=False)
        elif delivery.run:
            data = documents.run(delivery.run, SYSTEM, context=False)
        event = {"type": delivery.event_type, "timestamp": documents.seconds(delivery.created_at)}
        now = clock.now()
        secrets = _secrets(subject.agent, now)
        whole, short = (
            _signed(str(delivery.id), now, exact_json.encode(event | form), secrets)
            for form in ({"data": data}, {"short": True, "data": _short(data)})
        )
        return partial(_post, url, whole, short)

    def check_needed(self, delivery: Delivery) -> None:
        _url_and_subject(delivery)

    def problems(self) -> Iterator[Problem]:
        """By receiver: the webhooks that are being retried, and those that were given up recently."""
        retrying = Q(due_at__isnull=False) & (Q(tries__gt=1) | Q(tries=1, lease=None))
        recent = Q(created_at__gt=clock.now() - 2 * RETRY_PERIOD)
        for state, condition, words in [
            (Delivery.State.WAITING, retrying, "failed and will be tried again"),
            (Delivery.State.FAILED, recent, "could not be delivered"),
        ]:
            failing = Delivery.objects.filter(condition, state=state, medium=self.medium)
            worst = failing.values_list("receiver").annotate(count=Count("id")).order_by("-count", "receiver")
            for receiver, count in worst[:_MAX_RECEIVERS_NAMED]:
                text = f"{count:,} webhook{pluralize(count)} to {receiver} {words}."
                yield Problem(text, {"receiver": receiver, "state__exact": state})


async def _post(url: str, whole: _Request, short: _Request, pool: ThreadPool) -> SendResult:
    """A receiver's limit on size will not have grown by the next attempt, so the short form goes at once."""
    first = await http.post(url, *whole, pool)
    if first.code != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return first
    second = await http.post(url, *short, pool)
    return second._replace(summary=f"{first.summary}, then the short form: {second.summary}")


def _short(data: documents.Document) -> documents.Document:
    """Holds no part of a decision, so a receiver cannot act on half of one."""
    names = {name: value for name, value in data.items() if name in _IN_SHORT_FORM}
    return names | {"actions": []} if "actions" in data else names


def _signed(webhook_id: str, now: datetime, body: bytes, secrets: list[str]) -> _Request:
    headers = {
        "content-type": "application/json",
        "user-agent": "hitl",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(one).sign(webhook_id, now, body) for one in secrets),
    }
    return _Request(headers, body)


def _url_and_subject(delivery: Delivery) -> tuple[str, Subject]:
    subject = delivery.subject
    if not subject or subject.erased_at or not subject.callback_url:
        raise NotNeeded("Its content was erased.")
    return subject.callback_url, subject


def _secrets(agent: Agent, now: datetime) -> list[str]:
    rotated_at, previous = agent.secret_rotated_at, agent.previous_secret_seed
    if previous and rotated_at and now < rotated_at + _ROTATION_OVERLAP:
        return [agent.webhook_secret, agent.webhook_secret_of(previous)]
    return [agent.webhook_secret]
