"""One push: encrypted for its device, signed as this server, and posted as a callback is."""

import asyncio
import json
from dataclasses import asdict
from datetime import datetime
from functools import lru_cache
from urllib.parse import urlsplit

from django.conf import settings

from approvals.config.push_key import PushKey
from approvals.delivery.thread_pool import ThreadPool
from approvals.delivery.transports.base import SendResult
from approvals.delivery.transports.push.contents import TIMED_OUT, Contents
from approvals.delivery.transports.webhook import http
from approvals.domain.subscriptions import Subscription

_HOUR_S = 3600
_KEPT_S = 24 * _HOUR_S  # by the push service, for a device that is off
_TOKEN_HOURS = 12


async def send(
    subscription: Subscription, contents: Contents, key: PushKey, now: datetime, pool: ThreadPool
) -> SendResult:
    # In a thread, since importing pywebpush would hold up every other delivery for half a second.
    body = await asyncio.to_thread(_encrypted, subscription, contents)
    endpoint = urlsplit(subscription.endpoint)
    hour = int(now.timestamp()) // _HOUR_S
    headers = {
        "authorization": _authorization(key, f"{endpoint.scheme}://{endpoint.netloc}", hour),
        "content-encoding": "aes128gcm",
        "content-type": "application/octet-stream",
        "user-agent": "hitl",
        "ttl": str(_KEPT_S),
        "topic": contents.topic,
        "urgency": "normal" if contents.topic == TIMED_OUT else "high",  # only high wakes a sleeping phone
    }
    result = await http.post(subscription.endpoint, headers, body, pool)
    return result._replace(detail="")  # it may quote the endpoint


def _encrypted(subscription: Subscription, contents: Contents) -> bytes:
    from pywebpush import WebPusher

    keys = {"p256dh": subscription.p256dh, "auth": subscription.auth}
    pusher = WebPusher({"endpoint": subscription.endpoint, "keys": keys})
    return bytes(pusher.encode(json.dumps(asdict(contents), ensure_ascii=False).encode())["body"])


@lru_cache(maxsize=32)
def _authorization(key: PushKey, service: str, hour: int) -> str:
    """One token serves for an hour."""
    contact = f"https://{urlsplit(settings.HITL_BASE_URL).hostname}"
    claims = {"aud": service, "sub": contact, "exp": (hour + _TOKEN_HOURS) * _HOUR_S}
    return str(key.signer.sign(claims)["Authorization"])
