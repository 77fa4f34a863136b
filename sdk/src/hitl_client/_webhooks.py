"""Checks that a webhook comes from the server."""

import math
import time
from collections.abc import Mapping

from standardwebhooks import Webhook, WebhookVerificationError

from hitl_client import _json
from hitl_client._errors import BadResponse, InvalidSignature
from hitl_client._http import Connection, path_of
from hitl_client._io import IO
from hitl_client._json import Json
from hitl_client._records import Event, member, parse_event

# A rotated secret is picked up, but forged requests cannot spend the key's rate limit.
_REFETCH_S = 5


class Verifier:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._secret = ""
        self._fetched_at = -math.inf

    async def verify(self, io: IO, body: bytes | str, headers: Mapping[str, str]) -> Event:
        document = await self._authentic(io, body, headers)
        event = parse_event(document)
        if not (document.get("short") and (subject := event.action or event.run)):
            return event
        # The receiver refused the whole event as too large, so this one only names its subject.
        path = path_of("actions" if event.action else "runs", subject.id)
        return parse_event(document | {"data": await self._connection.request(io, "GET", path)})

    async def _authentic(self, io: IO, body: bytes | str, headers: Mapping[str, str]) -> Json:
        if self._secret:
            try:
                return _verified(self._secret, body, headers)
            except InvalidSignature:
                if time.monotonic() - self._fetched_at < _REFETCH_S:
                    raise
        self._fetched_at = time.monotonic()
        self._secret = member(await self._connection.request(io, "GET", "me"), "webhook_secret", str)
        return _verified(self._secret, body, headers)


def _verified(secret: str, body: bytes | str, headers: Mapping[str, str]) -> Json:
    try:
        Webhook(secret).verify(body, dict(headers.items()), json_parse=False)
    except (WebhookVerificationError, ValueError) as error:
        raise InvalidSignature(f"The webhook is not authentic: {error}") from None
    try:
        return _json.loads(body)
    except ValueError as error:
        raise BadResponse(f"The webhook's body is not JSON: {error}") from None
