"""One request to a protocol's route: its key, its exact JSON, and its work on the database.

The SDKs parse numbers as floats and refuse half surrogate pairs. So an endpoint takes the arguments out of
the message, and lets the SDK see only the envelope.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from django.conf import settings

from approvals import limits
from approvals.db import transactions
from approvals.errors import Forbidden, Invalid, MethodNotAllowed, Refusal, TooLarge
from approvals.formats import exact_json, request_body
from approvals.formats.exact_json import Json
from approvals.realtime import long_poll
from approvals.realtime.long_poll import LongPoll, Poll
from approvals.security import access
from approvals.web import asgi, refusals, responses
from approvals.web.protocols import plain_values

T = TypeVar("T")
Application = Callable[[Any, Any, Any], Awaitable[None]]

_IN_SCOPE = "hitl.exchange"
_PARSE_ERROR, _INVALID_REQUEST = -32700, -32600
_HEADERS = asgi.encode_headers(responses.PRIVATE_HEADERS.items())


class WrongHost(Refusal):
    status = 421
    code = "wrong_host"


class MalformedMessage(Invalid):
    """A body that is not one unambiguous JSON object. Clients expect a JSON-RPC error."""

    def document(self) -> dict[str, Json]:
        code = _PARSE_ERROR if self.code == "invalid_json" else _INVALID_REQUEST
        error = {"code": code, "message": self.message, "data": super().document()}
        return {"jsonrpc": "2.0", "id": None, "error": plain_values.for_mcp(error)}


class Exchange:
    def __init__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send, *, protocol: str) -> None:
        self.scope = scope
        self.message: dict[str, Json] = {}
        self.arguments: Json = None  # what the endpoint took out of the message
        self._receive = receive
        self._send = send
        self._protocol = protocol
        self._headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}

    @staticmethod
    def of(scope: Any) -> "Exchange":
        """Finds the exchange again, from the request that an SDK hands to its handler."""
        exchange: Exchange = scope[_IN_SCOPE]
        return exchange

    async def read_request(self) -> None:
        """Checks the key, then all else that comes before the protocol, and reads the message."""
        body = await asgi.read_body(self._receive)

        def check(caller: access.Caller, poll: Poll) -> None:
            access.count_request(caller)
            access.require_agent(caller.actor, f"use {self._protocol.upper()}")
            self._check_hosts()
            if self.scope["method"] != "POST":
                raise MethodNotAllowed("POST")
            try:
                self.message = request_body.read(body, self._headers.get("content-encoding", ""))
            except Invalid as refusal:
                raise MalformedMessage(refusal.message, code=refusal.code, issues=refusal.issues) from None

        await self.wait(check)

    async def wait(self, work: Callable[[access.Caller, Poll], T]) -> T:
        """Attempts `work` until it has an answer, checking the key each time. Raises only refusals."""

        def attempt(poll: Poll) -> T:
            with transactions.unit_of_work():
                caller = access.authenticate(self._headers.get("authorization"), channel=self._protocol)
                return work(caller, poll)

        try:
            return await LongPoll().run(attempt)
        except Exception as error:
            raise refusals.for_error(error, self.scope["method"], self.scope["path"]) from None

    async def delegate_to(self, application: Application) -> None:
        """Lets an SDK answer what is left of the message. It is cancelled if the client disconnects."""
        receive = asgi.replaying(await long_poll.in_pool(self._envelope), then=asyncio.Future)
        kept = [one for one in self.scope["headers"] if not one[0].startswith(b"content-")]
        headers = [*kept, (b"content-type", b"application/json")]
        scope = self.scope | {"headers": headers, _IN_SCOPE: self}
        serving = asyncio.ensure_future(application(scope, receive, self._send_uncached))
        disconnect = asyncio.ensure_future(self._until_disconnected())
        try:
            await asyncio.wait([serving, disconnect], return_when=asyncio.FIRST_COMPLETED)
            if serving.done():
                serving.result()
        finally:
            serving.cancel()
            disconnect.cancel()

    async def _until_disconnected(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def _send_uncached(self, event: asgi.Message) -> None:
        if event["type"] == "http.response.start":
            named = {name for name, _ in event["headers"]}
            added = [one for one in _HEADERS if one[0] not in named]
            event = {**event, "headers": [*event["headers"], *added]}
        await self._send(event)

    def _envelope(self) -> bytes:
        # The SDK parses it on the event loop.
        if len(exact_json.encode(self.message)) > limits.MIB:
            raise TooLarge("Apart from what it asks, a message may be 1 MiB at most.")
        return exact_json.encode(plain_values.for_mcp(self.message))

    def _check_hosts(self) -> None:
        """Both protocols ask for this, against DNS rebinding."""
        advice = f"This server's HITL_BASE_URL is {settings.HITL_BASE_URL}."
        if not asgi.is_allowed_host(host := self._headers.get("host", "")):
            raise WrongHost(f"The host {host[:200]} is not served here. {advice}")
        if (origin := self._headers.get("origin")) and not asgi.is_allowed_host(origin.partition("://")[2]):
            raise Forbidden(f"Pages at {origin[:200]} may not call this route. {advice}")
