"""A stand-in for a push service and its browsers, on loopback. It needs no Django, so benchmarks can use it.

with PushService() as service:
    phone = service.subscribe(server_key, 500, 201)  # its answers, as a `Receiver` takes them
    ...
    [push] = phone.wait_for()
"""

import json
import re
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

import http_ece
import httpx2
import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.harness.receivers import Receiver, hang
from tests.harness.waits import eventually

_MOST_BYTES = 4096
_LONGEST_TOKEN_S = 86_400


def _base64(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


class Push(NamedTuple):
    text: str  # decrypted
    headers: dict
    claims: dict
    at: float  # time.monotonic()

    @property
    def json(self):
        return json.loads(self.text)


class Subscription:
    """A browser's side of one. `fields` are what the Notifications page posts."""

    def __init__(self, url, server_key="", answers=()):
        self.endpoint = f"{url}/{secrets.token_urlsafe(24)}"
        self.server_key = server_key
        self.answers = list(answers) or [201]
        self.pushes = []  # every valid one, however it was answered
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), secrets.token_bytes(16)

    @property
    def fields(self):
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return {"endpoint": self.endpoint, "p256dh": _base64(point), "auth": _base64(self._auth)}

    def decrypt(self, body):
        return http_ece.decrypt(body, private_key=self._key, auth_secret=self._auth).decode()

    def wait_for(self, count=1, **options):
        eventually(lambda: len(self.pushes) >= count, **options)
        return list(self.pushes)


class PushService(Receiver):
    """Holds each request to RFC 8030, 8291 and 8292. One that breaks them fails the `with` block."""

    def __init__(self):
        super().__init__(self._answer)
        self.origin = f"http://127.0.0.1:{self.port}"
        self.faults = []
        self._subscriptions = {}

    def subscribe(self, server_key, *answers):
        made = Subscription(self.url, server_key, answers)
        self._subscriptions[made.endpoint] = made
        return made

    def _answer(self, handler):
        request = handler.received
        if not (subscription := self._subscriptions.get(self.origin + request.path)):
            return 404
        try:
            subscription.pushes.append(self._checked(request, subscription))
        except Exception as fault:
            self.faults.append(repr(fault))
            return 400
        answers = subscription.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        return answer(handler) if callable(answer) else answer

    def _checked(self, request, subscription):
        headers = request.headers
        assert len(request.body) <= _MOST_BYTES, "too large"
        assert headers["content-encoding"] == "aes128gcm"
        assert headers["ttl"].isdecimal()
        assert headers.get("urgency", "normal") in {"very-low", "low", "normal", "high"}
        assert re.fullmatch(r"[A-Za-z0-9_-]{0,32}", headers.get("topic", ""))

        token, key = re.fullmatch(r"vapid t=([\w.-]+), ?k=([\w-]+)", headers["authorization"]).groups()
        assert key == subscription.server_key, "not the key that it subscribed with"
        public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), urlsafe_b64decode(f"{key}="))
        claims = jwt.decode(
            token, public, ["ES256"], audience=self.origin, options={"require": ["exp", "sub"]}
        )
        assert claims["exp"] <= time.time() + _LONGEST_TOKEN_S
        assert claims["sub"].startswith(("https://", "mailto:"))
        return Push(subscription.decrypt(request.body), headers, claims, request.at)

    def __exit__(self, *exception):
        super().__exit__(*exception)
        assert not self.faults, self.faults


def subscribe_people(service, url, cookies, *answers):
    """Gives a device to each person signed in to the server at `url`, and returns the subscriptions.

    `cookies` are like a benchmark's `Deployment.team`. The devices hang unless they are given answers.
    """
    token, made = "c" * 32, []
    with httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
        for cookie in cookies:
            headers = {
                "Cookie": f"{cookie.removeprefix('Cookie: ')}; hitl_csrf={token}",
                "X-CSRFToken": token,
            }
            key = client.post("/devices/key/", headers=headers).json()["key"]
            made.append(service.subscribe(key, *(answers or [hang])))
            form = made[-1].fields | {"name": "Phone", "server_key": key}
            reply = client.post("/devices/", headers=headers, data=form)
            assert reply.status_code == 302, reply.text
    return made
